//! Installing, suspending and removing the App.

use airlock_domain::InstallationId;
use serde_json::json;

use crate::github::accounts::Installation;
use crate::github::{Error, Permissions, Result, State, User};

impl State {
    pub(crate) fn install(&mut self, id: InstallationId, account: &User, permissions: Permissions) {
        let (account, created_at) = (account.clone(), self.now());
        self.installations.retain(|_, other| other.account.id != account.id);
        let installation = Installation { id, account, permissions, created_at, suspended: None };
        self.installations.insert(id, installation);
    }

    /// Changes an installation and tells the App, as `sender` or else as the account.
    pub(crate) fn change_installation(
        &mut self,
        id: InstallationId,
        action: &str,
        sender: Option<&User>,
        change: impl FnOnce(&mut Installation),
    ) -> Result<()> {
        let installation = self.installations.get_mut(&id);
        let installation = installation.ok_or(Error::Missing(format!("installation {id}")))?;
        change(installation);
        let installation = installation.clone();
        let payload =
            json!({"action": action, "installation": self.installation_json(&installation)});
        self.send("installation", sender.unwrap_or(&installation.account), payload);
        Ok(())
    }

    pub(crate) fn set_suspended(
        &mut self,
        id: InstallationId,
        by: Option<&User>,
        suspended: bool,
    ) -> Result<()> {
        let (action, now) = (if suspended { "suspend" } else { "unsuspend" }, self.now());
        self.change_installation(id, action, by, |installation| {
            let by = by.unwrap_or(&installation.account).clone();
            installation.suspended = suspended.then_some((by, now));
        })
    }
}
