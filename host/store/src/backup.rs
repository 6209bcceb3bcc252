//! Backups, and telling when one has been restored.
