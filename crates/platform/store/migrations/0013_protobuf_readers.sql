-- Functions that read protobuf, for the migrations that turn stored messages into columns and JSON.
-- 0019 drops every function whose name starts with pb_. None raises an error on a bad message.
--
-- One field of any message, by its number:
--
--     pb_valid(message)          whether the message is well formed; if not, it reads as empty
--     pb_has(message, n)         whether the field is present: a oneof's case, an optional field
--     pb_varint(message, n)      an int64, an enum or a bool; 0 if absent
--     pb_count(message, n)       a uint64, capped at the largest bigint; 0 if absent
--     pb_bytes(message, n)       bytes or a nested message; null if absent
--     pb_text(message, n)        a string, with U+FFFD for NUL; '' if absent
--     pb_repeated(message, n)    repeated bytes or messages, as bytea[] in order
--     pb_texts(message, n)       repeated strings, as a JSON array
--
-- A whole message, as the JSON of the Rust type with that name, or null if it cannot be read:
--
--     pb_outcome, pb_command, pb_decision, pb_sandbox_warning, pb_person, pb_tally
--     pb_report                  a report's Content
--     pb_sandbox_warnings        takes bytea[], and gives a JSON array of those that can be read
--
-- pb_versioned wraps such JSON as column::Versioned stores it, and keeps a null:
--
--     alter table runs alter outcome type jsonb using pb_versioned(pb_outcome(outcome));

-- The varint that starts at an offset, and the offset after it. Both null if there is none.
create function pb_varint_at(message bytea, start integer, out value bigint, out next integer)
language plpgsql immutable as $$
declare
    byte bigint;
begin
    value := 0;
    for i in 0 .. least(9, length(message) - start - 1) loop
        byte := get_byte(message, start + i);
        value := value | ((byte & 127) << (7 * i));
        if byte < 128 then
            next := start + i + 1;
            return;
        end if;
    end loop;
    value := null;
end $$;

-- Each field in order. A last row with the number 0 marks a malformed message.
create function pb_fields(message bytea)
returns table (place integer, number bigint, varint bigint, bytes bytea)
language plpgsql immutable strict as $$
declare
    -- A copy, so that a large value is decompressed once and not for each byte.
    whole bytea := message || ''::bytea;
    tag bigint;
    size bigint;
begin
    place := 0;
    while place < length(whole) loop
        select value, next into tag, place from pb_varint_at(whole, place);
        exit when tag is null or tag < 8;
        number := tag >> 3;
        varint := null;
        bytes := null;
        if tag & 7 = 0 then
            select value, next into varint, place from pb_varint_at(whole, place);
            exit when varint is null;
        elsif tag & 7 = 2 then
            select value, next into size, place from pb_varint_at(whole, place);
            exit when size is null or size not between 0 and length(whole) - place;
            bytes := substring(whole from place + 1 for size::integer);
            place := place + size;
        else
            -- No stored message has a field of fixed width.
            exit;
        end if;
        return next;
        if place = length(whole) then
            return;
        end if;
    end loop;
    if length(whole) > 0 then
        number := 0;
        return next;
    end if;
end $$;

create function pb_valid(message bytea) returns boolean language plpgsql immutable as $$
begin
    return message is not null and not exists (select from pb_fields(message) where number = 0);
end $$;

-- The last occurrence of a field, as protobuf has it. Nulls if absent, or if the message is malformed.
create function pb_last(message bytea, n integer, out varint bigint, out bytes bytea)
language plpgsql immutable strict as $$
begin
    select case when f.number = n then f.varint end, case when f.number = n then f.bytes end
    into varint, bytes
    from pb_fields(message) f where f.number in (0, n) order by f.number, f.place desc limit 1;
end $$;

-- Each occurrence of a field; none if the message is malformed.
create function pb_field(message bytea, n integer)
returns table (place integer, varint bigint, bytes bytea) language sql immutable as $$
    with fields as (select place, number, varint, bytes from pb_fields(message) where number in (0, n))
    select place, varint, bytes from fields where not exists (select from fields where number = 0)
$$;

create function pb_has(message bytea, n integer) returns boolean language sql immutable as $$
    select not pb_last(message, n) is null
$$;

create function pb_varint(message bytea, n integer) returns bigint language sql immutable as $$
    select coalesce((pb_last(message, n)).varint, 0)
$$;

create function pb_count(message bytea, n integer) returns bigint language plpgsql immutable as $$
declare
    value bigint := pb_varint(message, n);
begin
    return case when value < 0 then 9223372036854775807 else value end;
end $$;

create function pb_bytes(message bytea, n integer) returns bytea language sql immutable as $$
    select (pb_last(message, n)).bytes
$$;

create function pb_repeated(message bytea, n integer) returns bytea[] language sql immutable as $$
    select array(select bytes from pb_field(message, n) where bytes is not null order by place)
$$;

-- UTF-8 as text, with U+FFFD for NUL. Null if it is not UTF-8.
create function pb_string(bytes bytea) returns text language plpgsql immutable strict as $$
begin
    if position('\x00'::bytea in bytes) > 0 then
        bytes := decode(
            replace(regexp_replace(encode(bytes, 'hex'), '..', '\& ', 'g'), '00 ', 'efbfbd'), 'hex');
    end if;
    return convert_from(bytes, 'UTF8');
exception when character_not_in_repertoire or untranslatable_character then
    return null;
end $$;

create function pb_text(message bytea, n integer) returns text language sql immutable as $$
    select coalesce(pb_string(pb_bytes(message, n)), '')
$$;

create function pb_texts(message bytea, n integer) returns jsonb language sql immutable as $$
    select coalesce(jsonb_agg(coalesce(pb_string(bytes), '') order by place), '[]')
    from pb_field(message, n)
$$;

create function pb_versioned(value jsonb) returns jsonb language sql immutable strict as $$
    select '{"v": 1}' || case
        when jsonb_typeof(value) = 'object' and not value ?| '{v,value}' then value
        else jsonb_build_object('value', value)
    end
$$;

-- The number of an account or a repository. Every stored message is about GitHub.
create function pb_id(message bytea, n integer) returns bigint language sql immutable as $$
    select coalesce(
        substring(pb_text(message, n) from '^github:([0-9]{1,18})$')::bigint, pb_varint(message, n))
$$;

create function pb_person(message bytea) returns jsonb language sql immutable as $$
    select jsonb_build_object('id', pb_id(message, 1), 'login', pb_text(message, 2))
    where pb_valid(message)
$$;

create function pb_people(message bytea, n integer) returns jsonb language sql immutable as $$
    select coalesce(jsonb_agg(pb_person(bytes) order by place), '[]')
    from pb_field(message, n) where pb_valid(bytes)
$$;

-- An absent tally is one of zeroes.
create function pb_tally(message bytea) returns jsonb language sql immutable as $$
    select jsonb_build_object(
        'calls', pb_count(message, 1),
        'tokens', pb_count(message, 2),
        'cost_micros', case when pb_has(message, 3) then pb_count(message, 3) end,
        'milliseconds', pb_count(message, 4))
$$;

-- One word of a command. Its digest was approved, so a NUL is kept, in hexadecimal.
create function pb_word(bytes bytea) returns jsonb language sql immutable as $$
    select case
        when position('\x00'::bytea in bytes) > 0 then jsonb_build_object('hex', encode(bytes, 'hex'))
        else to_jsonb(pb_string(bytes))
    end
$$;

create function pb_command(message bytea) returns jsonb language sql immutable as $$
    select jsonb_build_object(
        'argv', (select coalesce(jsonb_agg(pb_word(bytes) order by place), '[]') from pb_field(message, 1)),
        'directory', pb_word(coalesce(pb_bytes(message, 2), '')))
    where pb_valid(message)
        and not exists (select from pb_fields(message) where pb_string(bytes) is null)
$$;

create function pb_decision(message bytea) returns jsonb language sql immutable as $$
    select jsonb_build_object(
        'approved', pb_varint(message, 1) <> 0, 'by', pb_text(message, 2), 'why', pb_text(message, 3))
    where pb_valid(message)
$$;

-- The name of an enum's value, given the names from 1 on. Null for any other value.
create function pb_enum(message bytea, n integer, names text[]) returns text language sql immutable as $$
    select name from unnest(names) with ordinality named (name, value) where value = pb_varint(message, n)
$$;

create function pb_sandbox_warning(message bytea) returns jsonb language sql immutable as $$
    select jsonb_build_object('kind', kind, 'subject', pb_text(message, 2))
    from pb_enum(message, 1, '{stale-image,setup-failed,service-failed,format-failed}') kind
    where kind is not null
$$;

create function pb_sandbox_warnings(messages bytea[]) returns jsonb language sql immutable as $$
    select coalesce(jsonb_agg(warning order by place), '[]')
    from unnest(messages) with ordinality listed (message, place), pb_sandbox_warning(message) warning
    where warning is not null
$$;

create function pb_outcome(message bytea) returns jsonb language plpgsql immutable as $$
declare
    held bytea := pb_bytes(message, 1);
    approved bytea := pb_bytes(message, 2);
    published bytea := pb_bytes(message, 3);
    dropped bytea := pb_bytes(message, 4);
    delayed bytea := pb_bytes(message, 5);
    rejection bytea := pb_bytes(dropped, 3);
    rejected_by jsonb := pb_person(pb_bytes(rejection, 1));
begin
    return case
        when pb_text(held, 1) ~ '^[0-9a-f]{16}$' then jsonb_build_object(
            'state', 'held', 'code', pb_text(held, 1), 'approvers', pb_people(held, 2))
        when pb_valid(approved) then jsonb_build_object('state', 'approved', 'by', pb_text(approved, 1))
        when pb_text(published, 3) ~ '^[0-9a-f]{40}$' then jsonb_build_object(
            'state', 'published', 'pull_request', pb_count(published, 1),
            'url', pb_text(published, 2), 'commit', pb_text(published, 3))
        when pb_valid(dropped) then jsonb_build_object(
            'state', 'dropped', 'reason', pb_text(dropped, 1), 'message', pb_text(dropped, 2),
            'rejection', case when rejected_by is not null then
                jsonb_build_object('by', rejected_by, 'why', pb_text(rejection, 2)) end)
        when pb_valid(delayed) then jsonb_build_object(
            'state', 'delayed', 'reason', pb_text(delayed, 1), 'message', pb_text(delayed, 2))
    end;
end $$;

create function pb_subject(message bytea) returns jsonb language sql immutable as $$
    select case
        when pb_has(message, 1) then '"opening"'
        when pb_has(message, 2) then jsonb_build_object('comment', pb_varint(message, 2))
        when pb_has(message, 3) then jsonb_build_object('review', pb_varint(message, 3))
        when pb_has(message, 4) then jsonb_build_object('review-comment', pb_varint(message, 4))
        when pb_has(message, 5) then jsonb_build_object('label', pb_text(message, 5))
        when pb_has(message, 6) then jsonb_build_object('assignment', pb_id(message, 6))
    end
$$;

create function pb_status(message bytea) returns jsonb language plpgsql immutable strict as $$
declare
    requester jsonb := pb_person(pb_bytes(message, 2));
    waiting text := pb_enum(message, 5, '{worker,turn,paused,halted,daily-budget}');
    parked bytea := pb_bytes(message, 7);
    ended bytea := pb_bytes(message, 8);
    phase jsonb := case
        when waiting is not null then jsonb_build_object('state', 'queued', 'waiting', waiting)
        when pb_has(message, 6) then jsonb_build_object('state', 'working')
        when pb_text(parked, 1) ~ '^[0-9a-f]{16}$' then jsonb_build_object(
            'state', 'parked', 'code', pb_text(parked, 1), 'approvers', pb_people(parked, 2))
        when pb_valid(ended) then jsonb_build_object(
            'state', 'ended', 'reason', pb_text(ended, 1), 'detail', pb_text(ended, 2),
            'resumable', pb_varint(ended, 3) <> 0, 'outcome', pb_outcome(pb_bytes(ended, 4)))
    end;
begin
    return case when phase is not null and requester is not null then jsonb_build_object(
        'task', pb_text(message, 1), 'requester', requester, 'rules', pb_texts(message, 3),
        'spent', pb_tally(pb_bytes(message, 4)), 'phase', phase,
        'sandbox_warnings', pb_sandbox_warnings(pb_repeated(message, 9)))
    end;
end $$;

-- A stored notice has its data in one string: a limit, "a, b" for tasks, or "`rule`: cause".
create function pb_notice(message bytea) returns jsonb language plpgsql immutable strict as $$
declare
    kind text := pb_enum(message, 1, '{
        edited, thread-limit, follow-up-limit, nothing-to-continue, nothing-to-retry, nothing-to-stop,
        not-an-operator, not-an-approver, code-missing, paused, halted, resume-elsewhere, braked,
        landed, ci-fixes-stopped, checkpoint-unreadable, checkpoint-too-large, model-changed, branch-moved,
        checkpoint-deleted, report-lost, briefing-deleted, no-write-access}');
    detail text := pb_text(message, 2);
    rule_end integer := position('`: ' in detail);
begin
    -- A null on the right makes the whole notice null.
    return jsonb_build_object('kind', kind) || case
        when kind in ('thread-limit', 'follow-up-limit') then
            case when detail ~ '^[0-9]{1,10}$' then jsonb_build_object('limit', detail::bigint) end
        when kind = 'halted' then jsonb_build_object('landed', string_to_array(detail, ', '))
        when kind = 'landed' then jsonb_build_object('tasks', string_to_array(detail, ', '))
        when kind = 'braked' then
            case when rule_end > 1 then jsonb_build_object(
                'rule', substr(detail, 2, rule_end - 2), 'cause', substr(detail, rule_end + 3)) end
        when kind is not null then '{}'
    end;
end $$;

create function pb_card(message bytea) returns jsonb language plpgsql immutable strict as $$
declare
    requester jsonb := pb_person(pb_bytes(message, 2));
    command jsonb := pb_command(pb_bytes(message, 3));
    expires_at bigint := pb_varint(message, 6);
begin
    -- The bound is the end of the year 9999.
    if requester is null or command is null or expires_at not between 0 and 253402300799 then
        return null;
    end if;
    return jsonb_build_object(
        'task', pb_text(message, 1), 'requester', requester, 'command', command,
        'code', pb_text(message, 4), 'approvers', pb_people(message, 5),
        'expires_at', to_char(to_timestamp(expires_at) at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"'));
end $$;

create function pb_report(message bytea) returns jsonb language sql immutable as $$
    select jsonb_build_object(kind, content)
    from (values
        ('seen', pb_subject(pb_bytes(message, 4))),
        ('status', pb_status(pb_bytes(message, 5))),
        ('notice', pb_notice(pb_bytes(message, 6))),
        ('card', pb_card(pb_bytes(message, 7)))) contents (kind, content)
    where content is not null
$$;
