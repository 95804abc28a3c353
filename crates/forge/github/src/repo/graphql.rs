//! What only GraphQL tells: who edited a text, and which review threads are resolved.

use std::collections::BTreeSet;

use airlock_domain::{UserId, text};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::http::{MAX_PAGES, Request};
use crate::{Error, Purpose, Repo, Result};

/// GitHub's limit on the ids of one query.
const IDS_AT_ONCE: usize = 100;

const EDITS: &str = "query($ids: [ID!]!) { nodes(ids: $ids) {
    ... on Comment {
        lastEditedAt
        editor { ...id }
        userContentEdits(first: 100) { pageInfo { hasNextPage } nodes { editor { ...id } } }
    }
    ... on Issue { timelineItems(itemTypes: [RENAMED_TITLE_EVENT], first: 100) {
        pageInfo { hasNextPage } nodes { ... on RenamedTitleEvent { editor: actor { ...id } } } } }
    ... on PullRequest { timelineItems(itemTypes: [RENAMED_TITLE_EVENT], first: 100) {
        pageInfo { hasNextPage } nodes { ... on RenamedTitleEvent { editor: actor { ...id } } } } }
} }
fragment id on Actor { ... on User { databaseId } }";

const REVIEW_THREADS: &str = "query($ids: [ID!]!, $after: String) { nodes(ids: $ids) {
    ... on PullRequest { reviewThreads(first: 100, after: $after) {
        pageInfo { hasNextPage endCursor }
        nodes { isResolved comments(first: 1) { nodes { id } } }
    } }
} }";

/// Everyone who has changed a text. `None` is a bot, a deleted account, or someone GitHub does not name.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Editors(Vec<Option<UserId>>);

impl Editors {
    /// Whether the text is `author`'s alone. Their own later edit does not make it so again: ticking
    /// a box is an edit.
    pub fn are_only(&self, author: UserId) -> bool {
        self.0.iter().all(|editor| *editor == Some(author))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(from = "WireEdits")]
pub struct Edits {
    pub body: Editors,
    /// Only an issue or a pull request has a title.
    pub title: Editors,
}

impl Repo {
    /// The edits of each issue, pull request, comment or review. `None` if GitHub does not show it.
    pub async fn edits(&self, node_ids: &[&str]) -> Result<Vec<Option<Edits>>> {
        let mut all = Vec::new();
        for ids in node_ids.chunks(IDS_AT_ONCE) {
            let mut found = self.nodes(EDITS, json!({"ids": ids})).await?;
            found.resize(ids.len(), None);
            all.append(&mut found);
        }
        Ok(all)
    }

    /// The node id of the first comment in each resolved review thread of a pull request.
    pub async fn resolved_threads(&self, pull_node_id: &str) -> Result<BTreeSet<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Pull {
            review_threads: Page<Thread>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Thread {
            is_resolved: bool,
            comments: Page<Node>,
        }
        #[derive(Deserialize)]
        struct Node {
            id: String,
        }

        let (mut resolved, mut after) = (BTreeSet::new(), None);
        for _ in 0..MAX_PAGES {
            let variables = json!({"ids": [pull_node_id], "after": after});
            let pull = self.nodes::<Pull>(REVIEW_THREADS, variables).await?.pop().flatten();
            let Some(Pull { review_threads: Page { page_info, nodes } }) = pull else { break };
            let threads = nodes.into_iter().flatten().filter(|thread| thread.is_resolved);
            resolved.extend(threads.flat_map(|it| it.comments.nodes).flatten().map(|it| it.id));
            after = page_info.end_cursor.filter(|_| page_info.has_next_page);
            if after.is_none() {
                break;
            }
        }
        Ok(resolved)
    }

    /// GraphQL answers 200 whatever happened. Only a node that is not there is no failure.
    async fn nodes<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: Value,
    ) -> Result<Vec<Option<T>>> {
        #[derive(Deserialize)]
        struct Answer<T> {
            data: Option<Page<T>>,
            #[serde(default)]
            errors: Vec<Failure>,
        }
        #[derive(Deserialize)]
        struct Failure {
            #[serde(rename = "type")]
            kind: Option<String>,
            message: String,
        }

        let request = Request::graphql(json!({"query": query, "variables": variables}));
        let Answer { data, errors } = self.send(Purpose::Read, &request).await?.json()?;
        match (errors.iter().find(|error| error.kind.as_deref() != Some("NOT_FOUND")), data) {
            (None, Some(data)) => Ok(data.nodes),
            (failure, _) => Err(Error::Unavailable {
                call: request.to_string(),
                cause: text::head(failure.map_or("no data", |it| &it.message), 300).to_owned(),
            }),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    #[serde(default)]
    page_info: PageInfo,
    nodes: Vec<Option<T>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireEdits {
    last_edited_at: Option<String>,
    editor: Option<Actor>,
    user_content_edits: Option<Page<Edit>>,
    timeline_items: Option<Page<Edit>>,
}

#[derive(Deserialize)]
struct Edit {
    editor: Option<Actor>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Actor {
    database_id: Option<UserId>,
}

impl From<WireEdits> for Edits {
    fn from(wire: WireEdits) -> Self {
        let all = |page: Page<Edit>| {
            let unlisted = page.page_info.has_next_page.then_some(None);
            let listed = page.nodes.into_iter().map(|edit| edit?.editor?.database_id);
            listed.chain(unlisted)
        };
        let last = wire.last_edited_at.map(|_| wire.editor.and_then(|editor| editor.database_id));
        Self {
            body: Editors(wire.user_content_edits.into_iter().flat_map(all).chain(last).collect()),
            title: Editors(wire.timeline_items.into_iter().flat_map(all).collect()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_alice_s(last: Value, history: &[Value], has_more: bool) -> bool {
        let nodes: Vec<_> = history.iter().map(|editor| json!({"editor": editor})).collect();
        let node = json!({
            "lastEditedAt": "2026-01-01T00:00:00Z", "editor": last,
            "userContentEdits": {"pageInfo": {"hasNextPage": has_more}, "nodes": nodes},
        });
        serde_json::from_value::<Edits>(node).unwrap().body.are_only(UserId::github(1))
    }

    #[test]
    fn a_text_is_its_author_s_only_if_every_edit_is() {
        let (alice, bob, bot) = (|| json!({"databaseId": 1}), json!({"databaseId": 2}), json!({}));
        assert!(is_alice_s(alice(), &[alice(), alice()], false));
        assert!(!is_alice_s(alice(), &[alice(), bob], false));
        assert!(!is_alice_s(alice(), &[alice()], true));
        assert!(!is_alice_s(bot, &[], false));
        assert!(!is_alice_s(Value::Null, &[], false));
    }
}
