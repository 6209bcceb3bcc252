//! The shared instance, through its API.
