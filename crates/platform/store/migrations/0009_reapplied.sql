alter table proposals
    -- Set once the change has been applied to another commit: the one that the model worked on.
    add column written_on text,
    -- How many attempts in a row ended with the death of their replica.
    add column cut_off integer not null default 0;
