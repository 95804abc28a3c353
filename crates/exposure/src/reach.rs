//! Which workflows start, at which commit, and on which events.

use std::collections::BTreeMap;

use crate::event::{Event, Source};
use crate::finding::{Finding, Reason};
use crate::job::Evidence;
use crate::pattern::{self, Name};
use crate::walk::{Ledger, Walk};
use crate::workflow::Workflow;
use crate::{Context, Files, Report, Snapshot, Trigger, Want, builders, wants};

const MAX_WORKFLOWS: usize = 500;
/// One more than the three levels of `workflow_run` that GitHub follows.
const CHAIN_LEVELS: usize = 4;
/// The `job` of an entry that stands for a whole file.
const WHOLE_FILE: &str = "*";

type Workflows<'a> = BTreeMap<&'a str, Workflow>;

/// A workflow that an event starts.
struct Run<'a> {
    commit: &'a Workflows<'a>,
    path: &'a str,
    workflow: &'a Workflow,
    event: Event,
}

/// Judges every job in `snapshot`. A job that differs between the two commits is listed once, with
/// all that it holds in either.
pub fn analyze(snapshot: &Snapshot, context: &Context) -> Report {
    let mut ledger = Ledger::new();
    let base = read(&snapshot.base, &mut ledger);
    let tip = snapshot.default_branch.as_ref().map(|files| read(files, &mut ledger));
    let default = tip.as_ref().unwrap_or(&base);

    let mut runs = Vec::new();
    for event in Event::all(context) {
        if event.source != Source::DefaultBranch {
            runs.extend(started(&base, &event));
        }
        // The merge commit also has whatever the target branch gained since the base.
        let merges_tip = tip.is_some() && context.base_branch == context.default_branch;
        if event.source == Source::DefaultBranch
            || (event.source == Source::MergeCommit && merges_tip)
        {
            runs.extend(started(default, &event));
        }
    }
    let names: Vec<&str> =
        base.values().chain(default.values()).map(|one| one.name.as_str()).collect();
    runs.extend(assumed(default, &names, context));
    follow_chains(&mut runs, default, context);

    for run in &runs {
        Walk::new(context, run.commit, &run.event, &mut ledger).start(run.path, run.workflow);
    }
    Report::new(ledger)
}

/// Parses one commit's workflows, and enters every job, broken file and outside builder.
fn read<'a>(files: &'a Files, ledger: &mut Ledger) -> Workflows<'a> {
    let mut workflows = Workflows::new();
    for (path, bytes) in files {
        let key = |job: &str| (path.clone(), job.to_owned());
        if wants(path) != Want::Content {
            ledger.extend(
                builders::from_path(path).map(|name| (key(name), Evidence::of_builder(name))),
            );
            continue;
        }
        let parsed = if workflows.len() < MAX_WORKFLOWS {
            Workflow::parse(path, bytes)
        } else {
            Err(format!("the repository has more than {MAX_WORKFLOWS} workflows"))
        };
        match parsed {
            Ok(workflow) => {
                for job in &workflow.jobs {
                    let unpinned =
                        job.unpinned.iter().map(|uses| Finding::new(Reason::UnpinnedAction, uses));
                    ledger.entry(key(&job.id)).or_default().warnings.extend(unpinned);
                }
                workflows.insert(path.as_str(), workflow);
            }
            Err(problem) => {
                let finding = Finding::of_content(Reason::UnreadableFile, bytes, &problem);
                let triggers = [Trigger::Push, Trigger::PullRequest, Trigger::Comment];
                ledger.entry(key(WHOLE_FILE)).or_default().add_opaque(&finding, &triggers);
            }
        }
    }
    workflows
}

fn started<'a>(commit: &'a Workflows<'a>, event: &Event) -> Vec<Run<'a>> {
    let firing = commit.iter().filter(|(_, workflow)| workflow.on.fires(event));
    firing.map(|(path, workflow)| Run { commit, path, workflow, event: event.clone() }).collect()
}

/// A `workflow_run` may name a workflow that has no file, such as GitHub's own code scanning, or
/// whose file is broken. It is taken to run on the agent's push and pull request.
fn assumed<'a>(commit: &'a Workflows<'a>, names: &[&str], context: &Context) -> Vec<Run<'a>> {
    let mut causes = Event::all(context);
    causes.retain(|event| {
        event.name == "push" || (event.name, event.action) == ("pull_request", Some("opened"))
    });
    let mut runs = Vec::new();
    for (path, workflow) in commit {
        let mut missing = workflow.on.upstreams();
        missing.retain(|upstream| !names.iter().any(|name| is_named(upstream, name)));
        for cause in causes.iter().filter(|_| !missing.is_empty()) {
            let mut event = cause.downstream(context);
            event.assumed_upstream = Some(missing.join(", "));
            if workflow.on.fires(&event) {
                runs.push(Run { commit, path, workflow, event });
            }
        }
    }
    runs
}

/// A run fires `workflow_run` even if all its jobs are skipped, so only `on` matters here.
fn follow_chains<'a>(runs: &mut Vec<Run<'a>>, commit: &'a Workflows<'a>, context: &Context) {
    let mut seen: BTreeMap<&str, Vec<Event>> = BTreeMap::new();
    let mut level = 0..runs.len();
    for _ in 0..CHAIN_LEVELS {
        let mut next = Vec::new();
        for (path, workflow) in commit {
            let upstreams = workflow.on.upstreams();
            let follows =
                |run: &&Run| upstreams.iter().any(|one| is_named(one, &run.workflow.name));
            let seen = seen.entry(path).or_default();
            for cause in runs[level.clone()].iter().filter(follows) {
                let event = cause.event.downstream(context);
                if workflow.on.fires(&event) && !seen.contains(&event) {
                    seen.push(event.clone());
                    next.push(Run { commit, path, workflow, event });
                }
            }
        }
        level = runs.len()..runs.len() + next.len();
        runs.extend(next);
    }
}

fn is_named(upstream: &str, name: &str) -> bool {
    let (upstream, name) = (upstream.to_lowercase(), name.to_lowercase());
    upstream == name || pattern::matches(&upstream, &Name::Exactly(name)).is_possible()
}
