//! A project, served by a whole Airlock whose sandboxes run in the image built for it.

use std::path::PathBuf;
use std::process::Command;

use airlock_config::Role;
use airlock_demo::Plan;
use airlock_simulator::github::{Change, NewRepo, PullRequest};
use airlock_simulator::model::Step;
use serde_json::{Value, json};
use toml::{Table, toml};

use crate::world::World;

pub(crate) struct Sample {
    pub(crate) world: World,
    tag: String,
    /// Each keeps a tag of its own, and so must be removed by its digest.
    built: Vec<String>,
}

/// A replacement in one file that the project's own tests catch.
pub(crate) struct Bug {
    pub(crate) path: &'static str,
    pub(crate) right: &'static str,
    pub(crate) wrong: &'static str,
}

pub(crate) fn run(argv: &[&str]) -> Step {
    Step::call("run", json!({ "argv": argv }))
}

impl Sample {
    pub(crate) async fn start(name: &str, profile: Table) -> Self {
        let samples = std::env::var_os("AIRLOCK_SAMPLES").expect("run `make test-toolchains`");
        let mut plan = Plan::new(
            NewRepo::new("acme", name)
                .with_read_only_workflow_token()
                .history(PathBuf::from(samples).join(name), "HEAD"),
        );
        plan.settings = toml! {
            sandbox = { backend = "docker", runtime = "runc" }
            profiles = { default = profile }
        };
        let tag = format!("airlock-test:{name}-{:x}", rand::random::<u32>());
        Self { world: World::start_with(plan, []).await, tag, built: Vec::new() }
    }

    /// What `airlock image build` says, as JSON and as progress.
    pub(crate) async fn try_build(&self, flags: &[&str]) -> (Option<Value>, String) {
        let mut command =
            crate::world::command::airlock(&["image", "build", "--json", "--network", "host"]);
        command.env("AIRLOCK_CONFIG", self.world.stack.config_path()).args(flags);
        command.env("AIRLOCK_PROFILES__DEFAULT__IMAGE", &self.tag);
        // Whatever this machine trusts, so that a proxy which opens TLS is no obstacle.
        let output = command
            .args(["--ca-file", "/etc/ssl/certs/ca-certificates.crt"])
            .output()
            .await
            .unwrap();
        let progress = String::from_utf8_lossy(&output.stderr).into_owned();
        let image = || serde_json::from_slice::<Value>(&output.stdout).unwrap()["images"][0].take();
        (output.status.success().then(image), progress)
    }

    /// Also pins the profile to the result.
    pub(crate) async fn build(&mut self, flags: &[&str]) -> (Value, String) {
        let (image, progress) = self.try_build(flags).await;
        let image = image.unwrap_or_else(|| panic!("{progress}"));
        let digest = image["digest"].as_str().unwrap();
        self.built.push(digest.to_owned());
        if self.world.stack.config().profiles["default"].image != digest {
            self.world
                .stack
                .reconfigure(toml! { profiles = { default = { image = digest } } })
                .await
                .unwrap();
        }
        (image, progress)
    }

    pub(crate) fn commit(&self, path: &str, change: impl FnOnce(String) -> String) {
        let (repo, alice) = (&self.world.repo, &self.world.requester);
        let text = change(repo.file("main", path).unwrap_or_default());
        repo.push(alice, "main", "A change", &[Change::write(path, text)]).unwrap();
    }

    /// Gives the pull request, and what the model saw of `first` and of `test` before its fix.
    pub(crate) async fn mend(
        &self,
        bug: &Bug,
        first: Step,
        test: &[&str],
    ) -> (PullRequest, [String; 2]) {
        self.commit(bug.path, |text| {
            assert_eq!(text.matches(bug.right).count(), 1);
            text.replace(bug.right, bug.wrong)
        });
        let edit =
            Step::call("edit", json!({"path": bug.path, "old": bug.wrong, "new": bug.right}));
        let finish = Step::call("finish", json!({"title": "Mend it", "summary": "A slip."}));
        self.world.model.script_for("mend the bug", [first, run(test), edit, finish]);
        self.world.alice_comments("@airlock mend the bug");
        let ended = self.world.run(|run| run.state == "ended").await;
        let last = self.world.model.requests().pop().unwrap();
        let seen: Vec<_> = last.results().iter().map(|result| result.text.clone()).collect();
        assert_eq!(
            ended.stop_reason.as_deref(),
            Some("submitted"),
            "{ended:?}\n{}",
            seen.join("\n")
        );
        let pull = self.world.pull_request().await;
        assert!(pull.body.contains("` passed.") && !pull.body.contains("stale"), "{}", pull.body);
        let diff = self.world.repo.diff("main", &pull.head).unwrap();
        assert_eq!(diff.matches("diff --git").count(), 1, "{diff}");
        (pull, [seen[0].clone(), seen[1].clone()])
    }

    pub(crate) async fn doctor_on_the_image(&self) -> String {
        let checks = self.world.airlock(&["doctor", "--json"]).await.json()["checks"].take();
        checks.as_array().unwrap().iter().find(|line| line["check"] == "image").unwrap().to_string()
    }

    pub(crate) async fn finish(mut self) {
        self.world.stack.service(Role::SandboxRunner).stop().await;
        self.world.finish().await;
        Command::new("docker").args(["image", "rm", "--force"]).args(&self.built).output().unwrap();
    }
}
