-- Reports become versioned JSON. One that cannot be read keeps its bytes under version 0, which no
-- release reads, so its service drops it as it would have before.
create function pb_report_or_bytes(message bytea) returns jsonb language sql immutable strict as $$
    select coalesce(
        pb_versioned(pb_report(message)),
        jsonb_build_object('v', 0, 'protobuf', encode(message, 'hex')))
$$;

alter table reports
    add column key text not null default '',
    add column traceparent text not null default '';
update reports set key = pb_text(report, 2), traceparent = pb_text(report, 8);
-- The thread stays null only where a report from before 0008 cannot be read.
update reports
set repository_id = 'github:' || pb_id(pb_bytes(report, 1), 1), thread = pb_count(pb_bytes(report, 1), 2)
where pb_valid(pb_bytes(report, 1));
alter table reports alter report type jsonb using pb_report_or_bytes(report);

alter table comments alter report type jsonb using pb_report_or_bytes(report);
-- A write that the forge did not confirm may still land until then.
alter table comments rename doubt_until to unconfirmed_until;
alter table comments rename shown to shown_digest;
-- How many of the comments about to be created have their rows in new_comments.
alter table comments alter counted drop default;
alter table comments alter counted type integer using counted::integer, alter counted set default 0;

-- What the forge counts writes against, such as 'github:123' for an installation.
alter table writes alter installation_id type text using 'github:' || installation_id;
alter table writes rename installation_id to rate_limit_key;
