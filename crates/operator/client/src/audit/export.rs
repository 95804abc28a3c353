use std::fs::File;
use std::io::{self, BufWriter, Write as _};
use std::path::{Path, PathBuf};
use std::pin::pin;

use airlock_audit::{Verified, Verifier};
use airlock_command::context::Context;
use airlock_command::deployment::{Deployment, Operator};
use airlock_command::exit::{Failure, OrBadInput as _, Outcome, Status};
use airlock_command::files::AtomicFile;
use airlock_command::humanize::{count, parse_time};
use airlock_command::output::Output;
use airlock_store::audit::{self, Export, Log, Since};
use anyhow::Context as _;
use futures::TryStreamExt as _;

use super::reader::{self, Finding};
use super::verify;

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Start at a day or a time, or after the head of an earlier export
    #[arg(long, value_name = "TIME|HEAD", value_parser = parse_since)]
    since: Option<Since>,
    /// Write to this file, which must not exist, instead of stdout
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Then remove from the database what the file holds, if it verifies
    #[arg(long, requires = "output", conflicts_with = "since")]
    prune: bool,
    #[command(flatten)]
    operator: Operator,
}

fn parse_since(text: &str) -> Result<Since, &'static str> {
    let since = text.parse().ok().map(Since::Head).or_else(|| parse_time(text).map(Since::Time));
    since.ok_or("expected a day such as 2026-03-04, a time in RFC 3339, or a head (NUMBER:HASH)")
}

pub async fn run(arguments: Arguments, context: &Context) -> Outcome {
    let (deployment, output) = (Deployment::of(context)?, &context.output);
    let signers = &deployment.config.audit.signers;
    if arguments.prune && signers.is_empty() {
        return Err(Failure::bad_input("--prune needs `audit.signers`, to verify the file with"));
    }
    if output.is_json() && arguments.output.is_none() {
        return Err(Failure::bad_input("--json needs --output: an export is many documents"));
    }
    let file = arguments.output.as_deref().map(new_file).transpose()?;
    let since = arguments.since.unwrap_or(Since::Start);
    let mut export =
        Export::begin(deployment.database().await?, since).await?.ok_or_else(|| {
            Failure::bad_input("no batch ends at that head: it was pruned, or is of another log")
        })?;
    if export.unsealed > 0 {
        let rows = count(export.unsealed, "row");
        output.warning(format!("left out {rows} that gate has not sealed yet"));
    }
    let newest = (export.head != export.after).then(|| export.head.clone());
    let verifier = Verifier::new(signers.clone(), Vec::from_iter(newest));
    let Some((path, draft)) = file else { return to_stdout(&mut export, verifier, output).await };

    let saved = save(&mut export, draft, path).await;
    saved.with_context(|| format!("cannot export to {}", path.display()))?;
    drop(export);
    // Verify what is on disk, since pruning relies on it.
    let verification = reader::verify(&[path], verifier, drop)?;
    let pruned = match &verification {
        Ok(verified) if arguments.prune && verified.count() > 0 => {
            prune(&deployment, &arguments.operator, verified).await?
        }
        _ => 0,
    };
    report(output, &verification, !signers.is_empty(), arguments.prune.then_some(pruned))
}

/// An earlier export may be the only copy of what was pruned, so none is ever replaced.
fn new_file(path: &Path) -> Result<(&Path, AtomicFile), Failure> {
    if path.symlink_metadata().is_ok() {
        let path = path.display();
        return Err(Failure::bad_input(format!("{path} exists: give each export a new name")));
    }
    Ok((path, AtomicFile::of(path).or_bad_input()?))
}

/// Returns once the file and its name would survive a power cut.
async fn save(
    export: &mut Export,
    AtomicFile { file, .. }: AtomicFile,
    path: &Path,
) -> anyhow::Result<()> {
    let (mut writer, mut lines) = (BufWriter::new(file), pin!(export.lines()));
    while let Some(line) = lines.try_next().await? {
        writer.write_all(&line.to_bytes())?;
    }
    let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
    file.as_file().sync_all()?;
    file.persist_noclobber(path)?;
    Ok(File::open(std::path::absolute(path)?.with_file_name(""))?.sync_all()?)
}

/// A broken log is still written whole, as evidence.
async fn to_stdout(export: &mut Export, mut verifier: Verifier, output: &Output) -> Outcome {
    let (mut lines, mut intact) = (pin!(export.lines()), Ok(()));
    while let Some(line) = lines.try_next().await? {
        output.data(&line.to_bytes())?;
        intact = intact.and_then(|()| verifier.read(&line));
    }
    let verified = intact.and_then(|()| verifier.finish()).context("the log is broken")?;
    let records = count(verified.count(), "record");
    output.note(format!("Exported {records}. The head is {}.", verified.head()));
    Ok(Status::Fine)
}

async fn prune(deployment: &Deployment, by: &Operator, file: &Verified) -> anyhow::Result<u64> {
    let (log, by) = (Log::of_operator(&deployment.config), audit::operator(&by.name()));
    let pruned = audit::prune(deployment.database().await?, &log, &by, file).await;
    anyhow::ensure!(
        pruned.context("the file is written, but pruning failed")?,
        "the file is written, but nothing was pruned: someone else pruned the log meanwhile"
    );
    Ok(file.count())
}

fn report(
    output: &Output,
    verification: &Result<Verified, Finding>,
    pinned: bool,
    pruned: Option<u64>,
) -> Outcome {
    let mut document = verify::document(verification, pinned);
    document["pruned"] = pruned.unwrap_or(0).into();
    output.result(&document, |page| {
        verify::write(page, verification, pinned);
        match pruned {
            None => {}
            Some(0) => page.text("Nothing was pruned."),
            Some(pruned) => page.text(format!(
                "Pruned {}. The file is now the only copy.",
                count(pruned, "record")
            )),
        }
    })?;
    Ok(Status::fine_if(verification.is_ok()))
}
