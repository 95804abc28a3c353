//! The `acts` table.
