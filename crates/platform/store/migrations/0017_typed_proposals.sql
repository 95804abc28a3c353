-- A proposal's grant, submission, judgement and outcome become versioned JSON. Only the git bundle
-- stays opaque.

-- Its text is examined again before the push, and an approval is bound to the result, so a NUL in it
-- is kept as pb_word keeps one.
create function pb_exact(message bytea, n integer) returns jsonb language sql immutable as $$
    select pb_word(coalesce(pb_bytes(message, n), ''))
$$;

create function pb_description(change bytea) returns jsonb language sql immutable as $$
    select jsonb_build_object(
        'title', pb_exact(change, 1),
        'summary', pb_exact(change, 2),
        'replies', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'review_thread', pb_varint(bytes, 1), 'text', pb_exact(bytes, 2)) order by place), '[]')
            from pb_field(change, 4)))
$$;

create function pb_verification(message bytea) returns jsonb language sql immutable as $$
    select jsonb_build_object(
        'argv', (select coalesce(jsonb_agg(pb_word(bytes) order by place), '[]') from pb_field(message, 1)),
        'result', coalesce(pb_enum(message, 2, '{passed,flaky,failed,failed-before}'), 'unknown'),
        'output', pb_text(message, 3))
$$;

create function pb_submission(message bytea) returns jsonb language sql immutable strict as $$
    select jsonb_build_object(
        'description', pb_description(pb_bytes(message, 2)),
        'verifications', (
            select coalesce(jsonb_agg(pb_verification(bytes) order by place), '[]')
            from pb_field(message, 3)),
        'model', pb_exact(message, 4),
        'spent', pb_tally(pb_bytes(message, 5)),
        'sandbox_warnings', pb_sandbox_warnings(pb_repeated(message, 6)))
$$;

create function pb_verdict(message bytea, n integer) returns text language sql immutable as $$
    select coalesce(pb_enum(message, n, '{pass,hold,refuse}'), 'refuse')
$$;

create function pb_judgement(message bytea) returns jsonb language sql immutable strict as $$
    select jsonb_build_object(
        'verdict', pb_verdict(message, 1),
        'findings', (
            select coalesce(jsonb_agg(jsonb_build_object(
                'rule', pb_text(bytes, 1), 'level', pb_verdict(bytes, 2),
                'path', nullif(pb_text(bytes, 3), ''), 'message', pb_text(bytes, 4)) order by place), '[]')
            from pb_field(message, 2)))
$$;

-- Retention used to empty the submission and the judgement. It now sets them, and the bundle, to null.
alter table proposals
    add column bundle bytea,
    alter submission drop not null,
    alter judgement drop not null;
update proposals set bundle = coalesce(pb_bytes(pb_bytes(submission, 2), 3), '') where submission <> '';
alter table proposals
    alter grant_claims type jsonb
        using pb_versioned(convert_from(grant_claims, 'UTF8')::jsonb),
    alter submission type jsonb using pb_versioned(pb_submission(nullif(submission, ''))),
    alter judgement type jsonb using pb_versioned(pb_judgement(nullif(judgement, ''))),
    alter outcome type jsonb using pb_versioned(pb_outcome(outcome)),
    add constraint proposals_unfinished_are_whole
        check (state in ('published', 'dropped') or (submission is not null and bundle is not null));

alter table watched_pulls rename stirred_at to last_activity_at;
