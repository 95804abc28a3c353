//! The `spend` table.
