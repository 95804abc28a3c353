alter table watched_pulls rename stirred_at to last_activity_at;
