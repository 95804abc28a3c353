-- Gate's tables. airlock_operator owns them all, and each service may do only what is granted here.

-- One webhook, stored once.
create table deliveries (
    id bigint generated always as identity primary key,
    guid text not null unique,
    event text not null,
    body bytea not null,
    traceparent text not null default '',
    received_at timestamptz not null default now(),
    -- 'new' until gate has read it; then it waits in a lane, or is finished.
    state text not null default 'new'
        check (state in ('new', 'urgent', 'ordered', 'assess', 'done', 'set-aside')),
    repository_id bigint,
    thread bigint,
    attempts integer not null default 0,
    -- The end of a lease, or the time of the next attempt.
    due_at timestamptz not null default now(),
    verdict text,
    reason text
);
create index deliveries_new on deliveries (id) where state = 'new';
create index deliveries_waiting on deliveries (state, repository_id, id)
    where state in ('urgent', 'ordered', 'assess');
create index deliveries_by_thread on deliveries (repository_id, thread, id) where state = 'ordered';
create index deliveries_by_age on deliveries using brin (received_at);

-- What people did that has been acted on, so that nothing is acted on twice.
create table acts (
    repository_id bigint not null,
    key text not null,
    repeatable_at timestamptz,
    used_at timestamptz not null default now()
);
create index acts_by_key on acts (repository_id, key);

create table tasks (
    id text primary key,
    repository_id bigint not null,
    repository_name text not null,
    thread bigint not null,
    title text not null,
    requester_id bigint not null,
    requester_login text not null,
    -- For a task that nobody asked for: the rules that matched, and all that it may touch.
    rules text[] not null default '{}',
    scope text[],
    created_at timestamptz not null default now(),
    pull_request bigint,
    pull_request_url text,
    opened_at timestamptz,
    first_review_at timestamptz,
    closed_at timestamptz,
    merged boolean not null default false,
    -- At its last review or its closing, the pull request had a commit that Airlock did not push.
    edited_by_people boolean not null default false
);
create index tasks_by_thread on tasks (repository_id, thread);
create index tasks_by_pull_request on tasks (repository_id, pull_request) where pull_request is not null;
create index tasks_by_rule on tasks (repository_id, opened_at) where rules <> '{}';

create table runs (
    id bigint generated always as identity primary key,
    task_id text not null references tasks,
    repository_id bigint not null,
    -- Where it was asked for: the task's issue, or its pull request.
    thread bigint not null,
    cause text not null,
    requester_id bigint not null,
    requester_login text not null,
    briefing text not null,
    comments_left_out integer not null default 0,
    canary text[] not null default '{}',
    -- The run whose checkpoint this one goes on from.
    resumes bigint references runs,
    traceparent text not null default '',
    created_at timestamptz not null default now(),

    state text not null default 'queued' check (state in ('queued', 'running', 'parked', 'ended')),
    waiting text,
    -- Queued: the next attempt to pin the base. Running: the end of the lease. Parked: the expiry.
    due_at timestamptz not null default now(),
    -- Null until the run's turn has come and publisher has pinned them.
    base_branch text,
    base_commit text,
    follow_up boolean not null default false,
    answer_only boolean not null default false,

    epoch bigint not null default 0,
    lapses integer not null default 0,
    claimed_at timestamptz,
    -- Time under earlier leases.
    active_ms bigint not null default 0,
    calls bigint not null default 0,
    input_tokens bigint not null default 0,
    output_tokens bigint not null default 0,
    cache_read_tokens bigint not null default 0,
    cache_write_tokens bigint not null default 0,
    cost_micros bigint,
    steps integer not null default 0,
    denials integer not null default 0,
    denials_in_a_row integer not null default 0,

    -- The command that parked the run and the decision on it, as protobuf. A decision holds for one epoch.
    ask bytea,
    ask_code text,
    decision bytea,
    decision_epoch bigint,

    stop_reason text,
    detail text not null default '',
    ended_at timestamptz,
    -- Set by a stop. Publisher pushes nothing of a cancelled run.
    cancelled boolean not null default false,
    proposal text check (proposal in ('pending', 'held', 'published', 'dropped')),
    outcome bytea,
    outcome_version bigint not null default 0
);
create index runs_by_task on runs (task_id, id);
create index runs_by_thread on runs (repository_id, thread, id);
create index runs_live on runs (state, repository_id, id) where state <> 'ended';
create index runs_unsettled on runs (id) where proposal in ('pending', 'held');

-- Working state, opaque to gate.
create table checkpoints (
    run_id bigint primary key references runs,
    transcript bytea not null default '',
    workspace bytea not null default '',
    saved_at timestamptz not null default now()
);

-- One row for each tool call: paths and sizes, never the contents of a file.
create table steps (
    run_id bigint not null references runs,
    number integer not null,
    tool text not null,
    arguments text not null,
    outcome text not null,
    milliseconds bigint not null,
    output_bytes bigint not null,
    tokens bigint not null,
    calls_left bigint not null,
    tokens_left bigint not null,
    cost_left_micros bigint,
    milliseconds_left bigint not null,
    recorded_at timestamptz not null default now(),
    primary key (run_id, number)
);

create table spend (
    day date not null,
    repository_id bigint not null,
    tokens bigint not null,
    cost_micros bigint not null,
    primary key (day, repository_id)
);

-- The kill switch: exactly one row.
create table controls (
    only_row boolean primary key default true check (only_row),
    state text not null check (state in ('running', 'paused', 'halted')),
    set_by text not null default '',
    reason text not null default '',
    set_at timestamptz not null default now()
);
insert into controls (state) values ('running');

-- Written by publisher inside the fence, so that a stop can name what it came too late for.
create table pushes (
    run_id bigint primary key,
    task_id text not null,
    commit_id text not null,
    pushed_at timestamptz not null default clock_timestamp()
);

-- What gate has yet to tell publisher, as protobuf.
create table reports (
    id bigint generated always as identity primary key,
    report bytea not null
);

-- One row for each rule that an event matched.
create table candidates (
    id bigint generated always as identity primary key,
    repository_id bigint not null,
    thread bigint not null,
    rule text not null,
    evidence text not null,
    -- Null when it was only observed.
    task_id text references tasks,
    created_at timestamptz not null default now(),
    marked_right boolean
);

create table brakes (
    repository_id bigint not null,
    rule text not null,
    engaged boolean not null,
    cause text not null,
    engaged_at timestamptz not null default now(),
    -- Only pull requests opened since then count against the rule.
    released_at timestamptz,
    primary key (repository_id, rule)
);

grant insert (guid, event, body, traceparent) on deliveries to airlock_ingest;

grant select, insert, update, delete
    on deliveries, acts, tasks, runs, checkpoints, steps, spend, reports, candidates, brakes
    to airlock_gate;
grant select, update on controls to airlock_gate;
grant select on pushes to airlock_gate;

grant select on controls to airlock_publisher;
grant select (id, epoch, state, cancelled) on runs to airlock_publisher;
grant select, insert on pushes to airlock_publisher;
