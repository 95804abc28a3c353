-- The packages that people approved for a run, and for the runs whose files it starts from.
alter table runs add column dependencies jsonb not null default '{"v": 1, "value": []}';
