use airlock_config::Role;
use airlock_domain::RepoId;
use airlock_proto::v1::MarkCandidateRequest;
use airlock_runtime::clients::within;
use airlock_store::column::from_count;
use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_json::json;
use sqlx::FromRow;
use airlock_command::context::Context;
use airlock_command::deployment::{Deployment, Operator, SHORT_TIMEOUT, answer};
use airlock_command::exit::{Outcome, Status};
use airlock_command::output::{Output, bad, bold, dim, good, plain};
use airlock_command::precision::{self, Mark};
use airlock_command::repos;
use airlock_command::humanize::ago;

const LISTED: u32 = 50;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// Only this [[repos]] entry's
    #[arg(long, global = true, value_name = "OWNER/NAME")]
    repo: Option<String>,
    #[command(flatten)]
    operator: Operator,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the latest events that matched a rule (the default)
    List {
        /// Only those that have no mark yet
        #[arg(long)]
        unmarked: bool,
        /// How many
        #[arg(long, value_name = "N", default_value_t = LISTED)]
        limit: u32,
    },
    /// Say whether the rule was right to match
    Mark {
        /// The candidate's number in the list
        id: i64,
        mark: Mark,
    },
    /// Show how often each rule was right
    Precision,
}

#[derive(FromRow, Serialize)]
struct Candidate {
    id: i64,
    repository_id: i64,
    thread: i64,
    rule: String,
    evidence: String,
    #[serde(rename = "task")]
    task_id: Option<String>,
    created_at: DateTime<Utc>,
    marked_right: Option<bool>,
}

pub async fn run(arguments: Arguments, context: &Context) -> Outcome {
    let (deployment, output) = (Deployment::of(context)?, &context.output);
    let repo = arguments.repo.map(|name| repos::find(&deployment.config, &name)).transpose()?;
    let repo = repo.map(|repo| repo.id);
    match arguments.action.unwrap_or(Action::List { unmarked: false, limit: LISTED }) {
        Action::List { unmarked, limit } => list(&deployment, repo, unmarked, limit, output).await,
        Action::Precision => precision(&deployment, repo, output).await,
        Action::Mark { id, mark } => {
            let (by, right) = (arguments.operator.name(), mark == Mark::Right);
            let request = within(SHORT_TIMEOUT, MarkCandidateRequest { by, candidate_id: id, right });
            answer(Role::Gate, deployment.gate().await?.mark_candidate(request).await)?;
            output.result(&json!({ "id": id, "mark": mark }), |page| {
                page.text(format!("Marked {id} as {}.", if right { "right" } else { "wrong" }));
            })?;
            Ok(Status::Fine)
        }
    }
}

async fn list(
    deployment: &Deployment,
    repo: Option<RepoId>,
    unmarked: bool,
    limit: u32,
    output: &Output,
) -> Outcome {
    let query = "select * from candidates
                 where ($1::text is null or repository_id = $1) and (not $2 or marked_right is null)
                 order by id desc limit $3";
    let query = sqlx::query_as(query).bind(repo).bind(unmarked).bind(i64::from(limit));
    let candidates: Vec<Candidate> = query.fetch_all(deployment.database().await?).await?;
    output.result(&json!({ "candidates": candidates }), |page| {
        if candidates.is_empty() {
            return page.text("There are no candidates to list.");
        }
        page.table(
            ["ID", "RULE", "WHERE", "WHEN", "TASK", "MARK", "QUOTE"],
            candidates.iter().map(|candidate| {
                let repo = repos::name(&deployment.config, RepoId::github(candidate.repository_id));
                let mark = |right| if right { good("right") } else { bad("wrong") };
                [
                    bold(candidate.id),
                    plain(&candidate.rule),
                    plain(format!("{repo}#{}", candidate.thread)),
                    dim(ago(candidate.created_at)),
                    candidate.task_id.as_ref().map_or(dim("observed"), plain),
                    candidate.marked_right.map_or(dim("-"), mark),
                    plain(&candidate.evidence),
                ]
            }),
        );
        page.line([dim("Mark one with `airlock candidates mark ID right|wrong`.")]);
    })?;
    Ok(Status::Fine)
}

async fn precision(deployment: &Deployment, repo: Option<RepoId>, output: &Output) -> Outcome {
    let query = "select rule, marked_right, count(*) from candidates
                 where $1::text is null or repository_id = $1 group by rule, marked_right";
    let counts: Vec<(String, Option<bool>, i64)> =
        sqlx::query_as(query).bind(repo).fetch_all(deployment.database().await?).await?;
    let rules = precision::by_rule(
        counts.into_iter().map(|(rule, right, n)| (rule, right.map(Mark::right_if), from_count(n))),
    );
    output.result(&json!({ "rules": rules }), |page| match rules.is_empty() {
        true => page.text("No event has matched a rule yet."),
        false => precision::write(page, &rules),
    })?;
    Ok(Status::Fine)
}
