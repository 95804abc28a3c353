use airlock_domain::{Person, UserId};
use serde::Deserialize;

use crate::error::optional;
use crate::http::{Request, segment};
use crate::{Purpose, Repo, Result};

/// A user, organisation or bot. Where a type has `Option<Account>`, `None` is a deleted account.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Account {
    pub id: UserId,
    pub login: String,
    /// `User`, `Bot`, `Organization` or something newer.
    #[serde(rename = "type")]
    pub kind: String,
}

impl Account {
    pub fn is_bot(&self) -> bool {
        self.kind == "Bot"
    }

    pub fn person(&self) -> Person {
        Person { id: self.id, login: self.login.clone() }
    }
}

/// What somebody may do in a repository. Maintain counts as `Write` and triage as `Read`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Admin,
    Write,
    Read,
    #[serde(other)]
    None,
}

impl Permission {
    pub fn can_write(self) -> bool {
        matches!(self, Self::Admin | Self::Write)
    }
}

impl Repo {
    /// The account that the App acts as. It is the same everywhere, but asking takes a token.
    pub async fn bot(&self) -> Result<Account> {
        let login = format!("{}[bot]", self.app.info().await?.slug);
        self.send(Purpose::Read, &Request::get(format!("users/{}", segment(&login)))).await?.json()
    }

    /// `None` if nobody has this login.
    pub async fn account(&self, login: &str) -> Result<Option<Account>> {
        let request = Request::get(format!("users/{}", segment(login)));
        optional(self.send(Purpose::Read, &request).await)?.map(|reply| reply.json()).transpose()
    }

    /// GitHub asks by login, which may have changed since we learnt it, or passed to somebody else.
    pub async fn permission(&self, person: &Person) -> Result<Permission> {
        if let Some(permission) = self.permission_of(person).await? {
            return Ok(permission);
        }
        let request = Request::get(format!("user/{}", person.id));
        let Some(reply) = optional(self.send(Purpose::Read, &request).await)? else {
            return Ok(Permission::None);
        };
        let now = reply.json::<Account>()?.person();
        let renamed =
            if now.login == person.login { None } else { self.permission_of(&now).await? };
        Ok(renamed.unwrap_or(Permission::None))
    }

    /// `None` unless that login has the person's id.
    async fn permission_of(&self, person: &Person) -> Result<Option<Permission>> {
        #[derive(Deserialize)]
        struct Answer {
            permission: Permission,
            user: Option<Account>,
        }

        let path = format!("collaborators/{}/permission", segment(&person.login));
        Ok(optional(self.read::<Answer>(path).await)?
            .filter(|answer| answer.user.as_ref().is_some_and(|user| user.id == person.id))
            .map(|answer| answer.permission))
    }
}
