//! A workflow's `on`: which events start it.

use std::collections::BTreeMap;

use serde_json::Value as Json;

use super::{entries, items, scalar};
use crate::event::Event;
use crate::expr::Values;
use crate::pattern;
use crate::tristate::Tristate;

const DEFAULT_PULL_REQUEST_TYPES: &[&str] = &["opened", "synchronize", "reopened"];

/// The filters of each event.
pub(crate) struct On(BTreeMap<String, Json>);

impl On {
    pub(super) fn parse(on: &Json) -> Result<Self, String> {
        let events: BTreeMap<String, Json> = match on {
            Json::Object(_) => entries(on).map(|(name, filters)| (name, filters.clone())).collect(),
            _ => items(on)
                .iter()
                .map(|name| Some((name.as_str()?.to_lowercase(), Json::Null)))
                .collect::<Option<_>>()
                .ok_or("`on` must be an event's name, a list of names or a mapping")?,
        };
        for (name, filters) in &events {
            if !name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_') {
                return Err(format!("`{name}` is not an event's name"));
            }
            if name != "schedule" && !filters.is_null() && !filters.is_object() {
                return Err(format!("the filters of `{name}` must be a mapping"));
            }
        }
        if events.is_empty() { Err("`on` names no event".to_owned()) } else { Ok(Self(events)) }
    }

    /// Path filters are taken to match: the agent may change any file.
    pub(crate) fn fires(&self, event: &Event) -> bool {
        self.0.get(event.name).is_some_and(|filters| {
            takes_action(filters, event) && takes_branch(filters, event).is_possible()
        })
    }

    /// A ruleset starts a workflow on the usual steps of a pull request, whatever its filters say.
    pub(crate) fn fires_when_required(&self, event: &Event) -> bool {
        self.0.contains_key(event.name)
            && event.action.is_some_and(|action| DEFAULT_PULL_REQUEST_TYPES.contains(&action))
    }

    /// The workflows that this one follows through `workflow_run`, by name or pattern.
    pub(crate) fn upstreams(&self) -> Vec<String> {
        let Some(filters) = self.0.get("workflow_run") else { return Vec::new() };
        let names: Vec<_> = items(&filters["workflows"]).iter().filter_map(scalar).collect();
        if names.is_empty() { vec!["**".to_owned()] } else { names }
    }

    /// What each input of a reusable workflow is when its caller leaves it out.
    pub(crate) fn input_defaults(&self) -> BTreeMap<String, Values> {
        let inputs =
            self.0.get("workflow_call").into_iter().flat_map(|call| entries(&call["inputs"]));
        let default = |input: &Json| match (&input["default"], input["type"].as_str()) {
            (Json::Null, Some("boolean")) => Tristate::No.into(),
            (Json::Null, Some("number")) => Values::literal(&0.into()),
            (Json::Null, _) => Values::text(""),
            (given, _) => Values::literal(given),
        };
        inputs.map(|(name, input)| (name, default(input))).collect()
    }
}

fn takes_action(filters: &Json, event: &Event) -> bool {
    let Some(action) = event.action else { return true };
    match items(&filters["types"]) {
        [] => {
            !event.name.starts_with("pull_request") || DEFAULT_PULL_REQUEST_TYPES.contains(&action)
        }
        types => {
            types.iter().any(|one| one.as_str().is_none_or(|one| one.eq_ignore_ascii_case(action)))
        }
    }
}

fn takes_branch(filters: &Json, event: &Event) -> Tristate {
    // YAML has already turned a bare `1.10` into 1.1, so only strings can be trusted.
    let selects = |key: &str| {
        let list = filters.get(key)?;
        let patterns: Vec<_> =
            items(list).iter().map(|one| one.as_str().map(str::to_owned)).collect();
        Some(pattern::selects(&patterns, &event.filtered_branch))
    };
    let has_tags = ["tags", "tags-ignore"].iter().any(|key| !items(&filters[key]).is_empty());
    match (selects("branches"), selects("branches-ignore")) {
        (Some(wanted), None) => wanted,
        (None, Some(ignored)) => !ignored,
        (Some(_), Some(_)) => Tristate::Maybe,
        (None, None) => (event.name != "push" || !has_tags).into(),
    }
}
