//! Runs a program of this machine on data. The repository's own code never runs here.

use std::process::Stdio;

use anyhow::{Context as _, Result, ensure};
use tokio::io::{AsyncReadExt as _, AsyncWriteExt as _};
use tokio::process::Command;

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
const MAX_ERROR_BYTES: u64 = 4 << 10;

/// What `command` prints when it is given `input`.
pub(crate) async fn filter(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let program = command.as_std().get_program().display().to_string();
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().with_context(|| format!("cannot run {program}"))?;
    let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
    let ((mut stdin, stdout), mut stderr) = pipes.context("a pipe is missing")?;
    let (mut printed, mut complaint) = (Vec::new(), Vec::new());
    tokio::try_join!(
        async move {
            // It may have failed before it read all, and then says why.
            _ = stdin.write_all(input).await;
            Ok(())
        },
        async {
            let size = stdout.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut printed).await?;
            ensure!(size as u64 <= MAX_OUTPUT_BYTES, "{program} printed more than 64 MiB");
            Ok(())
        },
        async {
            (&mut stderr).take(MAX_ERROR_BYTES).read_to_end(&mut complaint).await?;
            anyhow::Ok(tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await?)
        },
    )?;
    ensure!(child.wait().await?.success(), "{}", String::from_utf8_lossy(&complaint).trim());
    Ok(printed)
}
