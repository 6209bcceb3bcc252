//! Projects, their members and their tokens.
