//! Drives the `docker` command, which shows a build's progress and knows the operator's registries.

use std::path::Path;
use std::process::Stdio;

use airlock_config::Config;
use airlock_domain::Digest;
use airlock_toolchain::Record;
use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use super::plan::Plan;

const RECORD_LABEL: &str = "airlock.image";
const NO_DOCKER: &str =
    "cannot start docker: install it, or build the image on a machine that has it";

/// The engine that the runners use, if the configuration names one.
pub(super) struct Engine {
    host: Option<String>,
    network: Option<String>,
}

impl Engine {
    pub(super) fn new(config: &Config, network: Option<String>) -> Self {
        Self { host: config.sandbox.docker_host.clone(), network }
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
        record: &Record,
        tag: &str,
    ) -> Result<String> {
        let tools = format!("airlock-tools:{}", Digest::of(plan.tools()).code());
        let fetched = format!("airlock-fetched:{:016x}", rand::random::<u64>());
        let online: Vec<_> = self.network.iter().map(|name| format!("--network={name}")).collect();
        let empty = tempfile::tempdir()?;
        self.stage(&plan.tools(), empty.path(), &tools, &online).await.context(
            "cannot install the tools; see `build.from`, which needs git, and `build.packages`",
        )?;
        let uncached = [&online[..], &["--no-cache".to_owned()]].concat();
        self.stage(&plan.fetch(&tools), context, &fetched, &uncached).await.context(
            "cannot install the dependencies; if one must be built from source, name it in \
             `build.scripts`, and behind a proxy see --network and --ca-file",
        )?;
        let offline =
            ["--network=none".to_owned(), format!("--label={RECORD_LABEL}={}", json!(record))];
        let finished = self.stage(&plan.finish(&tools, &fetched), context, tag, &offline).await;
        // These two hold the source.
        _ = self.docker().args(["image", "rm", &fetched]).output().await;
        let warm = format!("label={}={fetched}", super::plan::STAGE_LABEL);
        _ = self.docker().args(["image", "prune", "--force", "--filter", &warm]).output().await;
        finished.context("cannot warm the caches")?;
        Ok(self.inspect(tag).await?.context("Docker does not have the image that it built")?.0)
    }

    async fn stage(
        &self,
        dockerfile: &str,
        context: &Path,
        tag: &str,
        options: &[String],
    ) -> Result<()> {
        let file = context.join("Dockerfile");
        std::fs::write(&file, dockerfile)?;
        let mut build = self.docker();
        build.args(["build", "--force-rm", "--tag", tag]).args(options).arg(context);
        let status = build.stdout(std::io::stderr()).status().await.context(NO_DOCKER)?;
        ensure!(status.success(), "docker build failed, as its output above says");
        Ok(())
    }

    fn docker(&self) -> Command {
        let mut docker = Command::new("docker");
        docker.args(self.host.iter().flat_map(|host| ["--host", host]));
        docker.stdin(Stdio::null()).kill_on_drop(true);
        docker
    }
}
