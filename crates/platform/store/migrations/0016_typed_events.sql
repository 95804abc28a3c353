-- A delivery says which forge it is from, and holds its event once that is parsed.

alter table deliveries
    -- The check is that of `ForgeId`, so that nothing ingest inserts can make a batch unreadable.
    add column forge text not null default 'github' check (forge ~ '^[a-z][a-z0-9-]{0,15}$'),
    -- The event, in the form that no forge owns. Only gate may write it.
    add column parsed jsonb,
    -- An event that publisher found by polling has no webhook body.
    alter column body drop not null,
    add constraint deliveries_has_content check (body is not null or parsed is not null),
    drop constraint deliveries_guid_key,
    add constraint deliveries_guid_forge_key unique (guid, forge);

grant insert (forge) on deliveries to airlock_ingest;

-- Polling used to store its events as GitHub's webhooks, so triage can parse those too. But it added
-- `edited_since` to some, which no parser reads any more, and without which they would start work.
do $$
declare
    old record;
    payload jsonb;
    item jsonb;
    post jsonb;
    account jsonb;
    mark text;
begin
    for old in
        select id, event, body from deliveries
        where state in ('new', 'urgent', 'ordered', 'assess') and guid like 'read-%'
            and position('"edited_since":true'::bytea in body) > 0
    loop
        begin
            -- The column's escape for NUL: U+2400 and `0`, with any U+2400 in the text doubled.
            mark := convert_from('\xe29080', 'UTF8');
            payload := replace(replace(replace(convert_from(old.body, 'UTF8'),
                mark, mark || mark), '\\', '\u005c'), '\u0000', mark || '0');
            item := coalesce(payload -> 'issue', payload -> 'pull_request');
            post := coalesce(payload -> 'comment', payload -> 'review');
            account := jsonb_build_object(
                'id', (payload #>> '{sender,id}')::bigint, 'login', payload #>> '{sender,login}');
            update deliveries set body = null, parsed = jsonb_build_object(
                'v', 1,
                'thread', jsonb_build_object(
                    'repo', (payload #>> '{repository,id}')::bigint, 'number', item -> 'number'),
                'sender', case
                    when account ->> 'id' is null or account ->> 'id' = '10137'
                        or lower(account ->> 'login') = 'ghost' then '"unknown"'
                    when lower(payload #>> '{sender,type}') <> 'user'
                        or account ->> 'login' ilike '%[bot]' then jsonb_build_object('bot', account)
                    else jsonb_build_object('person', account) end,
                'kind', case old.event || ' ' || (payload ->> 'action')
                    when 'issues opened' then '"opened"'
                    when 'issues labeled' then jsonb_build_object('labeled', payload #> '{label,name}')
                    when 'issues assigned' then
                        jsonb_build_object('assigned', (payload #>> '{assignee,id}')::bigint)
                    when 'issue_comment created' then jsonb_build_object('commented',
                        jsonb_build_object('id', post -> 'id', 'text', post -> 'body'))
                    when 'pull_request_review_comment created' then jsonb_build_object('commented-inline',
                        jsonb_build_object('id', post -> 'id', 'text', post -> 'body',
                            'review', post -> 'pull_request_review_id')) end,
                'snapshot', jsonb_build_object(
                    'title', item -> 'title',
                    'body', item -> 'body',
                    'is_pull_request', payload ? 'pull_request' or item ? 'pull_request',
                    'task', case when item #> '{head,repo,id}' = payload #> '{repository,id}'
                        then substring(item #>> '{head,ref}' from '^agent/([a-z0-9][a-z0-9-]{0,39})$') end),
                'at', coalesce(post -> 'created_at', item -> 'updated_at'),
                'edited_since', true)
            where id = old.id;
        exception when data_exception or program_limit_exceeded then
            -- Polling did not write it. Triage will judge it as any other webhook.
            null;
        end;
    end loop;
end $$;

-- The lanes read only `parsed`, so what waits in them goes through triage again, in the same order.
update deliveries set state = 'new', repository_id = null, thread = null, due_at = now()
where state in ('urgent', 'ordered', 'assess');

-- A replica that still runs 0.1.0 would put a delivery in a lane without parsing it.
alter table deliveries add constraint deliveries_waiting_is_parsed
    check (state not in ('urgent', 'ordered', 'assess') or parsed is not null);
