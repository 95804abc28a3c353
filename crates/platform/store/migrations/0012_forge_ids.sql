-- The id of a repository or an account carries its forge, as in 'github:123'.

-- This table can have millions of rows, so it is not rewritten. Only a delivery that waits in a lane
-- needs the column, and migration 0016 sends those through triage, which sets it again.
alter table deliveries drop column repository_id, add column repository_id text;
create index deliveries_waiting on deliveries (state, repository_id, id)
    where state in ('urgent', 'ordered', 'assess');
create index deliveries_by_thread on deliveries (repository_id, thread, id) where state = 'ordered';

alter table acts alter repository_id type text using 'github:' || repository_id;
alter table tasks
    alter repository_id type text using 'github:' || repository_id,
    alter requester_id type text using 'github:' || requester_id;
alter table runs
    alter repository_id type text using 'github:' || repository_id,
    alter requester_id type text using 'github:' || requester_id;
alter table spend alter repository_id type text using 'github:' || repository_id;
alter table reports alter repository_id type text using 'github:' || repository_id;
alter table candidates alter repository_id type text using 'github:' || repository_id;
alter table brakes alter repository_id type text using 'github:' || repository_id;

alter table proposals alter repository_id type text using 'github:' || repository_id;
alter table decision_comments alter repository_id type text using 'github:' || repository_id;
alter table comments alter repository_id type text using 'github:' || repository_id;
alter table new_comments alter repository_id type text using 'github:' || repository_id;
alter table watched_pulls alter repository_id type text using 'github:' || repository_id;
alter table review_statuses
    alter repository_id type text using 'github:' || repository_id,
    alter requesters type text[] using requesters::text[];
update review_statuses set requesters = array(select 'github:' || id from unnest(requesters) id);

-- Postgres would store the bigint of a replica that still runs 0.1.0 as '5', which nothing can read.
alter table acts add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table tasks add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table tasks add check (requester_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table runs add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table runs add check (requester_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table spend add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table reports add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table candidates add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table brakes add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table proposals add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table decision_comments add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table comments add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table new_comments add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table watched_pulls add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table review_statuses add check (repository_id ~ '^[a-z][a-z0-9-]*:-?[0-9]+$');
alter table review_statuses
    add check (array_to_string(requesters, ' ') ~ '^([a-z][a-z0-9-]*:-?[0-9]+( |$))*$');
