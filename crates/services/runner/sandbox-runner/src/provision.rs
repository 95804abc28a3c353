//! Makes a loaded sandbox fit to run tests: the environment or the image's caches, the
//! services, then `setup`.
//!
//! A step that fails is only a warning: fixing it may be the task, and many tasks need no tests.

use std::time::Duration;

use airlock_config::Profile;
use airlock_domain::{ErrorCode, RepoId, text};
use airlock_environment::Record;
use airlock_proto::Fault;
use airlock_proto::v1::SandboxWarning;
use airlock_proto::v1::sandbox_warning::Kind;
use airlock_proto::v1::source_response::Header;
use airlock_sandbox::{Error, Sandbox, Service};

use crate::environment::Environment;
use crate::{calls, faults};

const MAX_OUTPUT_BYTES: usize = 2_000;

#[derive(Debug, Clone)]
pub(crate) struct Problem {
    pub(crate) sandbox_warning: SandboxWarning,
    /// The sandbox wrote it.
    pub(crate) output: String,
}

impl Problem {
    pub(crate) fn new(kind: Kind, subject: &str, output: &str) -> Self {
        let sandbox_warning = SandboxWarning { kind: kind.into(), subject: subject.to_owned() };
        Self { sandbox_warning, output: text::both_ends(output, MAX_OUTPUT_BYTES) }
    }
}

async fn image_record(sandbox: &Sandbox) -> Result<Option<Record>, Fault> {
    let record = sandbox.image_record().await.map_err(faults::of_sandbox)?;
    Ok(record.as_deref().and_then(Record::parse))
}

/// Refuses an image whose caches may have been built from a credential file that `source` withholds.
pub(crate) async fn refuse_image_with_credentials(
    sandbox: &Sandbox,
    source: &Header,
    profile: &Profile,
) -> Result<(), Fault> {
    if source.withheld_paths.iter().all(|path| profile.source.lists(path)) {
        return Ok(());
    }
    match image_record(sandbox).await? {
        Some(record) if record.saw_other_credentials(profile.source.supply.patterns()) => {
            let message = "The sandbox's image was built from credential files that are withheld \
                           by now. Run `airlock image build` again.";
            Err(Fault::refused(ErrorCode::ImageUnfit, message))
        }
        _ => Ok(()),
    }
}

/// Refuses an image that would leak source, and otherwise names the files for which it is stale. To be
/// asked before any change is laid over the base.
pub(crate) async fn inspect_image(
    sandbox: &Sandbox,
    repo: RepoId,
    profile: &Profile,
) -> Result<Vec<Problem>, Fault> {
    let Some(record) = image_record(sandbox).await? else { return Ok(Vec::new()) };
    if let Some(leak) = record.leak(repo, profile.source.withhold.patterns()) {
        return Err(Fault::refused(ErrorCode::ImageUnfit, format!("{leak} {}", Record::REBUILD)));
    }
    let now = sandbox.digests(record.files.keys().cloned().collect()).await;
    let now = now.map_err(faults::of_sandbox)?;
    let stale = record.stale(|path| now.get(path).cloned());
    Ok(stale.iter().map(|path| Problem::new(Kind::StaleImage, path, "")).collect())
}

pub(crate) async fn provision(
    sandbox: &Sandbox,
    profile: &Profile,
    environment: &Environment,
    command_time: Duration,
) -> Result<Vec<Problem>, Fault> {
    let installed =
        environment.install_in(sandbox, command_time).await.map_err(faults::of_sandbox)?;
    let failures = installed.iter().flatten();
    let mut problems =
        Vec::from_iter(failures.map(|line| Problem::new(Kind::Environment, line, "")));
    let set_up = async |argv: &[String]| {
        let outcome = calls::run(sandbox, argv, command_time).await?;
        Ok::<_, Fault>(
            (!outcome.ok).then(|| Problem::new(Kind::SetupFailed, &argv[0], &outcome.output)),
        )
    };
    let has_caches = image_record(sandbox).await?.is_some();
    if has_caches {
        problems.extend(set_up(&[Record::PREPARE.to_owned()]).await?);
    }
    for airlock_config::Service { name, run, ready } in profile.services.clone() {
        match sandbox.start_service(Service { name: name.clone(), run, ready }).await {
            Err(Error::Failed(why)) => {
                problems.push(Problem::new(Kind::ServiceFailed, &name, &why))
            }
            started => started.map_err(faults::of_sandbox)?,
        }
    }
    if !profile.setup.is_empty() {
        problems.extend(set_up(&profile.setup).await?);
    }
    if installed.is_some()
        || has_caches
        || !profile.services.is_empty()
        || !profile.setup.is_empty()
    {
        sandbox.ignore_new_files().await.map_err(faults::of_sandbox)?;
    }
    Ok(problems)
}
