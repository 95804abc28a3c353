//! Git's conversations with GitHub, and what their failures mean.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use airlock_domain::{CommitId, text};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::ExposeSecret;
use url::Url;

use super::git::{Git, GitDir, MAX_DETAIL_BYTES};
use crate::auth::Token;
use crate::http::segment;
use crate::settings::{is_loopback, under};
use crate::{Error, Purpose, Repo, Result};

/// How this machine reaches the outside. The API client honours the same variables.
const NETWORK_VARIABLES: [&str; 7] =
    ["https_proxy", "HTTPS_PROXY", "http_proxy", "all_proxy", "ALL_PROXY", "no_proxy", "NO_PROXY"];

pub(super) struct Remote {
    pub(super) url: Url,
    extra_ca_file: Option<PathBuf>,
    proxy: Option<Url>,
}

impl Remote {
    /// Git knows a repository only by name, so the name is looked up each time.
    pub(super) async fn of(repo: &Repo) -> Result<Self> {
        let found = repo.repository().await?;
        let path = format!("{}/{}.git", segment(&found.owner.login), segment(&found.name));
        let settings = &repo.app.0.settings;
        Ok(Self {
            url: under(&settings.git_base, &path),
            extra_ca_file: settings.extra_ca_file.clone(),
            proxy: settings.proxy.clone(),
        })
    }

    pub(super) async fn fetch(
        &self,
        cache: &GitDir,
        token: &Token,
        commit: &CommitId,
        pin: &str,
        depth: NonZeroU32,
    ) -> Result<()> {
        let depth = format!("--depth={}", depth.get().min(i32::MAX.unsigned_abs()));
        let fetch = cache
            .command(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", &depth])
            .args([self.url.as_str(), &format!("{commit}:{pin}")])
            // Kept as one pack, a fetch arrives whole or not at all.
            .config("fetch.unpackLimit", "1");
        let Err(said) = self.talk(fetch, token).await? else { return Ok(()) };
        if said.contains("not our ref") || said.contains("unadvertised object") {
            return Err(Error::CommitMissing(commit.clone()));
        }
        Err(failed_read(&said))
    }

    /// What a git prints that only reads from `repo`.
    pub(super) async fn read(&self, repo: &Repo, git: impl Fn() -> Git) -> Result<Vec<u8>> {
        let git = &git;
        let read = |token: Arc<Token>| async move {
            self.talk(git(), &token).await?.map_err(|said| failed_read(&said))
        };
        repo.app.with_token(repo.authority, Purpose::Read, read).await
    }

    /// Runs `git` with `token`. The inner error is all that a failed git said, less the token.
    pub(super) async fn talk(&self, git: Git, token: &Token) -> Result<Result<Vec<u8>, String>> {
        let secret = token.secret.expose_secret();
        let basic = BASE64_STANDARD.encode(format!("x-access-token:{secret}"));
        let mut git = git
            .env("GIT_ALLOW_PROTOCOL", self.url.scheme())
            .config("http.extraHeader", format!("Authorization: Basic {basic}"))
            .config("http.followRedirects", "false")
            .config("http.lowSpeedLimit", "1")
            .config("http.lowSpeedTime", "120");
        if let Some(file) = &self.extra_ca_file {
            git = git.config("http.sslCAInfo", file);
        }
        if let Some(proxy) = &self.proxy {
            git = git.config("http.proxy", proxy.as_str());
            if let Some(file) = &self.extra_ca_file {
                git = git.config("http.proxySSLCAInfo", file);
            }
        }
        let by_environment = self.proxy.is_none() && !is_loopback(&self.url);
        for name in NETWORK_VARIABLES.into_iter().filter(|_| by_environment) {
            if let Some(value) = std::env::var_os(name) {
                git = git.env(name, value);
            }
        }
        Ok(match git.output().await? {
            Some(output) if output.succeeded => Ok(output.stdout),
            Some(output) => {
                let said = output.stderr + &String::from_utf8_lossy(&output.stdout);
                Err(said.replace(secret, "[token]").replace(&basic, "[token]"))
            }
            None => Err("it took too long".to_owned()),
        })
    }
}

fn failed_read(said: &str) -> Error {
    let call = "git fetch";
    http_refusal(call, said)
        .unwrap_or_else(|| Error::Unavailable { call: call.to_owned(), cause: detail(said) })
}

/// The error for a git that was turned away before it could move any object.
pub(super) fn http_refusal(call: &str, said: &str) -> Option<Error> {
    let call = call.to_owned();
    let says = |phrase: &str| said.contains(phrase);
    // With prompts off, git reports a 401 as a failure to ask for a name.
    if says("could not read Username") || says("Authentication failed") || says("error: 401") {
        Some(Error::Unauthorized(format!("{call} was refused")))
    } else if says("' not found") || says("error: 404") {
        Some(Error::NotFound { call })
    } else if says("RPC failed; HTTP 403") || (says("error: 403") && says("rate limit")) {
        // A lack of permission shows at git's first request. Of a later one, git hides the answer.
        Some(Error::Unavailable { call, cause: detail(said) })
    } else if says("error: 403") {
        Some(Error::Refused { call, status: Some(403), message: detail(said) })
    } else {
        None
    }
}

/// What git said, on one line and without its decoration.
pub(super) fn detail(said: &str) -> String {
    let words = said.split_whitespace().filter(|word| !matches!(*word, "remote:" | "Done"));
    text::head(&words.collect::<Vec<_>>().join(" "), MAX_DETAIL_BYTES).to_owned()
}
