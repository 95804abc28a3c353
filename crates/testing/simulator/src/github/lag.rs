//! Replication lag: what GitHub has just made takes a moment to reach all of its servers.
//!
//! The lag is counted in requests, so that it ends as soon as a client retries.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::http::{Incoming, Reply};
use super::{Caller, State, Surface};

/// How many requests are refused before each new thing is visible.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Lag {
    /// A token that is narrowed to some repositories gets 403 or 404 there.
    pub token: u32,
    /// No pull request can be opened from a branch that the App has just pushed.
    pub push: u32,
    /// A pull request of the App's takes no label and no reviewer.
    pub pull_request: u32,
}

impl Lag {
    pub const NONE: Self = Self { token: 0, push: 0, pull_request: 0 };
}

impl Default for Lag {
    fn default() -> Self {
        Self { token: 1, push: 1, pull_request: 1 }
    }
}

/// Each by its index in the state's list of its kind.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum New {
    Token(usize),
    Push(usize),
    Labels(usize),
    Reviewers(usize),
}

#[derive(Debug, Default)]
pub(crate) struct Replication {
    pub lag: Lag,
    /// How many more requests each thing is hidden from.
    hidden: HashMap<New, u32>,
}

impl Replication {
    fn hides(&mut self, thing: New) -> bool {
        let left = self.hidden.entry(thing).or_insert(match thing {
            New::Token(_) => self.lag.token,
            New::Push(_) => self.lag.push,
            New::Labels(_) | New::Reviewers(_) => self.lag.pull_request,
        });
        let hides = *left > 0;
        *left = left.saturating_sub(1);
        hides
    }
}

impl State {
    /// The refusal of a request that came too early, which is noted in [`State::too_early`].
    pub(crate) fn refuse_if_early(
        &mut self,
        surface: Surface,
        incoming: &Incoming,
    ) -> Option<Reply> {
        let Caller::Token(token) = self.caller(surface, incoming) else { return None };
        self.authenticate(Caller::Token(token)).ok()?;
        let refusal =
            self.new_token(surface, incoming, token).or_else(|| self.new_write(incoming, token))?;
        self.too_early.push(format!("{} {}", incoming.method, incoming.path));
        Some(refusal)
    }

    fn new_token(&mut self, surface: Surface, incoming: &Incoming, token: usize) -> Option<Reply> {
        let is_about_a_repository = surface == Surface::Git || incoming.path.starts_with("/repos");
        let is_hidden = is_about_a_repository
            && self.tokens[token].repositories.is_some()
            && self.replication.hides(New::Token(token));
        is_hidden.then(|| match (surface, self.too_early.len() % 2) {
            (Surface::Git, 0) => Reply::raw(404, "Repository not found."),
            (Surface::Git, _) => Reply::raw(403, "Write access to repository not granted."),
            (Surface::Rest, 0) => Reply::not_found(),
            (Surface::Rest, _) => Reply::error(403, "Resource not accessible by integration"),
        })
    }

    fn new_write(&mut self, incoming: &Incoming, token: usize) -> Option<Reply> {
        if incoming.method != "POST" {
            return None;
        }
        let reaches = |repo| self.grant(&self.tokens[token], repo).is_some();
        let own_pull = |number: &str| {
            self.issues.iter().position(|it| {
                let is_own = it.pull.is_some() && it.author == self.app.bot;
                is_own && it.number.to_string() == number && reaches(it.repo)
            })
        };
        let invalid = |message: String| {
            Reply::invalid(json!({"resource": "PullRequest", "code": "custom", "message": message}))
        };
        let unresolved = |issue: usize| {
            let id = self.issues[issue].pull.as_ref().map_or(0, |pull| pull.id);
            invalid(format!("Could not resolve to a node with the global id of 'PR_{id}'."))
        };
        let (thing, refusal) = match incoming.path.split('/').collect::<Vec<_>>()[..] {
            [.., "pulls"] => {
                let request: Value = incoming.json().ok()?;
                let (base, head) = (request["base"].as_str()?, request["head"].as_str()?);
                let name = format!("refs/heads/{head}");
                let push = self.ref_updates.iter().rposition(|it| {
                    it.name == name && it.actor == self.app.bot && reaches(it.repo)
                })?;
                let refusal = match self.too_early.len() % 2 {
                    0 => Reply::invalid_field("PullRequest", "head"),
                    _ => invalid(format!("No commits between {base} and {head}")),
                };
                (New::Push(push), refusal)
            }
            [.., number, "labels"] => {
                own_pull(number).map(|issue| (New::Labels(issue), unresolved(issue)))?
            }
            [.., number, "requested_reviewers"] => {
                own_pull(number).map(|issue| (New::Reviewers(issue), unresolved(issue)))?
            }
            _ => return None,
        };
        self.replication.hides(thing).then_some(refusal)
    }
}
