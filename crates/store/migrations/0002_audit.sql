-- Append-only: no service may read, change or remove a row, or write one in another's name.
create table audit (
    id bigint generated always as identity primary key,
    at timestamptz not null default clock_timestamp(),
    writer text not null default current_user,
    who text not null,
    what text not null,
    outcome text not null,
    task_id text,
    run_id bigint,
    details bytea not null
);
create index audit_by_task on audit (task_id, id) where task_id is not null;

grant insert (who, what, outcome, task_id, run_id, details) on audit to airlock_gate, airlock_publisher;
