-- Publisher's outbox of changes.

create table proposals (
    run_id bigint primary key,
    task_id text not null,
    repository_id bigint not null,
    state text not null default 'ready'
        check (state in ('held', 'ready', 'publishing', 'published', 'dropped')),
    -- What a person types to decide on a hold.
    code text,
    diff bytea not null,
    created_at timestamptz not null default now()
);

grant select, insert, update, delete on proposals to airlock_publisher;
