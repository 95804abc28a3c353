-- The step of the build that a run waits for, and then the environment that it got.
alter table runs add environment jsonb;
