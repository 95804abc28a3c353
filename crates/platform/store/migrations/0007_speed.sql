-- Postgres's default compression takes longer than all the rest of storing a delivery.
do $$
begin
    alter table deliveries alter column body set compression lz4;
    alter table checkpoints alter column transcript set compression lz4;
exception when feature_not_supported then
    raise notice 'this Postgres was built without lz4';
end $$;

-- New deliveries wait in a queue for each repository, and gate takes from all of them in turn.
-- It is ingest's word, so it decides nothing but the order.
alter table deliveries add column queue bigint not null default 0;
grant insert (queue) on deliveries to airlock_ingest;
drop index deliveries_new;
create index deliveries_new on deliveries (queue, id) where state = 'new';
