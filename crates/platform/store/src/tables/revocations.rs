//! The `revocations` table.
