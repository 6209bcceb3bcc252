//! What bounds the load across nodes: daily caps, seats and idempotency keys.
