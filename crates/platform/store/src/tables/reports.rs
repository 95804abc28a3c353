//! The `reports` table.
