//! Drives the `docker` command, which shows a build's progress and knows the operator's registries.
//!
//! No build is given the source. A builder would keep it in its cache, where no removal of an image
//! reaches it.

use std::path::Path;
use std::process::Stdio;

use airlock_config::Config;
use airlock_domain::{Digest, RepoId};
use airlock_environment::Record;
use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

const RECORD_LABEL: &str = "airlock.image";
/// The only networks that BuildKit can give to a build.
const BUILDKIT_NETWORKS: [&str; 3] = ["default", "host", "none"];
/// Enough to go back to an earlier build, or to pin one a little late.
const BUILDS_KEPT: usize = 3;
const NO_DOCKER: &str =
    "cannot start docker: install it, or build the image on a machine that has it";

/// The engine that the runners use, if the configuration names one.
pub(super) struct Engine {
    host: Option<String>,
    network: Option<String>,
    /// The image of each profile.
    pinned: Vec<String>,
}

impl Engine {
    pub(super) fn new(config: &Config, network: Option<String>) -> Self {
        let pinned = config.profiles.values().map(|profile| profile.image.clone()).collect();
        Self { host: config.sandbox.docker_host.clone(), network, pinned }
    }

    /// The id of an image, and what it was built for.
    pub(super) async fn inspect(&self, tag: &str) -> Result<Option<(String, Option<Record>)>> {
        let output = self.docker().args(["image", "inspect", "--", tag]).output().await;
        let found: Value =
            serde_json::from_slice(&output.context(NO_DOCKER)?.stdout).unwrap_or_default();
        let record = found[0]["Config"]["Labels"][RECORD_LABEL].as_str().and_then(Record::parse);
        Ok(found[0]["Id"].as_str().map(|id| (id.to_owned(), record)))
    }

    /// Builds the image that the environment is added to, and returns its tag.
    pub(super) async fn build_base(&self, dockerfile: &str) -> Result<String> {
        let tag = format!("airlock-tools:{}", Digest::of(dockerfile).code());
        let empty = tempfile::tempdir()?;
        self.stage(dockerfile, empty.path(), &tag, self.network.as_deref(), &[]).await.context(
            "cannot build the base image; see `build.from`, which needs git, and `build.packages`",
        )?;
        Ok(tag)
    }

    /// Gives the image's id. `tag` moves only if all goes well.
    pub(super) async fn build(
        &self,
        dockerfile: &str,
        context: &Path,
        record: &Record,
        tag: &str,
    ) -> Result<String> {
        self.keep(tag, record.repository).await?;
        let label = format!("--label={RECORD_LABEL}={}", json!(record));
        self.stage(dockerfile, context, tag, Some("none"), &[&label]).await?;
        let id = self.keep(tag, record.repository).await?;
        let id = id.context("Docker does not have the image that it built")?;
        self.remove_old_builds(record.repository, &id).await;
        Ok(id)
    }

    /// Docker refuses to remove one that a container uses, and the next build tries again.
    async fn remove_old_builds(&self, repo: RepoId, new: &str) {
        let pattern = format!("{}*", permanent_prefix(repo));
        let list = ["image", "ls", "--format={{.Repository}}:{{.Tag}}", &pattern];
        let tags = self.output_of(&list).await.unwrap_or_default();
        let in_use: Vec<_> = self.pinned.iter().map(String::as_str).chain([new]).collect();
        for tag in removable(&tags, &in_use) {
            _ = self.output_of(&["image", "rm", tag]).await;
        }
    }

    /// Gives the image that `tag` names a tag that never moves, and returns its id. A profile may
    /// pin that id, and the containerd store deletes an image as soon as it loses its last tag.
    async fn keep(&self, tag: &str, repo: RepoId) -> Result<Option<String>> {
        let Some((id, _)) = self.inspect(tag).await? else { return Ok(None) };
        let digits = id.strip_prefix("sha256:").unwrap_or(&id);
        self.output_of(&["image", "tag", &id, &format!("{}{digits}", permanent_prefix(repo))])
            .await?;
        Ok(Some(id))
    }

    async fn stage(
        &self,
        dockerfile: &str,
        context: &Path,
        tag: &str,
        network: Option<&str>,
        options: &[&str],
    ) -> Result<()> {
        std::fs::write(context.join("Dockerfile"), dockerfile)?;
        let mut build = self.docker();
        if network.is_some_and(|name| !BUILDKIT_NETWORKS.contains(&name)) {
            build.env("DOCKER_BUILDKIT", "0");
        }
        build.args(["build", "--force-rm", "--tag", tag]).args(options);
        build.args(network.map(|name| format!("--network={name}"))).arg(context);
        let status = build.stdout(std::io::stderr()).status().await.context(NO_DOCKER)?;
        ensure!(status.success(), "docker failed, as its output above says");
        Ok(())
    }

    async fn output_of(&self, arguments: &[&str]) -> Result<String> {
        let output = self.docker().args(arguments).output().await.context(NO_DOCKER)?;
        ensure!(
            output.status.success(),
            "docker: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }

    fn docker(&self) -> Command {
        let mut docker = Command::new("docker");
        docker.args(self.host.iter().flat_map(|host| ["--host", host]));
        docker.stdin(Stdio::null()).kill_on_drop(true);
        docker
    }
}

fn permanent_prefix(repo: RepoId) -> String {
    format!("airlock-built:{}-", repo.number())
}

/// Those of `tags`, one a line and the newest first, that are old and name none of `in_use`.
fn removable<'t>(tags: &'t str, in_use: &[&str]) -> Vec<&'t str> {
    let is_in_use = |tag: &str| {
        let digits = tag.rsplit('-').next().unwrap_or(tag);
        // An id may be cut short, and may follow a name.
        let names = |image: &&str| digits.starts_with(image.rsplit(':').next().unwrap_or(image));
        in_use.contains(&tag) || in_use.iter().any(names)
    };
    tags.lines().skip(BUILDS_KEPT).filter(|tag| !is_in_use(tag)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_builds_and_the_pinned_ones_stay() {
        let tags =
            ["a1", "b2", "c3", "d4", "e5", "f6", "07", "18"].map(|id| format!("built:1-{id}ff"));
        let pinned =
            ["sha256:d4ff", "ours@sha256:e5ff", "f6", "built:1-07ff", "airlock-sandbox:base"];
        assert_eq!(removable(&tags.join("\n"), &pinned), ["built:1-18ff"]);
    }
}
