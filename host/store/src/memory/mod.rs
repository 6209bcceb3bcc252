//! What agents remember.
