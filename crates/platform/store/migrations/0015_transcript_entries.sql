-- A transcript becomes a list of entries that only grows, and a small state that is replaced.
-- Both stay opaque to gate.
alter table checkpoints rename column transcript to state;
-- Rises with each checkpoint of a run, so that a repeated or late one can be ignored.
alter table checkpoints add column revision bigint not null default 0;

create table transcript_entries (
    run_id bigint not null references checkpoints on delete cascade,
    -- From 0, without gaps.
    number integer not null,
    entry bytea not null,
    primary key (run_id, number)
);

do $$
begin
    alter table transcript_entries alter column entry set compression lz4;
exception when feature_not_supported then
    raise notice 'this Postgres was built without lz4';
end $$;

grant select, insert, delete on transcript_entries to airlock_gate;

-- Splits each stored transcript. It uses `json`, which keeps keys in order and numbers as written.
-- One that cannot be split stays as it is: agent-loop then reports it as unreadable.
do $$
declare
    -- The `json` operators refuse an escaped NUL, so this stands in for it meanwhile. Both are
    -- valid in a string whether or not their backslash is itself escaped.
    nul constant text := E'\\u0000';
    mask constant text := E'\\n' || gen_random_uuid();
    run bigint;
    transcript json;
    memory json;
    stage text;
    turn json;
    conversation json;
    proposal json;
begin
    for run in select run_id from checkpoints where state <> '' loop
    begin
        select replace(convert_from(state, 'UTF8'), nul, mask)::json into transcript
        from checkpoints where run_id = run;
        memory := transcript -> 'memory';
        if transcript ->> 'version' is distinct from '1' or memory is null then
            raise data_exception;
        end if;

        -- No row if the conversation was too large to store.
        select key, value into stage, turn
        from json_each(coalesce((transcript ->> 'turn')::json, '{}'));
        conversation := case stage when 'calling' then turn -> 'conversation' else turn end;

        insert into transcript_entries (run_id, number, entry)
        select run, row_number() over (order by part, n) - 1,
            convert_to(replace(entry::text, mask, nul), 'UTF8')
        from (
            select 1, 1, json_build_object('preamble',
                json_build_object('system', conversation -> 'system', 'tools', conversation -> 'tools'))
            where conversation is not null
            union all
            select 2, ordinality, json_build_object('message', value)
            from json_array_elements(conversation -> 'entries') with ordinality
            union all
            select 3, ordinality, json_build_object('journal', value)
            from json_array_elements(memory -> 'journal' -> 'entries') with ordinality
        ) entries (part, n, entry);

        -- Protobuf's numbers become names.
        proposal := (memory ->> 'submitting')::json;
        if proposal is not null then
            proposal := json_build_object(
                'title', proposal -> 'title',
                'summary', proposal -> 'summary',
                'replies', coalesce(proposal -> 'replies', '[]'),
                'verifications', (
                    select coalesce(json_agg(json_build_object(
                        'argv', value -> 'argv',
                        'outcome', coalesce(
                            (array['passed', 'flaky', 'failed', 'failed-before'])[(value ->> 'outcome')::int],
                            'unspecified'),
                        'output', value -> 'output') order by ordinality), '[]')
                    from json_array_elements(proposal -> 'verifications') with ordinality),
                'sandbox_warnings', (
                    select coalesce(json_agg(json_build_object(
                        'kind', coalesce(
                            (array['stale-image', 'setup-failed', 'service-failed', 'format-failed'])[(value ->> 0)::int],
                            'unspecified'),
                        'subject', value -> 1) order by ordinality), '[]')
                    from json_array_elements(proposal -> 'shortfalls') with ordinality));
        end if;

        update checkpoints set state = convert_to(replace(json_build_object(
            'version', 2,
            'run', transcript -> 'run',
            'model', transcript -> 'model',
            'position', case when conversation is not null then json_build_object(
                'next', case stage
                    when 'calling' then json_build_object('calling',
                        json_build_object('call', turn -> 'call', 'later', turn -> 'later'))
                    else to_json(stage) end,
                'messages', json_array_length(conversation -> 'entries'),
                'tokens', conversation -> 'tokens',
                'bytes', conversation -> 'bytes') end,
            'memory', json_build_object(
                'journal', json_build_object('summary', memory -> 'journal' -> 'summary'),
                'opening_tokens', memory -> 'opening_tokens',
                'progress', memory -> 'progress',
                'closing', json_build_object(
                    'last_reply', memory -> 'closing' -> 'said',
                    'refusal', memory -> 'closing' -> 'refusal',
                    'reminded', memory -> 'closing' -> 'reminded',
                    'asked_to_shorten', memory -> 'closing' -> 'asked_to_shorten'),
                'warned', memory -> 'warned',
                'notes', memory -> 'notes',
                'files_behind', memory -> 'files_behind',
                'unsaved', coalesce(memory -> 'unsaved', '[]'),
                'reported', coalesce(memory -> 'told', '[]'),
                'instructions', coalesce(memory -> 'instructions', '[]'),
                'parked', memory -> 'parked',
                'failed_tree', memory -> 'failed_tree',
                'objection', memory -> 'objection',
                'submitting', proposal))::text, mask, nul), 'UTF8')
        where run_id = run;
    exception when data_exception then
        raise warning 'the transcript of run % cannot be read, and is left as it is', run;
    end;
    end loop;
end $$;
