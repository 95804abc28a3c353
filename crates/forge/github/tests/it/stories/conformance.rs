//! The suite that every forge must pass, on the simulated GitHub.

use std::path::PathBuf;
use std::sync::Arc;

use airlock_domain::{CommitId, Person, RepoId};
use airlock_forge::{Forge, Permission, WriteTokenSource};
use airlock_forge_conformance::{Fixture, conformance_tests};
use airlock_simulator::github::{Change, InlineComment, NewRepo, ReviewState, Role, Thread, User};
use async_trait::async_trait;

use super::world::World;

conformance_tests!(World);

impl World {
    fn user(&self, person: &Person) -> User {
        self.github.user(&person.login)
    }

    fn thread(&self, number: u64) -> Thread {
        self.origin.thread(number).unwrap()
    }
}

#[async_trait(?Send)]
impl Fixture for World {
    async fn start() -> Self {
        Self::new().await
    }

    fn client(&self) -> (Arc<dyn Forge>, Arc<dyn WriteTokenSource>) {
        let (app, write_tokens) = self.connect(|_, _| {}).unwrap();
        (Arc::new(app), write_tokens)
    }

    fn repo_id(&self) -> RepoId {
        self.origin.id()
    }

    fn git_dir(&self) -> PathBuf {
        self.origin.path()
    }

    async fn add_repo(&self) -> RepoId {
        self.github.create_repo(NewRepo::new("acme", "other").file("a", "a")).unwrap().id()
    }

    async fn add_person(&self, login: &str, permission: Permission) -> Person {
        let role = match permission {
            Permission::Write => Role::Write,
            Permission::Read => Role::Read,
            Permission::None => Role::None,
        };
        let User { id, login, .. } = self.origin.add_user(login, role);
        Person { id, login }
    }

    async fn live_write_tokens(&self) -> usize {
        self.tokens().iter().filter(|token| token.can_write_contents() && !token.revoked).count()
    }

    async fn remove_protection(&self) {
        self.origin.set_rulesets([]);
    }

    async fn open_issue(&self, by: &Person, title: &str, body: &str) -> u64 {
        self.origin.open_issue(&self.user(by), title, body).number()
    }

    async fn edit_issue(&self, by: &Person, thread: u64, body: &str) {
        self.thread(thread).edit_body(&self.user(by), body);
    }

    async fn label(&self, by: &Person, thread: u64, label: &str) {
        self.thread(thread).label(&self.user(by), label);
    }

    async fn unlabel(&self, by: &Person, thread: u64, label: &str) {
        self.thread(thread).unlabel(&self.user(by), label);
    }

    async fn assign(&self, by: &Person, thread: u64, assignee: &Person) {
        self.thread(thread).assign(&self.user(by), &self.user(assignee));
    }

    async fn close(&self, by: &Person, thread: u64) {
        self.thread(thread).close(&self.user(by));
    }

    async fn comment(&self, by: &Person, thread: u64, body: &str) -> u64 {
        self.thread(thread).comment(&self.user(by), body).id.cast_unsigned()
    }

    async fn edit_comment(&self, by: &Person, thread: u64, id: u64, body: &str) {
        let thread = self.thread(thread);
        let comment = thread.comments().into_iter().find(|it| it.id.cast_unsigned() == id);
        thread.edit_comment(&self.user(by), &comment.unwrap(), body).unwrap();
    }

    async fn request_changes(&self, by: &Person, pull: u64, body: &str, inline: &str) {
        let (by, inline) = (self.user(by), [InlineComment::new("README.md", 1, inline)]);
        self.thread(pull).review(&by, ReviewState::ChangesRequested, body, &inline).unwrap();
    }

    async fn open_pull_from_fork(&self, by: &Person, branch: &str) -> u64 {
        let by = self.user(by);
        let fork = self.origin.fork(&by).unwrap();
        fork.push(&by, branch, "Edit", &[Change::write("x", "x")]).unwrap();
        self.origin.open_pull_request_from(&by, &fork, branch, "Hi", "").unwrap().number()
    }

    async fn push_file(&self, by: &Person, branch: &str, path: &str, text: &str) -> CommitId {
        self.origin.push(&self.user(by), branch, "Edit", &[Change::write(path, text)]).unwrap()
    }

    async fn set_branch(&self, by: &Person, branch: &str, revision: &str) {
        self.origin.set_branch(&self.user(by), branch, revision).unwrap();
    }

    async fn delete_branch(&self, by: &Person, branch: &str) {
        self.origin.delete_branch(&self.user(by), branch).unwrap();
    }

    async fn report_status(&self, by: &Person, commit: &CommitId, context: &str, state: &str) {
        self.origin.add_status(&self.user(by), commit.as_str(), context, state).unwrap();
    }
}
