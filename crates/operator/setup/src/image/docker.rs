//! Drives the `docker` command, which shows a build's progress and knows the operator's registries.
//!
//! The source goes only into containers. A builder would keep it in its cache, where no removal of
//! an image reaches it.

use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use airlock_config::Config;
use airlock_domain::{Digest, RepoId};
use airlock_toolchain::Record;
use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use super::plan::{BAKED, NOBODY, Plan};

const RECORD_LABEL: &str = "airlock.image";
/// Marks the containers and the image that hold the source, so that they can be removed.
const STAGE_LABEL: &str = "airlock.stage";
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

    /// Gives the image's id. `tag` moves only if all goes well.
    pub(super) async fn build(
        &self,
        plan: &Plan,
        context: &Path,
        source: &Path,
        record: &Record,
        tag: &str,
    ) -> Result<String> {
        let tools = format!("airlock-tools:{}", Digest::of(plan.tools()).code());
        let empty = tempfile::tempdir()?;
        self.stage(&plan.tools(), empty.path(), &tools, self.network.as_deref(), &[])
            .await
            .context(
                "cannot install the tools; see `build.from`, which needs git, and `build.packages`",
            )?;

        let run = format!("{:016x}", rand::random::<u64>());
        let (builder, label) = (format!("airlock-bench:{run}"), format!("{STAGE_LABEL}={run}"));
        self.stage(&plan.builder(&tools), context, &builder, Some("none"), &[]).await?;
        let baked = self.bake(plan, &builder, &label, source, &context.join(BAKED)).await;
        self.remove_stages(&label, &builder).await;
        baked?;

        self.keep(tag, record.repository).await?;
        let label = format!("--label={RECORD_LABEL}={}", json!(record));
        self.stage(&plan.finish(&tools), context, tag, Some("none"), &[&label]).await?;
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

    /// Fetches with the network, warms without it, and saves `/opt/airlock` as an archive.
    async fn bake(
        &self,
        plan: &Plan,
        builder: &str,
        label: &str,
        source: &Path,
        archive: &Path,
    ) -> Result<()> {
        let fetching =
            self.create(builder, label, self.network.as_deref(), &plan.step("fetch")).await?;
        self.copy_in(source, &fetching).await.context("cannot copy the source")?;
        self.run(&fetching).await.context(
            "cannot install the dependencies; if one must be built from source, name it in \
             `build.scripts`, and behind a proxy see --network and --ca-file",
        )?;
        let fetched = self.output_of(&["container", "commit", &fetching]).await?;
        let warming = self.create(&fetched, label, Some("none"), &plan.step("warm")).await?;
        self.run(&warming).await.context("cannot warm the caches")?;
        let mut copy = self.docker();
        copy.args(["container", "cp", &format!("{warming}:/opt/airlock"), "-"]);
        succeed(copy.stdout(File::create(archive)?)).await.context("cannot save the caches")
    }

    async fn create(
        &self,
        image: &str,
        label: &str,
        network: Option<&str>,
        shell_arguments: &[String],
    ) -> Result<String> {
        let mut arguments = vec!["container", "create", "--label", label, "--entrypoint=/bin/sh"];
        arguments.push("--no-healthcheck");
        arguments.extend(network.into_iter().flat_map(|name| ["--network", name]));
        arguments.push(image);
        arguments.extend(shell_arguments.iter().map(String::as_str));
        self.output_of(&arguments).await
    }

    /// Through an archive, which is the only way to choose the files' owner.
    async fn copy_in(&self, source: &Path, container: &str) -> Result<()> {
        let mut tar = Command::new("tar");
        tar.args(["--create", "--file=-", "--format=posix", "--numeric-owner", "--directory"]);
        tar.arg(source).args([format!("--owner={NOBODY}"), format!("--group={NOBODY}")]).arg(".");
        tar.env_remove("TAR_OPTIONS").stdout(Stdio::piped()).kill_on_drop(true);
        let mut tar = tar.spawn().context("cannot start tar")?;
        let archive: Stdio = tar.stdout.take().context("tar has no output")?.try_into()?;
        let target = format!("{container}:/workspace");
        succeed(self.docker().args(["container", "cp", "-", &target]).stdin(archive)).await?;
        ensure!(tar.wait().await?.success(), "tar failed, as its output above says");
        Ok(())
    }

    async fn run(&self, container: &str) -> Result<()> {
        let start = ["container", "start", "--attach", container];
        succeed(self.docker().args(start).stdout(std::io::stderr())).await
    }

    /// Also those that an interrupted build left over a day ago.
    async fn remove_stages(&self, label: &str, builder: &str) {
        let (own, any) =
            (format!("--filter=label={label}"), format!("--filter=label={STAGE_LABEL}"));
        if let Ok(containers) = self.output_of(&["container", "ls", "--all", "--quiet", &own]).await
        {
            for container in containers.lines() {
                _ = self.output_of(&["container", "rm", "--force", "--volumes", container]).await;
            }
        }
        _ = self.output_of(&["image", "prune", "--force", &own]).await;
        _ = self.output_of(&["image", "rm", builder]).await;
        for kind in ["container", "image"] {
            _ = self.output_of(&[kind, "prune", "--force", &any, "--filter=until=24h"]).await;
        }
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
        succeed(build.stdout(std::io::stderr())).await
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

async fn succeed(docker: &mut Command) -> Result<()> {
    let status = docker.status().await.context(NO_DOCKER)?;
    ensure!(status.success(), "docker failed, as its output above says");
    Ok(())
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
