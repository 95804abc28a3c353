//! The `cursors` table.
