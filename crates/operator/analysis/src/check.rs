use std::path::{Path, PathBuf};
use std::process::Command;

use airlock_command::context::Context;
use airlock_command::exit::{Failure, OrBadInput as _, Outcome, Status};
use airlock_command::humanize::count;
use airlock_command::output::{Page, Span, bad, bold, dim, good, plain, warn};
use airlock_command::repos;
use airlock_diff_rules::{DependencyChange, Judgement, Verdict};
use airlock_domain::CommitId;
use airlock_quarantine::{Error, Limits, Quarantine};
use anyhow::Context as _;

#[derive(clap::Args)]
pub struct Arguments {
    /// A repository that has the base commit. It is only read
    #[arg(long, value_name = "DIR")]
    repo: PathBuf,
    /// What the change builds on: a commit, a branch or any other revision
    #[arg(long, value_name = "COMMIT")]
    base: String,
    /// A git bundle with one ref
    #[arg(long, value_name = "FILE")]
    bundle: PathBuf,
    #[command(flatten)]
    choice: repos::Choice,
}

pub fn run(arguments: &Arguments, context: &Context) -> Outcome {
    let Arguments { repo, base, bundle, choice } = arguments;
    let config = context.config_or_defaults()?;
    let settings = &choice.policy(&config)?.diff.for_a_request();
    let quarantine = Quarantine::new(Limits::default())?;
    let checked = quarantine.check(repo, &resolve(repo, base)?, bundle, settings, None);
    let checked = checked.map_err(|error| match error {
        Error::NotARepository(_) | Error::BaseMissing(_) | Error::UnreadableBundle { .. } => {
            Failure::bad_input(error)
        }
        error => Failure::failed(error),
    })?;
    let judgement = checked.judgement();
    context.output.result(judgement, |page| write(page, judgement))?;
    Ok(Status::fine_if(judgement.verdict == Verdict::Pass))
}

fn resolve(repo: &Path, revision: &str) -> Result<CommitId, Failure> {
    if let Ok(commit) = revision.parse() {
        return Ok(commit);
    }
    // The suffix needs a step of its own: after `:/text` it would be part of the text.
    let object = rev_parse(repo, revision)?;
    rev_parse(repo, &format!("{object}^{{commit}}"))?.parse().or_bad_input()
}

fn rev_parse(repo: &Path, revision: &str) -> Result<String, Failure> {
    let output = Command::new("git")
        .arg("-C")
        .arg(repo)
        .args(["rev-parse", "--verify", "--quiet", "--end-of-options", revision])
        // Set inside a git hook, where it would override `-C`.
        .env_remove("GIT_DIR")
        .output()
        .context("cannot run git")?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    let cause = match stderr.trim().trim_start_matches("fatal: ") {
        "" => "fetch it, or check the spelling",
        stderr => stderr,
    };
    Err(Failure::bad_input(format!("cannot find {revision} in {}: {cause}", repo.display())))
}

fn write(page: &mut Page, judgement: &Judgement) {
    let Judgement { verdict, findings, stats, dependencies, passed } = judgement;
    for finding in findings {
        let heading = [coloured(finding.level.into()), bold(finding.rule)];
        page.line(heading.into_iter().chain(finding.path.as_ref().map(plain)));
        page.indented(|page| page.text(&finding.message));
    }
    if !dependencies.is_empty() {
        page.heading("Dependencies");
        page.indented(|page| page.columns(dependencies.iter().map(dependency)));
    }
    page.gap();
    let meaning = match verdict {
        Verdict::Pass => "- the diff rules let this change through",
        Verdict::Hold => "- this change would wait for a person's approval",
        Verdict::Refuse => "- this change would not be published",
    };
    page.line([coloured(*verdict), plain(meaning)]);
    if !passed.is_empty() {
        let (files, rules) = (count(stats.files, "file"), count(passed.len(), "rule"));
        let (added, removed) = (stats.added_lines, stats.removed_lines);
        page.line([dim(format!("{files}, +{added} -{removed}; {rules} passed"))]);
    }
}

fn dependency(change: &DependencyChange) -> [Span; 3] {
    let versions = match (&change.old, &change.new) {
        (Some(old), Some(new)) => format!("{old} -> {new}"),
        (None, Some(new)) => format!("added at {new}"),
        (_, None) => "removed".to_owned(),
    };
    [plain(&change.name), plain(versions), dim(&change.path)]
}

fn coloured(verdict: Verdict) -> Span {
    match verdict {
        Verdict::Pass => good(verdict),
        Verdict::Hold => warn(verdict),
        Verdict::Refuse => bad(verdict),
    }
}
