//! The `candidates` table.
