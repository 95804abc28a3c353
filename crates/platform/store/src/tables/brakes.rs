//! The `brakes` table.
