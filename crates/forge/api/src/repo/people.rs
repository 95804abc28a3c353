use airlock_domain::{Person, UserId};
use async_trait::async_trait;

use crate::Result;

#[async_trait]
pub trait People: Send + Sync {
    /// The account that Airlock acts as. [`crate::Forges::bot`] caches it.
    async fn bot(&self) -> Result<Account>;

    /// The id decides: the login may have changed, or passed to somebody else.
    async fn permission(&self, person: &Person) -> Result<Permission>;

    /// The name and address by which the forge credits a commit to `account`.
    fn author(&self, account: &Account) -> Author;
}

/// Where a record has `Option<Account>`, `None` is a deleted account.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Account {
    pub id: UserId,
    pub login: String,
    pub kind: AccountKind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AccountKind {
    Person,
    Bot,
    /// The placeholder that a forge shows for every deleted account.
    Ghost,
    /// Such as an organisation.
    Other,
}

impl Account {
    pub fn is_person(&self) -> bool {
        self.kind == AccountKind::Person
    }

    pub fn is_bot(&self) -> bool {
        self.kind == AccountKind::Bot
    }

    pub fn person(&self) -> Person {
        Person { id: self.id, login: self.login.clone() }
    }
}

/// What somebody may do in a repository.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Permission {
    /// Or more.
    Write,
    Read,
    None,
}

impl Permission {
    pub fn can_write(self) -> bool {
        self == Self::Write
    }
}

/// Of a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Author {
    pub name: String,
    pub email: String,
}
