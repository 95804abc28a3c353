//! The `decision_comments` table.
