//! `init` and `image` hold no credential of GitHub's. They have publisher's program make each call.

use std::path::Path;
use std::process::Stdio;

use airlock_config::Role;
use airlock_proto::v1::set_up_request::Step;
use airlock_proto::v1::{SetUpRequest, SetUpResponse};
use anyhow::{Context as _, Result, ensure};
use prost::Message as _;
use tokio::io::AsyncWriteExt as _;
use tokio::process::Command;

pub(crate) async fn call(step: Step, config: &Path) -> Result<SetUpResponse> {
    let program =
        airlock_local::service_program(&airlock_local::programs_folder()?, Role::Publisher)?;
    let mut child = Command::new(&program)
        .arg("set-up")
        .arg(config)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .with_context(|| format!("cannot start {}", program.display()))?;
    if let Some(mut stdin) = child.stdin.take() {
        // If it has ended already, what it printed says why.
        _ = stdin.write_all(&SetUpRequest { step: Some(step) }.encode_to_vec()).await;
    }
    let ended = child.wait_with_output().await?;
    ensure!(ended.status.success(), "publisher: {}", String::from_utf8_lossy(&ended.stderr).trim());
    Ok(SetUpResponse::decode(ended.stdout.as_slice())?)
}
