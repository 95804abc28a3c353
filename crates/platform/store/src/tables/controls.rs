//! The `controls` table.
