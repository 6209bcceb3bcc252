//! Work that any node may pick up.
