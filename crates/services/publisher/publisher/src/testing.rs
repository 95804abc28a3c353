//! A forge's records and a database, for unit tests.

use std::os::unix::fs::PermissionsExt;

use airlock_config::{Config, Role, Secret};
use airlock_domain::{CommitId, UserId};
use airlock_forge::{
    Account, AccountKind, Comment, Handle, Issue, IssueEvent, Pull, PullEnd, Review, ReviewComment,
    ReviewState, State, TimelineKind,
};
use airlock_local::{Durability, Postgres};
use chrono::{DateTime, Utc};
use sqlx::PgPool;

pub(crate) const ALICE: UserId = UserId::github(1);
pub(crate) const BOB: UserId = UserId::github(2);
pub(crate) const BOT: UserId = UserId::github(9);

pub(crate) fn time(seconds: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(1_800_000_000 + seconds, 0).unwrap()
}

pub(crate) fn account(id: UserId) -> Account {
    let (login, kind) = match id {
        ALICE => ("alice", AccountKind::Person),
        BOT => ("repo-bot[bot]", AccountKind::Bot),
        _ => ("bob", AccountKind::Person),
    };
    Account { id, login: login.into(), kind }
}

/// Issue 7, which everything else here is on.
pub(crate) fn issue(author: UserId, created: i64, updated: i64) -> Issue {
    Issue {
        number: 7,
        author: Some(account(author)),
        title: "Title".into(),
        body: "One\ntwo".into(),
        state: State::Open,
        is_pull_request: false,
        handle: Handle::default(),
        created_at: time(created),
        updated_at: time(updated),
        closed_at: None,
    }
}

pub(crate) fn commit() -> CommitId {
    "a".repeat(40).parse().unwrap()
}

/// An open pull request with the issue's number.
pub(crate) fn pull(head: PullEnd, base: PullEnd) -> Pull {
    Pull {
        handle: Handle::default(),
        number: 7,
        author: None,
        title: "Title".into(),
        body: String::new(),
        state: State::Open,
        draft: false,
        head,
        base,
        task: None,
        html_url: String::new(),
        created_at: time(0),
        updated_at: time(0),
        closed_at: None,
        merged_at: None,
    }
}

pub(crate) fn comment(id: u64, author: UserId, body: &str, at: i64) -> Comment {
    Comment {
        id,
        thread: 7,
        author: Some(account(author)),
        body: body.into(),
        handle: Handle::default(),
        created_at: time(at),
        updated_at: time(at),
    }
}

pub(crate) fn review(id: u64, author: UserId, state: ReviewState, at: i64) -> Review {
    Review {
        id,
        author: Some(account(author)),
        body: String::new(),
        state,
        commit: None,
        handle: Handle::default(),
        submitted_at: Some(time(at)),
    }
}

pub(crate) fn inline(id: u64, review: u64, author: UserId, at: i64) -> ReviewComment {
    ReviewComment {
        id,
        thread: 7,
        review: Some(review),
        in_reply_to: None,
        author: Some(account(author)),
        body: "Here".into(),
        path: "a.rs".into(),
        diff_hunk: "@@".into(),
        handle: Handle::default(),
        created_at: time(at),
        updated_at: time(at),
    }
}

pub(crate) fn event(id: u64, actor: UserId, kind: TimelineKind, at: i64) -> IssueEvent {
    IssueEvent { id, actor: Some(account(actor)), kind, created_at: time(at) }
}

/// A private Postgres with the schema, and publisher's connection to it.
pub(crate) async fn database() -> ((Postgres, tempfile::TempDir), PgPool) {
    let folder = tempfile::tempdir().unwrap();
    // Under root, Postgres runs as another user.
    std::fs::set_permissions(folder.path(), PermissionsExt::from_mode(0o755)).unwrap();
    let server = Postgres::start_with(folder.path(), Durability::Off).await.unwrap();
    let admin = server.admin_url("postgres");
    let address = admin.rsplit_once('@').unwrap().1.replace("/postgres", "/airlock");
    let text = format!("postgres.url = 'postgres://{address}'");
    let config = Config::parse(&text, &folder.path().join("airlock.toml")).unwrap();
    for role in Role::ALL {
        let file = config.secrets(role).path(Secret::PostgresPassword);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(&file, role.name()).unwrap();
        std::fs::set_permissions(file, PermissionsExt::from_mode(0o600)).unwrap();
    }
    airlock_store::provision(&config, &admin).await.unwrap();
    airlock_store::migrate(&config).await.unwrap();
    ((server, folder), airlock_store::connect(&config, Role::Publisher, 4).await.unwrap())
}
