//! The command line and the configuration, described for other programs.

use airlock_command::context::Context;
use airlock_command::exit::{Outcome, Status};
use clap::CommandFactory as _;
use clap_complete::Shell;

pub(crate) fn completions(shell: Shell, context: &Context) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Arguments::command(), "airlock", &mut script);
    match context.output.is_json() {
        true => {
            let document = serde_json::json!({ "script": String::from_utf8(script)? });
            context.output.result(&document, |_| {})?;
        }
        false => context.output.data(&script)?,
    }
    Ok(Status::Fine)
}

pub(crate) fn schema(context: &Context) -> Outcome {
    context.output.data(format!("{:#}\n", airlock_config::schema()).as_bytes())?;
    Ok(Status::Fine)
}
