-- The id of a repository or an account carries its forge, as in 'github:123'.

alter table deliveries alter repository_id type text using 'github:' || repository_id;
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
