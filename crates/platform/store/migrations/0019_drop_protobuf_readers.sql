-- No column holds protobuf any more, so the readers of 0013, and any built on them, can go.
do $$
declare
    reader regprocedure;
begin
    for reader in
        select oid from pg_proc
        where pronamespace = current_schema()::regnamespace and starts_with(proname, 'pb_')
    loop
        execute format('drop function %s', reader);
    end loop;
end $$;
