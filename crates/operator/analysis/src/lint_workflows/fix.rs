//! Prints a fix: the patch alone on stdout, so that it can be piped to `git apply`.

use airlock_command::context::Context;
use airlock_command::exit::{Outcome, Status};
use airlock_workflows::{Fix, FixNote, Report};
use serde::Serialize;

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    report: &'a Report,
    #[serde(flatten)]
    fix: &'a Fix,
}

pub(super) fn print(report: &Report, fix: &Fix, context: &Context) -> Outcome {
    let output = &context.output;
    if output.is_json() {
        output.result(&Document { report, fix }, |_| {})?;
    } else {
        output.data(fix.patch.as_bytes())?;
        for FixNote { file, job, note } in &fix.fixed {
            output.note(format!("{job} in {file}: {note}"));
        }
        for FixNote { file, job, note } in &fix.unfixed {
            output.warning(format!("{job} in {file} has no safe mechanical fix. {note}"));
        }
        if fix.patch.is_empty() {
            output.note("The patch is empty.");
        }
    }
    Ok(Status::fine_if(fix.unfixed.is_empty()))
}
