//! The one path by which an instance is changed.
