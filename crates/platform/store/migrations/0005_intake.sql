-- How far publisher has read: the App's delivery log, or one polled repository.
create table cursors (
    source text primary key,
    -- All that happened before this has been dealt with. By GitHub's clock; null before the first round.
    done_before timestamptz,
    -- Where a round that was cut short goes on from.
    resume_at timestamptz,
    due_at timestamptz not null default now(),
    lease bigint not null default 0,
    leased_until timestamptz
);

-- Events whose every delivery so far has failed.
create table redeliveries (
    guid text primary key,
    delivery_id bigint not null,
    found_at timestamptz not null default now(),
    attempts integer not null default 0,
    due_at timestamptz not null default now()
);

grant select, insert, update, delete on cursors, redeliveries to airlock_publisher;
