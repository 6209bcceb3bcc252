//! What both databases promise.
