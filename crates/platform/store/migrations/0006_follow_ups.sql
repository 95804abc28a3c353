-- What a run is for, beyond its briefing.
alter table runs
    add column wanted_base text,
    add column merges_base boolean not null default false,
    -- The head of the base branch, pinned together with base_commit.
    add column merged_commit text,
    -- The commit whose failed CI the run is to mend.
    add column failed_commit text,
    add column review_threads bigint[] not null default '{}',
    -- Its task was stopped, during the run or later. Nothing is then done unasked about its CI.
    add column dismissed boolean not null default false,
    -- What was wrong with its sandbox, each as protobuf.
    add column shortfalls bytea[] not null default '{}';

grant select (dismissed) on runs to airlock_publisher;

-- The answers to review threads that go out once the proposal is published.
alter table proposals add column replies jsonb not null default '[]';

-- Set where the comment is an answer in the review thread that begins with this one.
alter table comments add column reply_to bigint;

-- Airlock's open pull requests, whose CI publisher follows.
create table watched_pulls (
    repository_id bigint not null,
    pull_request bigint not null,
    -- Airlock takes a pull request out of draft once. If a person puts it back, it stays.
    readied boolean not null default false,
    -- The last push or news of CI. Looks grow rarer with the time since.
    stirred_at timestamptz not null default now(),
    -- Null once it has been quiet for too long.
    due_at timestamptz default now(),
    primary key (repository_id, pull_request)
);
create index watched_pulls_due on watched_pulls (due_at) where due_at is not null;

grant select, insert, update, delete on watched_pulls to airlock_publisher;
