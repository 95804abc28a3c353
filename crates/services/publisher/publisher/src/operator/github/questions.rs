//! What GitHub's documentation leaves open, and what this repository shows of each.

use airlock_domain::CommitId;
use airlock_forge::Repository;
use airlock_forge::protection::{Bypass, Classic};
use airlock_github::App;
use airlock_proto::v1::probe_repository_response::{Job, JobState, Question};

use crate::context::ConfiguredRepo;
use crate::error::Result;

enum Answer {
    Seen(String),
    /// Why the probe cannot tell, or how a person can.
    Open(&'static str),
}

pub(super) async fn ask(
    app: &App,
    repo: &ConfiguredRepo,
    repository: &Repository,
    commit: &CommitId,
    jobs: Option<&[Job]>,
) -> Vec<Question> {
    let stale = "It takes a change to a workflow, which the App may not make. Change one on the \
                 default branch while a task runs, and see whether its push is refused.";
    let suspended = "It would cut the App off from every repository of the account.";
    let questions = [
        (
            "routes-by-id",
            "Do the routes under /repositories/{id} work?",
            routes(repo, commit).await,
        ),
        (
            "bypass-visible",
            "Does a token see whether it may bypass a ruleset?",
            bypass(repo, repository).await,
        ),
        (
            "rules-paging",
            "Does the list of a branch's rules link to its next page?",
            paging(app, repo, repository).await,
        ),
        (
            "free-plan",
            "What does a private repository on the Free plan say of its rules?",
            free_plan(repo, repository).await,
        ),
        (
            "starts-workflows",
            "Do the App's pull requests start workflows unapproved?",
            Ok(workflows(jobs)),
        ),
        (
            "stale-workflows",
            "Is a push refused if its base has older workflows?",
            Ok(Answer::Open(stale)),
        ),
        (
            "suspended",
            "How is a token refused to a suspended installation?",
            Ok(Answer::Open(suspended)),
        ),
    ];
    let to_wire = |(name, question, answer): (&str, &str, Result<Answer>)| {
        let (settled, answer) = match answer {
            Ok(Answer::Seen(text)) => (true, text),
            Ok(Answer::Open(text)) => (false, text.to_owned()),
            Err(error) => (false, error.fault().message().to_owned()),
        };
        Question { name: name.to_owned(), question: question.to_owned(), settled, answer }
    };
    questions.into_iter().map(to_wire).collect()
}

async fn routes(repo: &ConfiguredRepo, commit: &CommitId) -> Result<Answer> {
    let checks = repo.forge.check_apps(commit).await?.map_or("", |_| ", check suites");
    // Only check suites need a call here: the probe has already used the other routes.
    Ok(Answer::Seen(format!("Yes, for the installation, refs, pull requests{checks}.")))
}

async fn bypass(repo: &ConfiguredRepo, repository: &Repository) -> Result<Answer> {
    let rulesets = repo.forge.protection_facts(&repository.default_branch).await?.rulesets;
    if rulesets.is_empty() {
        return Ok(Answer::Open("No ruleset requires a review here. Add one, then probe again."));
    }
    let said = rulesets.iter().map(|ruleset| {
        let says = match ruleset.bypass {
            Bypass::Never => "says that the App may not",
            Bypass::Allowed => "says that the App may",
            Bypass::Unreadable => "does not say",
        };
        format!("Ruleset {} {says}. ", ruleset.id)
    });
    let rest = "To see the other cases, change the bypass list or use an organisation's ruleset.";
    Ok(Answer::Seen(said.collect::<String>() + rest))
}

async fn paging(app: &App, repo: &ConfiguredRepo, repository: &Repository) -> Result<Answer> {
    Ok(match app.rules_link_pages(repo.id(), &repository.default_branch).await? {
        Some(true) => Answer::Seen("Yes.".to_owned()),
        Some(false) => Answer::Seen("No. Airlock reads on until a page is short.".to_owned()),
        None => Answer::Open("The default branch has fewer than two rules."),
    })
}

async fn free_plan(repo: &ConfiguredRepo, repository: &Repository) -> Result<Answer> {
    Ok(match repo.forge.protection_facts(&repository.default_branch).await?.classic {
        Classic::NotInPlan => Answer::Seen("It refuses, and asks for an upgrade.".to_owned()),
        _ => Answer::Open("This repository did not answer as one is expected to."),
    })
}

fn workflows(jobs: Option<&[Job]>) -> Answer {
    let Some(jobs) = jobs else { return Answer::Open("The App may not read Actions.") };
    let any = |state| {
        jobs.iter().any(|job| job.event.starts_with("pull_request") && job.state() == state)
    };
    if any(JobState::Started) {
        Answer::Seen("Yes.".to_owned())
    } else if any(JobState::AwaitingApproval) {
        Answer::Seen("No: each one waited for approval.".to_owned())
    } else {
        Answer::Open(
            "None came while the probe watched. It needs a workflow on `pull_request` with no \
             filter on paths, since its commit changes no file.",
        )
    }
}
