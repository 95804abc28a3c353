//! The `steps` table.
