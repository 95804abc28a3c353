//! Publisher's client: the only code that calls GitHub.
//!
//! [`App`] holds the private key and mints a narrow token for each [`Purpose`]. [`Repo`] has the
//! typed calls for one repository, addressed by id so that a rename changes nothing. [`Mirror`]
//! moves git objects. No token leaves this crate.
//!
//! A ref can be written only with a [`WriteAccess`], which exists inside
//! [`App::with_write_access`], and only by naming a task. Nothing here merges, approves or tags.

mod app;
mod auth;
mod error;
mod http;
mod installation;
mod mirror;
pub mod protection;
mod registration;
mod repo;
mod settings;

pub use app::{App, AppInfo, Delivery, Unthrottled, WriteThrottle};
pub use auth::{Purpose, Revocations, TokenEvent, TokenObserver, WriteAccess};
pub use error::{Error, Result, Violation};
pub use http::Quota;
pub use installation::{Installation, Level, PermissionProblem};
#[cfg(any(test, fuzzing))]
pub use mirror::fuzzing;
pub use mirror::{
    Assembly, Author, CommitSpec, Conflict, Entry, EntryKind, LargeFile, Merge, Mirror, NewCommit,
    Reapplied, SourcePack, Tag, has_conflict_marker,
};
pub use registration::{FoundRepo, Registered, Webhook, register};
pub use repo::{
    Account, ActionsSettings, Branch, CheckRun, Comment, CommitStatus, Editors, Edits, Etag, Issue,
    IssueEvent, Label, MAX_BODY_CHARS, NewPull, Permission, Polled, Pull, PullEnd, Reaction, Repo,
    ReportedStatus, Repository, Review, ReviewComment, ReviewState, State, StatusState, Subject,
    TimelineKind, WorkflowJob, WorkflowRun,
};
pub use settings::Settings;

/// Locks a mutex whose value stays whole even if a holder panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
