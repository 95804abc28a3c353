//! The `redeliveries` table.
