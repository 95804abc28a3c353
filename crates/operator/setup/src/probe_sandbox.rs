use std::time::Duration;

use airlock_command::context::Context;
use airlock_command::exit::{Failure, Outcome, Status};
use airlock_command::output::{Page, bad, dim, good, plain};
use airlock_config::{Config, Role};
use airlock_proto::Fault;
use airlock_proto::v1::ProbeRequest;
use airlock_runtime::clients;
use airlock_sandbox::{Backend, Check, Control, ControlOutcome, Probe, Spec};
use clap::{Args, ValueEnum};
use serde::Serialize;

const RUNNER_TIMEOUT: Duration = Duration::from_secs(180);

#[derive(Args)]
pub struct Arguments {
    /// The back end, in place of the configured one
    #[arg(long, value_name = "BACKEND")]
    sandbox: Option<Kind>,
    /// The Docker runtime, such as runsc or runc
    #[arg(long)]
    runtime: Option<String>,
    /// The profile, in place of the one that [policy] names
    #[arg(long)]
    profile: Option<String>,
    /// Also loosen one setting at a time, to show that exactly its check fails
    #[arg(long)]
    control: bool,
    /// Ask a running sandbox-runner to probe itself, instead of probing here
    #[arg(long, conflicts_with_all = ["sandbox", "runtime", "control"])]
    runner: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    Docker,
    Bubblewrap,
}

#[derive(Serialize)]
struct Document {
    backend: String,
    checks: Vec<CheckLine>,
    not_enforced: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    controls: Vec<ControlLine>,
}

#[derive(Serialize)]
struct CheckLine {
    name: String,
    passed: bool,
    detail: String,
}

#[derive(Serialize)]
struct ControlLine {
    name: &'static str,
    result: ControlResult,
    detail: String,
}

#[derive(Serialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum ControlResult {
    Caught,
    Missed,
    Impossible,
}

pub async fn run(arguments: Arguments, context: &Context) -> Outcome {
    let document = match arguments.runner {
        true => ask_runner(arguments.profile, &context.config()?).await?,
        false => probe_here(arguments, context).await?,
    };
    context.output.result(&document, |page| document.write(page))?;
    let missed = document.controls.iter().any(|line| line.result == ControlResult::Missed);
    Ok(Status::fine_if(document.checks.iter().all(|line| line.passed) && !missed))
}

async fn ask_runner(profile: Option<String>, config: &Config) -> Result<Document, Failure> {
    let bus = airlock_runtime::connect_bus(config, Role::Operator).await?;
    let request = clients::within(RUNNER_TIMEOUT, ProbeRequest { profile });
    let answer = clients::sandbox_operator(&bus).probe(request).await.map_err(Fault::from)?;
    let answer = answer.into_inner();
    let checks = answer.checks.into_iter().map(|check| CheckLine {
        name: check.name,
        passed: check.passed,
        detail: check.detail,
    });
    Ok(Document {
        backend: answer.backend,
        checks: checks.collect(),
        not_enforced: answer.not_enforced,
        controls: Vec::new(),
    })
}

async fn probe_here(arguments: Arguments, context: &Context) -> Result<Document, Failure> {
    let mut config = match context.config_path().exists() {
        true => context.config()?,
        false => context.config_or_defaults()?,
    };
    config.sandbox.backend = match (arguments.sandbox, &arguments.runtime) {
        (Some(Kind::Bubblewrap), Some(_)) => {
            return Err(Failure::bad_input("--runtime is for Docker: bubblewrap has no runtimes"));
        }
        (Some(Kind::Bubblewrap), None) => airlock_config::Backend::Bubblewrap,
        (Some(Kind::Docker), _) | (None, Some(_)) => airlock_config::Backend::Docker,
        (None, None) => config.sandbox.backend,
    };
    config.sandbox.runtime = arguments.runtime.or(config.sandbox.runtime);
    let name = arguments.profile.as_ref().unwrap_or(&config.policy.profile);
    let Some(profile) = config.profiles.get(name) else {
        return Err(Failure::bad_input(format!("there is no [profiles.{name}] table")));
    };
    let backend = Backend::configured(&config.sandbox).await?;
    let probe = Probe::new(&backend, &Spec::of_profile(&config, profile, "probe")?, &config);

    let checks = probe.run().await?.findings.into_iter().map(|finding| CheckLine {
        name: finding.check.name().to_owned(),
        passed: finding.passed,
        detail: finding.detail,
    });
    let mut controls = Vec::new();
    if arguments.control {
        context.output.note("Loosening one setting at a time ...");
        for check in Check::ALL {
            controls.push(probe.control(check).await?.into());
        }
    }
    Ok(Document {
        backend: backend.to_string(),
        checks: checks.collect(),
        not_enforced: backend.not_enforced().iter().map(ToString::to_string).collect(),
        controls,
    })
}

impl From<Control> for ControlLine {
    fn from(Control { check, outcome }: Control) -> Self {
        let (result, detail) = match outcome {
            ControlOutcome::Caught(how) => (ControlResult::Caught, how),
            ControlOutcome::Impossible(why) => (ControlResult::Impossible, why.to_owned()),
            ControlOutcome::Missed(failed) if failed.is_empty() => {
                (ControlResult::Missed, "no check failed".to_owned())
            }
            ControlOutcome::Missed(failed) => {
                let failed: Vec<_> = failed.iter().map(ToString::to_string).collect();
                (ControlResult::Missed, format!("these failed: {}", failed.join("; ")))
            }
        };
        Self { name: check.name(), result, detail }
    }
}

impl Document {
    fn write(&self, page: &mut Page) {
        page.heading(format!("A sandbox on {}", self.backend));
        page.columns(self.checks.iter().map(|CheckLine { name, passed, detail }| {
            [if *passed { good("ok") } else { bad("FAILED") }, plain(name), dim(detail)]
        }));
        if !self.controls.is_empty() {
            page.heading("With one setting loosened, exactly its check must fail");
            page.columns(self.controls.iter().map(|ControlLine { name, result, detail }| {
                let result = match result {
                    ControlResult::Caught => good("caught"),
                    ControlResult::Missed => bad("MISSED"),
                    ControlResult::Impossible => dim("not tried"),
                };
                [result, plain(name), dim(detail)]
            }));
        }
        page.heading("What this back end does not enforce");
        self.not_enforced.iter().for_each(|sentence| page.text(sentence));
    }
}
