//! The model for a try: a real one, or a script.

use std::fmt;
use std::path::Path;

use airlock_config::{Config, Model, Role, Secret, WORKSPACE_HEADER, text_file};
use airlock_domain::Provider;
use airlock_local::settings::merge;
use airlock_simulator::model::Step;
use anyhow::{Context as _, Result, bail, ensure};
use secrecy::SecretString;
use toml::{Table, toml};

use super::Arguments;
use crate::{Endpoint, Plan};

const SAMPLE_SCRIPT: &str = include_str!("../../sample/script.json");
const MAX_SCRIPT_BYTES: u64 = 64 << 20;
const HOW_TO_NAME_ONE: &str =
    "set ANTHROPIC_API_KEY or OPENAI_API_KEY, or name a file with a [model] table in --config";

/// A provider that its usual environment variables are enough to select.
struct Hosted {
    key: &'static str,
    url: &'static str,
    provider: &'static str,
    model: &'static str,
}

const ANTHROPIC: Hosted = Hosted {
    key: "ANTHROPIC_API_KEY",
    url: "ANTHROPIC_BASE_URL",
    provider: "anthropic",
    model: "claude-sonnet-5-6",
};
const OPENAI: Hosted = Hosted {
    key: "OPENAI_API_KEY",
    url: "OPENAI_BASE_URL",
    provider: "openai-responses",
    model: "gpt-5.5",
};

pub(super) enum ModelChoice {
    Script {
        steps: Vec<Step>,
        origin: String,
    },
    Real {
        name: String,
        origin: &'static str,
        key: Option<SecretString>,
        model: Table,
        cost_note: String,
    },
}

impl ModelChoice {
    pub(super) fn choose(arguments: &Arguments, config: &Config) -> Result<Self> {
        if let Some(path) = &arguments.script {
            return Self::read_script(path);
        }
        let name_or = |default: &str| arguments.model.as_deref().unwrap_or(default).to_owned();
        if let Some(model) = &config.model {
            let hosted = if model.provider == Provider::Anthropic { ANTHROPIC } else { OPENAI };
            let stored = config.secrets(Role::AgentLoop).read_optional(Secret::ModelKey)?;
            let key = stored.or_else(|| variable(hosted.key).map(Into::into));
            ensure!(
                key.is_some() || model.url.is_some(),
                "[model] needs a key: set {}",
                hosted.key
            );
            let model = Model { name: name_or(&model.name), ..model.clone() };
            return Ok(Self::real(&model, "--config", key, Table::new(), config));
        }
        for Hosted { key: origin, url, provider, model: name } in [ANTHROPIC, OPENAI] {
            let Some(key) = variable(origin) else { continue };
            let name = name_or(name);
            let mut model = toml! {
                provider = provider
                name = name
            };
            model.extend(variable(url).map(|url| ("url".to_owned(), url.into())));
            let parsed = model.clone().try_into().with_context(|| format!("{url} is not a URL"))?;
            return Ok(Self::real(&parsed, origin, Some(key.into()), model, config));
        }
        if arguments.model.is_some() {
            bail!("--model needs a provider: {HOW_TO_NAME_ONE}");
        }
        if arguments.ask.is_some() {
            bail!("--ask needs a model or a --script: {HOW_TO_NAME_ONE}");
        }
        let origin = "a built-in script. For a real model, set ANTHROPIC_API_KEY or OPENAI_API_KEY";
        Ok(Self::Script { steps: serde_json::from_str(SAMPLE_SCRIPT)?, origin: origin.to_owned() })
    }

    /// `table` is what the configuration lacks of `model`.
    fn real(
        model: &Model,
        origin: &'static str,
        key: Option<SecretString>,
        mut table: Table,
        config: &Config,
    ) -> Self {
        let is_named = model.headers.keys().any(|it| it.eq_ignore_ascii_case(WORKSPACE_HEADER));
        if let Some(workspace) = variable("ANTHROPIC_WORKSPACE_ID")
            && model.provider == Provider::Anthropic
            && !is_named
        {
            let header = (WORKSPACE_HEADER.to_owned(), workspace.trim().into());
            table.insert("headers".to_owned(), Table::from_iter([header]).into());
        }
        let (pricing, limit) = (model.pricing(), config.policy.run.dollars.0);
        let cost_note = match pricing.prices() {
            Some(_) => format!("{pricing} The run stops at {limit}."),
            None => pricing.to_string(),
        };
        Self::Real { name: model.name.clone(), origin, key, model: table, cost_note }
    }

    fn read_script(path: &Path) -> Result<Self> {
        let steps =
            serde_json::from_str(&text_file::read(path, MAX_SCRIPT_BYTES)?).with_context(|| {
                format!("{} is not a JSON array of {{\"tool\", \"args\"}}", path.display())
            })?;
        Ok(Self::Script { steps, origin: format!("the script {}", path.display()) })
    }

    /// Returns what the scripted model is to play.
    pub(super) fn apply(self, plan: &mut Plan) -> Vec<Step> {
        match self {
            Self::Script { steps, .. } => {
                // Prices stay, so that limits in dollars can be tried.
                if let Some(toml::Value::Table(model)) = plan.settings.get_mut("model") {
                    model.retain(|key, _| key != "url");
                }
                steps
            }
            Self::Real { name, key, mut model, .. } => {
                model.insert("name".to_owned(), name.into());
                merge(&mut plan.settings, Table::from_iter([("model".to_owned(), model.into())]));
                plan.model = Endpoint::Real { key };
                Vec::new()
            }
        }
    }
}

impl fmt::Display for ModelChoice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Script { origin, .. } => write!(f, "none: playing {origin}"),
            Self::Real { name, origin, cost_note, .. } => {
                write!(f, "{name}, by {origin}. It sees the code that it reads. {cost_note}")
            }
        }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}
