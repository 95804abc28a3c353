//! Who is calling, and what their token can do in a repository.

use airlock_domain::RepoId;
use base64::prelude::{BASE64_STANDARD, Engine};

use super::http::{Incoming, Reply};
use super::{Caller, Permissions, State, Surface, Token, keys};

impl State {
    pub(crate) fn caller(&self, surface: Surface, incoming: &Incoming) -> Caller {
        let Some(authorization) = incoming.header("authorization") else {
            return Caller::Anonymous;
        };
        let (scheme, value) = authorization.split_once(' ').unwrap_or_default();
        let secret = match (surface, scheme.to_ascii_lowercase().as_str()) {
            (Surface::Rest, "bearer") if value.starts_with("ey") => return Caller::App,
            (Surface::Rest, "bearer" | "token") => Some(value.to_owned()),
            (Surface::Git, "basic") => git_password(value),
            _ => None,
        };
        let index = self.tokens.iter().position(|token| Some(&token.secret) == secret.as_ref());
        index.map_or(Caller::Unknown, Caller::Token)
    }

    pub(crate) fn authenticate_app(&self, incoming: &Incoming) -> Result<(), Reply> {
        let jwt = incoming.header("authorization").and_then(|value| value.split_once(' '));
        match (self.caller(Surface::Rest, incoming), jwt) {
            (Caller::App, Some((_, jwt))) => keys::verify_jwt(jwt, &self.app, self.now()),
            _ => Err(keys::UNDECODABLE),
        }
        .map_err(|message| Reply::error(401, message))
    }

    /// The caller's live token, or `None` for a caller who presented nothing.
    pub(crate) fn authenticate(&self, caller: Caller) -> Result<Option<&Token>, Reply> {
        let bad = || Reply::error(401, "Bad credentials");
        let token = match caller {
            Caller::Anonymous => return Ok(None),
            Caller::Token(index) => &self.tokens[index],
            Caller::App | Caller::Unknown => return Err(bad()),
        };
        let installation = self.installations.get(&token.installation).ok_or_else(bad)?;
        if token.revoked || token.expires_at <= self.now() {
            return Err(bad());
        }
        if installation.suspended.is_some() {
            return Err(suspended());
        }
        Ok(Some(token))
    }

    /// What the token may do in the repository, or `None` if it does not reach it.
    pub(crate) fn grant(&self, token: &Token, repo: RepoId) -> Option<Permissions> {
        let installation = self.installation_for(repo)?;
        let reaches = installation.id == token.installation
            && token.repositories.as_ref().is_none_or(|repos| repos.contains(&repo));
        reaches.then(|| token.permissions.within(&installation.permissions))
    }
}

pub(crate) fn suspended() -> Reply {
    Reply::error(403, "This installation has been suspended")
}

fn git_password(basic: &str) -> Option<String> {
    let pair = String::from_utf8(BASE64_STANDARD.decode(basic).ok()?).ok()?;
    pair.strip_prefix("x-access-token:").map(str::to_owned)
}
