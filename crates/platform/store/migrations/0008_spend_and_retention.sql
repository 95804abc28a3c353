alter table runs
    -- The tokens of a model call that is under way. They are charged if its worker never reports.
    add column call_estimate bigint not null default 0,
    -- Its briefing and its steps have been deleted.
    add column pruned boolean not null default false;
create index runs_in_a_call on runs (id) where call_estimate > 0;
create index runs_to_prune on runs (ended_at) where state = 'ended' and not pruned;

-- The transcript was taken over without its files, which belong to another base commit.
alter table checkpoints add column base_moved boolean not null default false;

-- Where a report goes, so that the thread can be told if the report itself cannot be read.
alter table reports add column repository_id bigint, add column thread bigint;
