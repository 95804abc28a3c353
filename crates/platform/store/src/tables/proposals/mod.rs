//! The `proposals` table.
