use airlock_command::context::Context;
use airlock_command::deployment::{Deployment, Operator, SHORT_TIMEOUT, answer};
use airlock_command::exit::{Outcome, Status};
use airlock_command::humanize::ago;
use airlock_command::output::{Page, dim, plain, warn};
use airlock_command::repos;
use airlock_config::{Config, Role};
use airlock_proto::v1::ReleaseBrakeRequest;
use airlock_runtime::clients::within;
use airlock_store::tables::brakes::{self, Brake};
use serde_json::json;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    operator: Operator,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the rules that have fallen back to observe, and why (the default)
    List,
    /// Let a rule start work again
    Release {
        /// The name or id of a [[repos]] entry
        repo: String,
        /// The rule's id
        rule: String,
    },
}

pub async fn run(Arguments { action, operator }: Arguments, context: &Context) -> Outcome {
    let (deployment, output) = (Deployment::of(context)?, &context.output);
    match action.unwrap_or(Action::List) {
        Action::List => {
            let brakes = brakes::all_engaged(deployment.database().await?).await?;
            output.result(&json!({ "brakes": brakes }), |page| match brakes.is_empty() {
                true => page.text("No brake is on."),
                false => write(page, &brakes, &deployment.config),
            })?;
        }
        Action::Release { repo, rule } => {
            let id = repos::find(&deployment.config, &repo)?.id;
            let repository_id = id.qualified();
            let request =
                ReleaseBrakeRequest { by: operator.name(), repository_id, rule: rule.clone() };
            answer(
                Role::Gate,
                deployment.gate().await?.release_brake(within(SHORT_TIMEOUT, request)).await,
            )?;
            output.result(&json!({ "repository_id": id, "released": rule }), |page| {
                page.text(format!(
                    "Released {rule}. Only pull requests from now on count against it."
                ));
            })?;
        }
    }
    Ok(Status::Fine)
}

pub(crate) fn write(page: &mut Page, brakes: &[Brake], config: &Config) {
    page.table(
        ["REPOSITORY", "RULE", "WHEN", "WHY"],
        brakes.iter().map(|Brake { repository_id, rule, cause, engaged_at }| {
            let repo = repos::name(config, *repository_id);
            [plain(repo), warn(rule), dim(ago(*engaged_at)), plain(cause)]
        }),
    );
    page.line([dim("Release one with `airlock brakes release REPOSITORY RULE`.")]);
}
