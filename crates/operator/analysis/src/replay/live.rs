//! Asks the model what agent-loop would ask it.

use std::cell::Cell;

use airlock_agent_loop::{assess, model_client};
use airlock_command::humanize::{count, thousands};
use airlock_command::output::Output;
use airlock_config::{Config, Model, Role, Secret};
use airlock_domain::{Provider, Usage, causes};
use airlock_llm::Client;
use futures::{StreamExt as _, stream};
use indicatif::{ProgressBar, ProgressStyle};

use super::answers::Answers;
use super::funnel::Question;

/// Adds what the model answers to `answers`. A model that fails leaves the rest unanswered; the
/// only error is an answer that cannot be saved.
pub(super) async fn ask(
    questions: &[Question<'_>],
    model: &Model,
    config: &Config,
    answers: &mut Answers,
    output: &Output,
) -> anyhow::Result<()> {
    let client = match client(model, config) {
        Ok(client) => client,
        Err(error) => {
            output.warning(format!("cannot ask the model: {}", causes(error.as_ref())));
            return Ok(());
        }
    };
    output.note(format!(
        "The text of {} will now leave this machine for {} at {}.{}",
        count(questions.len(), "event"),
        model.name,
        model.base_url().origin().ascii_serialization(),
        if answers.are_recorded() { "" } else { " Without --record, the answers are not kept." },
    ));
    let style = ProgressStyle::with_template("Assessing {bar:40} {pos}/{len}, {eta} left")?;
    let progress = ProgressBar::new(questions.len() as u64).with_style(style);
    progress.tick();

    // After a failure no call starts, but those under way are paid for, and so are awaited.
    let (failed, mut usage) = (Cell::new(false), Usage::default());
    let mut replies = stream::iter(questions.iter().take_while(|_| !failed.get()))
        .map(async |Question { id, event, policy }| {
            let rules = policy.rules.iter().map(|rule| (&*rule.id, &*rule.instruction));
            (*id, assess(&client, event.text(), &Vec::from_iter(rules)).await)
        })
        .buffer_unordered(config.agent.concurrency.get());
    while let Some((id, reply)) = replies.next().await {
        usage = usage + reply.as_ref().map_or_else(|error| error.usage, |reply| reply.usage);
        match reply {
            Ok(reply) => answers.add(id, &reply.answer)?,
            Err(_) if failed.replace(true) => {}
            Err(error) => progress.suspend(|| output.warning(format!("stopped asking: {error}"))),
        }
        progress.inc(1);
    }
    progress.finish_and_clear();
    let cost = model
        .pricing()
        .prices()
        .map(|prices| format!(", {}", prices.cost(usage)))
        .unwrap_or_default();
    output.note(format!("The model used {} tokens{cost}.", thousands(usage.weighted())));
    Ok(())
}

/// With agent-loop's key, or else the one in the provider's usual variable.
fn client(model: &Model, config: &Config) -> anyhow::Result<Client> {
    let variable = match model.provider {
        Provider::Anthropic => "ANTHROPIC_API_KEY",
        Provider::OpenAiChat | Provider::OpenAiResponses => "OPENAI_API_KEY",
    };
    let secrets = config.secrets(Role::AgentLoop);
    let has_file = secrets.read_optional(Secret::ModelKey)?.is_some();
    let key = std::env::var(variable).ok().filter(|key| !has_file && !key.trim().is_empty());
    let Some(key) = key else {
        let file = secrets.path(Secret::ModelKey);
        let remedy = format!("there is no key: set {variable}, or put it in {}", file.display());
        anyhow::ensure!(has_file || model.url.is_some(), remedy);
        return Ok(model_client(config)?);
    };
    // A model with an address of its own can be set up before it has a key.
    let addressed = Model { url: Some(model.base_url()), ..model.clone() };
    let client = model_client(&Config { model: Some(addressed), ..config.clone() })?;
    Ok(client.with_key(key.trim().into())?)
}
