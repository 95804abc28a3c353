//! Gathers what `airlock-exposure` needs to say which jobs a push could start.

use std::collections::{BTreeMap, BTreeSet};

use airlock_domain::{BranchName, CommitId};
use airlock_exposure::{Files, Job, MAX_FILE_BYTES, Report, Reviewers, Snapshot, Want, wants};
use airlock_github::{App, Entry, EntryKind, Installation, Mirror, Purpose};
use airlock_grant::Grant;
use airlock_policy::DefaultToken;
use airlock_proto::Fault;
use futures::{StreamExt as _, TryStreamExt as _, stream};

use crate::context::{Context, Listed};
use crate::error::{Error, Result};
use crate::standing::Standing;

/// Workflows beyond this many are left unread, which makes them unknown.
const MAX_WORKFLOWS: usize = 256;
const READS_AT_ONCE: usize = 4;

#[derive(Default)]
pub(crate) struct Exposure {
    pub(crate) blocking: Vec<Job>,
    pub(crate) comment_is_risky: bool,
}

pub(crate) async fn exposure(
    cx: &Context,
    repo: &Listed,
    grant: &Grant,
    standing: &Standing,
) -> Result<Exposure> {
    let (default_branch, ci) = (&standing.repository.default_branch, &repo.policy().ci);
    // A pull request's workflows come from its merge with the target, which may have moved on.
    let target = async {
        match grant.base_branch == *default_branch {
            true => Ok(None),
            false => head(repo, &grant.base_branch).await.map(Some),
        }
    };
    let (tip, target, bot) = tokio::try_join!(head(repo, default_branch), target, cx.bot(repo))?;
    let context = airlock_exposure::Context {
        default_branch: default_branch.clone(),
        base_branch: grant.base_branch.clone(),
        branch: Some(BranchName::for_task(&grant.task)),
        bot_login: Some(bot.login.clone()),
        default_token_writes: ci.default_token == DefaultToken::Write,
    };
    let (at_tip, checks) = tokio::try_join!(
        files(&cx.mirror, repo, &tip),
        checks(repo, &standing.installation, &tip)
    )?;

    let mut exposure = Exposure::default();
    for start in BTreeSet::from_iter(
        [grant.base_commit.clone()].into_iter().chain(target).chain(grant.merged_commit.clone()),
    ) {
        let snapshot = match start == tip {
            true => Snapshot { base: at_tip.clone(), default_branch: None },
            false => Snapshot {
                base: files(&cx.mirror, repo, &start).await?,
                default_branch: Some(at_tip.clone()),
            },
        };
        let report = analyze(snapshot, context.clone()).await?;
        let answers = reviewers(repo, report.environments()).await?;
        exposure.add(
            &report.with_reviewers(&answers).with_checks(&checks).with_acceptances(&ci.accepted),
        );
    }
    Ok(exposure)
}

/// Whether a comment by the bot could start an exposed or unknown job. A comment's workflows come
/// from the default branch alone.
pub(crate) async fn comment_is_risky(cx: &Context, repo: &Listed) -> Result<bool> {
    let default_branch = repo.github.repository().await?.default_branch;
    let (tip, bot) = tokio::try_join!(head(repo, &default_branch), cx.bot(repo))?;
    let context = airlock_exposure::Context {
        base_branch: default_branch.clone(),
        default_branch,
        branch: None,
        bot_login: Some(bot.login.clone()),
        default_token_writes: repo.policy().ci.default_token == DefaultToken::Write,
    };
    let snapshot = Snapshot { base: files(&cx.mirror, repo, &tip).await?, default_branch: None };
    let report = analyze(snapshot, context).await?;
    let answers = reviewers(repo, report.environments()).await?;
    Ok(report.with_reviewers(&answers).comment_is_risky())
}

/// The jobs that would hold up a new task's push from the tip of the default branch.
pub(crate) async fn blocking_jobs(
    app: &App,
    mirror: &Mirror,
    repo: &Listed,
    installation: &Installation,
    default_branch: &BranchName,
) -> Result<Vec<Job>> {
    let (tip, ci) = (head(repo, default_branch).await?, &repo.policy().ci);
    let context = airlock_exposure::Context {
        bot_login: Some(format!("{}[bot]", app.info().await?.slug)),
        default_token_writes: ci.default_token == DefaultToken::Write,
        ..airlock_exposure::Context::new(default_branch.clone())
    };
    let (base, checks) =
        tokio::try_join!(files(mirror, repo, &tip), checks(repo, installation, &tip))?;
    let report = analyze(Snapshot { base, default_branch: None }, context).await?;
    let answers = reviewers(repo, report.environments()).await?;
    let report = report.with_reviewers(&answers).with_checks(&checks);
    Ok(report.with_acceptances(&ci.accepted).blocking().cloned().collect())
}

impl Exposure {
    fn add(&mut self, report: &Report) {
        self.comment_is_risky |= report.comment_is_risky();
        for job in report.blocking() {
            let same = |known: &Job| {
                (&known.file, &known.job, &known.holds) == (&job.file, &job.job, &job.holds)
            };
            if !self.blocking.iter().any(same) {
                self.blocking.push(job.clone());
            }
        }
    }
}

async fn head(repo: &Listed, branch: &BranchName) -> Result<CommitId> {
    let message = "The branch that the pull request would target no longer exists.";
    repo.github.branch_head(branch).await?.ok_or_else(|| Error::refused("target-deleted", message))
}

async fn analyze(snapshot: Snapshot, context: airlock_exposure::Context) -> Result<Report> {
    let analysis =
        tokio::task::spawn_blocking(move || airlock_exposure::analyze(&snapshot, &context));
    let failed =
        |error| Fault::passing("check-failed", format!("The workflows were not read: {error}."));
    Ok(analysis.await.map_err(failed)?)
}

async fn files(mirror: &Mirror, repo: &Listed, commit: &CommitId) -> Result<Files> {
    mirror.ensure(&repo.github, commit).await?;
    let mut entries =
        mirror.entries(&repo.github, commit, |it| wants(&it.path) != Want::No).await?;
    let mut files: Files = entries.iter().map(|entry| (entry.path.clone(), Vec::new())).collect();

    entries.retain(is_readable_workflow);
    entries.truncate(MAX_WORKFLOWS);
    let read = |entry: Entry| async move {
        let content = mirror.read(&repo.github, &entry, MAX_FILE_BYTES as u64).await?;
        Ok::<_, Error>((entry.path, content))
    };
    let reads = stream::iter(entries).map(read).buffer_unordered(READS_AT_ONCE);
    files.extend(reads.try_collect::<Vec<_>>().await?);
    Ok(files)
}

fn is_readable_workflow(entry: &Entry) -> bool {
    wants(&entry.path) == Want::Content
        && matches!(entry.kind, EntryKind::File | EntryKind::Executable)
        && entry.size <= MAX_FILE_BYTES as u64
}

/// The names that give outside builders away, as far as the App may read them.
async fn checks(
    repo: &Listed,
    installation: &Installation,
    commit: &CommitId,
) -> Result<Vec<String>> {
    let may = |purpose| installation.allows(purpose);
    let (apps, contexts) = tokio::try_join!(
        async {
            if may(Purpose::ReadChecks) { repo.github.check_apps(commit).await } else { Ok(None) }
        },
        async {
            if may(Purpose::ReadStatuses) {
                repo.github.status_contexts(commit).await
            } else {
                Ok(None)
            }
        },
    )?;
    Ok(apps.into_iter().chain(contexts).flatten().collect())
}

async fn reviewers(
    repo: &Listed,
    environments: BTreeSet<String>,
) -> Result<BTreeMap<String, Reviewers>> {
    let ask = |name: String| async move {
        let answer = match repo.github.environment_reviewers(&name).await? {
            None => Reviewers::Unknown,
            Some(0) => Reviewers::NotRequired,
            Some(_) => Reviewers::Required,
        };
        Ok((name, answer))
    };
    stream::iter(environments).map(ask).buffer_unordered(READS_AT_ONCE).try_collect().await
}
