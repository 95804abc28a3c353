-- Publisher's outbox of changes.

create table proposals (
    run_id bigint primary key,
    task_id text not null,
    repository_id bigint not null,
    -- The grant that it was submitted under, as JSON.
    grant_claims bytea not null,
    -- The request without its grant, and the answer to it, as protobuf.
    submission bytea not null,
    judgement bytea not null,
    -- For people to read: redacted, but a model wrote them.
    title text not null,
    summary text not null,
    diff bytea not null,
    traceparent text not null default '',
    created_at timestamptz not null default now(),

    state text not null default 'ready'
        check (state in ('held', 'ready', 'publishing', 'published', 'dropped')),
    -- Ready: the next attempt. Publishing: the end of the lease. Held: the expiry.
    due_at timestamptz not null default now(),
    -- Grows with each lease, so that a replica which lost one can write nothing.
    lease bigint not null default 0,
    attempts integer not null default 0,
    delayed_by text,
    -- The day, in UTC, whose cap on pull requests it counts against.
    counted_on date,

    -- The latest hold: how many there have been, what it is for, and what a person types to decide.
    holds integer not null default 0,
    reasons text[] not null default '{}',
    digest text,
    code text,
    card text not null default '',
    approved_by text,
    approved_until timestamptz,

    -- Written before a push, so that a retry can recognise it and finish without checking again.
    attempted_commit text,
    pull_title text not null default '',
    pull_body text not null default '',

    -- What gate is to be told, as protobuf, and how far it has been told.
    outcome bytea,
    version bigint not null default 0,
    settled_version bigint not null default 0,
    settle_at timestamptz not null default now()
);
create index proposals_open on proposals (due_at) where state in ('held', 'ready', 'publishing');
create index proposals_unsettled on proposals (settle_at) where version > settled_version;
create index proposals_by_task on proposals (task_id);
create index proposals_by_code on proposals (code) where code is not null;
create index proposals_by_day on proposals (repository_id, counted_on) where counted_on is not null;

-- Comments that were read as a decision, so that none is used twice.
create table decision_comments (
    repository_id bigint not null,
    key text not null,
    result text not null default '',
    primary key (repository_id, key)
);

-- Open pull requests that carry the second-person status.
create table review_statuses (
    repository_id bigint not null,
    pull_request bigint not null,
    task_id text not null,
    requesters bigint[] not null,
    -- The commit and the state that GitHub was last given.
    shown text not null default '',
    due_at timestamptz not null default now(),
    primary key (repository_id, pull_request)
);

-- Each new row has every replica revoke its tokens.
create table revocations (
    id bigint generated always as identity primary key,
    ordered_at timestamptz not null default now()
);

grant select, insert, update, delete
    on proposals, decision_comments, review_statuses, revocations
    to airlock_publisher;
