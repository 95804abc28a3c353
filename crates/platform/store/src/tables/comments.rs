//! The `comments` table.
