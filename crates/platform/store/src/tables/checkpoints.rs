//! The `checkpoints` table.
