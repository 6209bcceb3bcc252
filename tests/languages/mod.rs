//! languages.
