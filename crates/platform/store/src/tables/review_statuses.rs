//! The `review_statuses` table.
