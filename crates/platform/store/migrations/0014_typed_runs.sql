-- A run's protobuf columns become versioned JSON, and its kind and deliverable get a column each.

-- The command that last parked the run, and what a person types to decide on it.
alter table runs rename ask to command;
alter table runs rename ask_code to approval_code;
alter table runs rename shortfalls to sandbox_warnings;

alter table runs rename dismissed to task_stopped;
comment on column runs.task_stopped is
    'The task was stopped during or after this run. While that holds for its latest run, failed CI starts no work.';

alter table runs
    alter command type jsonb using pb_versioned(pb_command(command)),
    alter decision type jsonb using pb_versioned(pb_decision(decision)),
    alter outcome type jsonb using pb_versioned(pb_outcome(outcome)),
    alter sandbox_warnings drop default,
    alter sandbox_warnings type jsonb using pb_versioned(pb_sandbox_warnings(sandbox_warnings)),
    alter sandbox_warnings set default '{"v": 1, "value": []}',
    add column kind text not null default 'change'
        check (kind in ('change', 'follow-up', 'update', 'ci-fix')),
    add column deliverable text not null default 'pull-request'
        check (deliverable in ('pull-request', 'commit', 'answer'));

update runs set deliverable = case when answer_only then 'answer' else 'commit' end
where answer_only or follow_up;

-- A run on another thread than its task's was requested on the task's pull request.
update runs r set kind = case
    when r.failed_commit is not null then 'ci-fix'
    when r.merges_base then 'update'
    else 'follow-up'
end
from tasks t
where t.id = r.task_id and (r.thread <> t.thread or r.merges_base or r.failed_commit is not null);

alter table runs
    drop column merges_base,
    drop column follow_up,
    drop column answer_only,
    add constraint runs_ci_fix_has_commit check ((kind = 'ci-fix') = (failed_commit is not null)),
    add constraint runs_resumed_has_earlier
        check ((cause in ('continue', 'rejection')) = (resumes is not null)),
    add constraint runs_base_is_whole check ((base_branch is null) = (base_commit is null)),
    add constraint runs_running_has_claim check (state <> 'running' or claimed_at is not null),
    add constraint runs_parked_has_command
        check (state <> 'parked' or (command is not null and approval_code is not null)),
    add constraint runs_decision_has_command check (decision is null or command is not null),
    add constraint runs_ended_has_reason check ((state = 'ended') = (stop_reason is not null)),
    add constraint runs_proposal_ends_run check (state = 'ended' or proposal is null);

-- A queued run is blocked while an earlier run on its thread has not ended, or an earlier run of
-- its task may still move the task's branch.
create view queued_runs as
select r.id, r.repository_id, r.waiting, r.base_commit, r.due_at,
    exists (select from runs e where e.repository_id = r.repository_id and e.thread = r.thread
                and e.id < r.id and e.state <> 'ended')
    or exists (select from runs e where e.task_id = r.task_id and e.id < r.id
                and (e.state <> 'ended' or (e.proposal = 'pending' and not e.cancelled))) as is_blocked
from runs r where r.state = 'queued';

grant select on queued_runs to airlock_gate;
