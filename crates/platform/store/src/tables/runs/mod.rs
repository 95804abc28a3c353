//! The `runs` table.
