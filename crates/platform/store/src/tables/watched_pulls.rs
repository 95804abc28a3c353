//! The `watched_pulls` table.
