//! The `writes` table.
