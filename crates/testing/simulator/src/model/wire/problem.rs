//! Errors in each provider's form.

use serde_json::{Value, json};

use crate::model::Format;

pub(in crate::model) struct Problem {
    pub(in crate::model) status: u16,
    pub(in crate::model) message: String,
    code: Option<&'static str>,
}

impl Problem {
    pub(super) fn new(status: u16, code: Option<&'static str>, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub(in crate::model) fn invalid(message: String) -> Self {
        Self::new(400, None, message)
    }

    pub(in crate::model) fn with_status(status: u16) -> Self {
        Self::new(status, None, "The simulated provider failed.")
    }

    pub(in crate::model) fn policy_block(format: Format) -> Self {
        match format {
            Format::Anthropic => Self::new(400, None, "Output blocked by content filtering policy"),
            Format::Chat => Self::new(400, Some("content_filter"), "The prompt was filtered."),
            Format::Responses => Self::new(403, Some("misalignment_policy_violation"), "Blocked."),
        }
    }

    pub(in crate::model) fn overflow(format: Format) -> Self {
        match format {
            Format::Anthropic => {
                Self::new(400, None, "prompt is too long: 200001 tokens > 200000 maximum")
            }
            _ => Self::new(400, Some("context_length_exceeded"), "The input does not fit."),
        }
    }

    pub(in crate::model) fn quota(format: Format) -> Self {
        let code = match format {
            Format::Anthropic => "enforced_spend_limit_reached",
            _ => "insufficient_quota",
        };
        Self::new(429, Some(code), "The account has spent all that it may.")
    }

    pub(in crate::model) fn body(&self, format: Format) -> Value {
        let kind = match (format, self.status) {
            (_, 429) => "rate_limit_error",
            (Format::Anthropic, 401) => "authentication_error",
            (Format::Anthropic, 402) => "billing_error",
            (Format::Anthropic, 403) => "permission_error",
            (Format::Anthropic, 404) => "not_found_error",
            (Format::Anthropic, 413) => "request_too_large",
            (Format::Anthropic, 529) => "overloaded_error",
            (Format::Anthropic, 500..) => "api_error",
            (_, 500..) => "server_error",
            _ => "invalid_request_error",
        };
        if format != Format::Anthropic {
            return json!({"error": {"message": self.message, "type": kind, "param": null, "code": self.code}});
        }
        let mut error = json!({"type": kind, "message": self.message});
        if let Some(code) = self.code {
            error["details"] = json!({"error_code": code});
        }
        json!({"type": "error", "error": error, "request_id": "req_simulated"})
    }
}
