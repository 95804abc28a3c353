use airlock_domain::UserId;
use airlock_forge::{self as forge, AccountKind};
use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct Account {
    #[serde(deserialize_with = "super::user_id")]
    pub(crate) id: UserId,
    pub(crate) login: String,
    /// `User`, `Bot`, `Organization` or something newer.
    #[serde(rename = "type")]
    kind: String,
}

impl From<Account> for forge::Account {
    fn from(Account { id, login, kind }: Account) -> Self {
        let kind = match kind.as_str() {
            "Bot" => AccountKind::Bot,
            _ if login == "ghost" => AccountKind::Ghost,
            "User" if !login.ends_with("[bot]") => AccountKind::Person,
            _ => AccountKind::Other,
        };
        Self { id, login, kind }
    }
}

/// GitHub reports maintain as `write` and triage as `read`.
#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Permission {
    Admin,
    Write,
    Read,
    #[serde(other)]
    None,
}

impl From<Permission> for forge::Permission {
    fn from(wire: Permission) -> Self {
        match wire {
            Permission::Admin | Permission::Write => Self::Write,
            Permission::Read => Self::Read,
            Permission::None => Self::None,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn read(id: Value, login: &str, kind: &str) -> Option<forge::Account> {
        let account = json!({"id": id, "login": login, "type": kind});
        serde_json::from_value::<Account>(account).ok().map(Into::into)
    }

    #[test]
    fn only_a_living_user_is_a_person() {
        let kind = |login, kind| read(json!(1), login, kind).unwrap().kind;
        assert_eq!(kind("alice", "User"), AccountKind::Person);
        assert_eq!(kind("ci[bot]", "Bot"), AccountKind::Bot);
        assert_eq!(kind("ghost", "User"), AccountKind::Ghost);
        assert_eq!(
            [kind("ci[bot]", "User"), kind("acme", "Organization")],
            [AccountKind::Other; 2]
        );
    }

    #[test]
    fn github_cannot_name_an_account_of_another_forge() {
        assert_eq!(read(json!(1), "alice", "User").unwrap().id, UserId::github(1));
        assert_eq!(read(json!("other:1"), "alice", "User"), None);
    }
}
