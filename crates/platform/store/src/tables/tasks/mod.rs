//! The `tasks` table.
