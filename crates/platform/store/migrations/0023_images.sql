-- The images in a run's briefing: where each was written, and its address. Never their content.
alter table runs add column images jsonb;

grant select (images) on runs to airlock_publisher;
