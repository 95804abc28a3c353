use std::path::PathBuf;
use std::time::Duration;

use airlock_policy::budget::Prices;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::sections::constant_url;

/// The `[model]` table. What is unset takes the client's default.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Model {
    pub provider: Provider,
    pub name: String,
    /// Unset: the provider's own service.
    pub url: Option<Url>,
    /// Authorities to trust besides the system's, as PEM.
    pub ca_file: Option<PathBuf>,
    /// An HTTP proxy. Unset: what `HTTPS_PROXY` and `NO_PROXY` say.
    pub proxy: Option<Url>,
    /// In tokens. A conversation is compacted before it fills this.
    #[serde(default = "context_window")]
    pub context_window: u64,
    pub max_output_tokens: Option<u32>,
    pub output_cap: Option<OutputCap>,
    pub effort: Option<String>,
    pub retries: Option<u32>,
    #[serde(with = "humantime_serde", default)]
    #[schemars(with = "Option<String>")]
    pub retry_delay: Option<Duration>,
    #[serde(with = "humantime_serde", default)]
    #[schemars(with = "Option<String>")]
    pub idle_timeout: Option<Duration>,
    /// Without prices, limits in dollars do nothing.
    pub prices: Option<Prices>,
}

fn context_window() -> u64 {
    200_000
}

impl Model {
    pub fn base_url(&self) -> Url {
        self.url.clone().unwrap_or_else(|| match self.provider {
            Provider::Anthropic => constant_url("https://api.anthropic.com"),
            Provider::OpenAiChat | Provider::OpenAiResponses => {
                constant_url("https://api.openai.com/v1")
            }
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
pub enum Provider {
    #[serde(rename = "anthropic")]
    Anthropic,
    #[serde(rename = "openai-chat")]
    OpenAiChat,
    #[serde(rename = "openai-responses")]
    OpenAiResponses,
}

/// What a Chat Completions server calls the limit on output.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OutputCap {
    MaxTokens,
    MaxCompletionTokens,
}
