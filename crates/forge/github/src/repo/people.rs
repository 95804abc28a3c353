use airlock_domain::Person;
use airlock_forge::{
    Account, Author, People, Permission, Purpose, RepoClient as _, Result, optional,
};
use async_trait::async_trait;
use serde::Deserialize;

use super::GitHubRepo;
use crate::http::{Request, segment};
use crate::wire;

#[async_trait]
impl People for GitHubRepo {
    /// It is the same in every repository, but the lookup takes a repository's token.
    async fn bot(&self) -> Result<Account> {
        let login = format!("{}[bot]", self.app.info().await?.slug);
        self.account_at(format!("users/{}", segment(&login))).await
    }

    /// GitHub's route takes a login, so a renamed person is looked up by id first.
    async fn permission(&self, person: &Person) -> Result<Permission> {
        if person.id.forge() != self.id.forge() {
            return Ok(Permission::None);
        }
        if let Some(permission) = self.permission_of(person).await? {
            return Ok(permission);
        }
        let now = optional(self.account_at(format!("user/{}", person.id.number())).await)?;
        let Some(renamed) = now.filter(|now| now.login != person.login) else {
            return Ok(Permission::None);
        };
        Ok(self.permission_of(&renamed.person()).await?.unwrap_or(Permission::None))
    }

    fn author(&self, account: &Account) -> Author {
        let (id, login) = (account.id.number(), &account.login);
        Author { name: login.clone(), email: format!("{id}+{login}@users.noreply.{}", self.host()) }
    }
}

impl GitHubRepo {
    pub(crate) async fn account_at(&self, path: String) -> Result<Account> {
        self.send(Purpose::Read, &Request::get(path)).await?.json::<wire::Account>().map(Into::into)
    }

    /// `None` unless that login has the person's id.
    async fn permission_of(&self, person: &Person) -> Result<Option<Permission>> {
        #[derive(Deserialize)]
        struct Answer {
            permission: wire::Permission,
            user: Option<wire::Account>,
        }

        let path = format!("collaborators/{}/permission", segment(&person.login));
        Ok(optional(self.read::<Answer>(path).await)?
            .filter(|answer| answer.user.as_ref().is_some_and(|user| user.id == person.id))
            .map(|answer| answer.permission.into()))
    }
}
