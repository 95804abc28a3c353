use airlock_forge::{
    Comment, Edits, Handle, Issue, IssueEvent, Purpose, ReactionTarget, Result, Threads, optional,
};
use async_trait::async_trait;
use serde_json::json;

use super::{GitHubRepo, within_limit};
use crate::http::Request;
use crate::wire;

#[async_trait]
impl Threads for GitHubRepo {
    async fn issue(&self, number: u64) -> Result<Issue> {
        self.read::<wire::Issue>(format!("issues/{number}")).await.map(Into::into)
    }

    async fn issue_events(&self, number: u64) -> Result<Vec<IssueEvent>> {
        let events = self.list(Request::list(self.path(format!("issues/{number}/events")))).await?;
        Ok(events.into_iter().filter_map(wire::IssueEvent::known).collect())
    }

    async fn comment(&self, id: u64) -> Result<Comment> {
        self.read::<wire::Comment>(format!("issues/comments/{id}")).await.map(Into::into)
    }

    async fn comments(&self, thread: u64) -> Result<Vec<Comment>> {
        let request = Request::list(self.path(format!("issues/{thread}/comments")));
        self.list::<wire::Comment>(request).await.map(wire::convert)
    }

    async fn edits(&self, texts: &[&Handle]) -> Result<Vec<Option<Edits>>> {
        self.query_edits(texts).await
    }

    async fn create_comment(&self, thread: u64, body: &str) -> Result<Comment> {
        let request = Request::post(self.path(format!("issues/{thread}/comments")))
            .json(json!({"body": within_limit(body)?}));
        self.send(Purpose::Comment, &request).await?.json::<wire::Comment>().map(Into::into)
    }

    async fn update_comment(&self, id: u64, body: &str) -> Result<()> {
        let request = Request::patch(self.path(format!("issues/comments/{id}")))
            .json(json!({"body": within_limit(body)?}));
        // A proxy's page can have the status 200 too, so the answer must be a comment.
        self.send(Purpose::Comment, &request).await?.json::<wire::Comment>().map(drop)
    }

    async fn delete_comment(&self, id: u64) -> Result<()> {
        let request = Request::delete(self.path(format!("issues/comments/{id}")));
        optional(self.send(Purpose::Comment, &request).await).map(drop)
    }

    /// GitHub keeps one reaction of a kind from each account.
    async fn acknowledge(&self, target: ReactionTarget) -> Result<()> {
        let path = match target {
            ReactionTarget::Thread(number) => format!("issues/{number}/reactions"),
            ReactionTarget::Comment(id) => format!("issues/comments/{id}/reactions"),
            ReactionTarget::ReviewComment(id) => format!("pulls/comments/{id}/reactions"),
        };
        let request = Request::post(self.path(path)).json(json!({"content": "eyes"}));
        self.send(Purpose::Comment, &request).await.map(drop)
    }
}
