-- Append-only: no service may read a row's details, change or remove a row, or write one in
-- another's name. The limits keep every row within one readable line of an export.
create table audit (
    id bigint generated always as identity primary key,
    at timestamptz not null default clock_timestamp(),
    writer text not null default current_user,
    who text not null check (octet_length(who) <= 1024),
    what text not null check (octet_length(what) <= 1024),
    outcome text not null check (octet_length(outcome) <= 1024),
    task_id text check (octet_length(task_id) <= 1024),
    run_id bigint,
    -- Encrypted to the operator, or empty.
    details bytea not null check (octet_length(details) <= 524288),
    -- Lets the sealer cover the details without reading them.
    details_digest text not null generated always as (encode(sha256(details), 'hex')) stored
);
create index audit_by_task on audit (task_id, id) where task_id is not null;

-- The rows that are not yet in the chain. A row appears here when its transaction commits, so it
-- does not matter how late that is, or which ids were rolled back.
create table audit_unsealed (audit_id bigint primary key);

-- Each row's place in the chain, numbered without gaps in the order of sealing.
create table audit_chain (
    seq bigint primary key check (seq > 0),
    audit_id bigint not null unique references audit on delete cascade,
    hash text not null check (hash ~ '^[0-9a-f]{64}$')
);

-- One signature for each batch. Pruning keeps the last seal that it covers, for the chain to go on from.
create table audit_seals (
    seq bigint primary key,
    first_seq bigint not null check (first_seq between 1 and seq),
    hash text not null check (hash ~ '^[0-9a-f]{64}$'),
    signer text not null check (signer ~ '^ed25519:[A-Za-z0-9+/]{42}[AEIMQUYcgkosw048]=$'),
    signature text not null check (octet_length(signature) <= 88),
    pruned boolean not null default false
);

-- Only these two change audit_unsealed, so no service can take a row off it without chaining it.
create function audit_written() returns trigger
language plpgsql security definer set search_path = public, pg_temp as $$
begin
    insert into audit_unsealed values (new.id);
    return null;
end $$;
create trigger written after insert on audit for each row execute function audit_written();

create function audit_chained() returns trigger
language plpgsql security definer set search_path = public, pg_temp as $$
begin
    delete from audit_unsealed where audit_id = new.audit_id;
    return null;
end $$;
create trigger chained after insert on audit_chain for each row execute function audit_chained();

revoke all on function audit_written, audit_chained from public;

grant insert (who, what, outcome, task_id, run_id, details) on audit to airlock_gate, airlock_publisher;

grant select (id, at, writer, who, what, outcome, task_id, run_id, details_digest) on audit to airlock_gate;
grant select on audit_unsealed to airlock_gate;
grant insert on audit_chain to airlock_gate;
grant insert (seq, first_seq, hash, signer, signature) on audit_seals to airlock_gate;
grant select (seq, hash) on audit_seals to airlock_gate, airlock_publisher;
