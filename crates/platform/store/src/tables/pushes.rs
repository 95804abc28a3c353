//! The `pushes` table.
