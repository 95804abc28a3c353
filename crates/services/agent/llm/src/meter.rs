//! What one attempt cost, whether or not the provider says.

use airlock_domain::Usage;
use serde_json::Value;

/// Errs high for prose and is about right for code.
pub(crate) fn tokens_in(bytes: usize) -> u64 {
    (bytes as u64).div_ceil(3)
}

#[derive(Debug, Default)]
pub(crate) struct Meter {
    pub(crate) reported: Usage,
    output_bytes: usize,
}

impl Meter {
    /// Notes a piece of generated text.
    pub(crate) fn saw(&mut self, piece: &Value) {
        self.saw_bytes(piece.as_str().map_or(0, str::len));
    }

    pub(crate) fn saw_bytes(&mut self, bytes: usize) {
        self.output_bytes += bytes;
    }

    /// Takes OpenAI's counts, in which cached tokens are part of the prompt.
    pub(crate) fn report_totals(&mut self, usage: &Value, prompt_key: &str, output_key: &str) {
        let Some(prompt) = usage[prompt_key].as_u64() else { return };
        let details = &usage[format!("{prompt_key}_details")];
        let cached =
            details["cached_tokens"].as_u64().or(usage["prompt_cache_hit_tokens"].as_u64());
        let cache_read = cached.unwrap_or(0).min(prompt);
        let cache_write =
            details["cache_write_tokens"].as_u64().unwrap_or(0).min(prompt - cache_read);
        // Gemini bills thinking as output, but counts it only in the total.
        let beyond_prompt = usage["total_tokens"].as_u64().unwrap_or(0).saturating_sub(prompt);
        let output = usage[output_key].as_u64().unwrap_or(0).max(beyond_prompt);
        let input = prompt - cache_read - cache_write;
        self.reported = Usage { input, output, cache_read, cache_write };
    }

    pub(crate) fn has_output(&self) -> bool {
        self.output_bytes > 0 || self.reported.output > 0
    }

    /// The reported usage, with an estimate for each side that is missing.
    pub(crate) fn settle(&self, estimated_prompt: u64) -> Usage {
        let mut usage = self.reported;
        if usage.prompt() == 0 {
            usage.input = estimated_prompt;
        }
        if usage.output == 0 {
            usage.output = tokens_in(self.output_bytes).max(1);
        }
        usage
    }
}
