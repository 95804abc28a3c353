-- For `airlock status`: how many rounds in a row have failed, and why the last one did.
alter table cursors
    add column failures bigint not null default 0,
    add column last_error text;
