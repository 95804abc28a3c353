-- What publisher has to say on GitHub. Each row converges to one comment, or one reaction.
create table comments (
    id bigint generated always as identity primary key,
    repository_id bigint not null,
    thread bigint not null,
    key text not null,
    version bigint not null,
    -- Finished words, or a report of gate's that is worded when it is sent.
    body text,
    report bytea,
    traceparent text not null,
    changed_at timestamptz not null default now(),
    -- Null once GitHub shows this version and nothing is in doubt.
    due_at timestamptz default now(),
    attempts integer not null default 0,
    lease bigint not null default 0,
    leased_until timestamptz,
    -- The comment, and the digest of the text that it was last given.
    comment_id bigint,
    shown text,
    -- A write went unconfirmed, and may land until then.
    doubt_until timestamptz,
    -- The comment about to be created has its row in new_comments.
    counted boolean not null default false,
    unique (repository_id, thread, key),
    check (num_nonnulls(body, report) = 1)
);
create index comments_due on comments (due_at) where due_at is not null;

-- What counts against a thread's comments for the day.
create table new_comments (
    repository_id bigint not null,
    thread bigint not null,
    at timestamptz not null default now()
);
create index new_comments_by_thread on new_comments (repository_id, thread, at);

-- The last hour's calls that created or edited content, numbered without gaps.
create table writes (
    installation_id bigint not null,
    number bigint not null,
    at timestamptz not null default now(),
    primary key (installation_id, number)
);

grant select, insert, update, delete on comments, new_comments, writes to airlock_publisher;
