//! From what the model wrote to what the sandbox may be asked.

use std::time::Duration;

use airlock_config::Profile;
use airlock_domain::text;
use airlock_policy::commands::CommandDecision;
use airlock_proto::Fault;
use airlock_proto::v1::session_response::Observation;
use airlock_proto::v1::{Command, session_request};
use airlock_sandbox::{Outcome, Sandbox, Tool};

use crate::faults;

/// A parser's message may quote an argument of any length.
const MAX_ERROR_BYTES: usize = 600;

#[derive(Debug, PartialEq)]
pub(crate) enum CallDecision {
    Run(Tool),
    /// It may run if a person has approved this command.
    NeedsApproval(Command, Tool),
    Refuse(Observation),
}

/// `longest` is the most time that a command may have.
pub(crate) fn decide(
    call: &session_request::Tool,
    profile: &Profile,
    longest: Duration,
) -> CallDecision {
    let refuse = |output, denied| {
        CallDecision::Refuse(Observation { output, denied, ..Observation::default() })
    };
    let parsed = serde_json::from_str(&call.arguments);
    let run = match parsed.and_then(|args| Tool::parse(&call.name, &args)) {
        Ok(Tool::Run(run)) => run.within(longest),
        Ok(file_tool) => return CallDecision::Run(file_tool),
        Err(error) => {
            let message = text::both_ends(&error.to_string(), MAX_ERROR_BYTES);
            return refuse(format!("The call does not fit the tool's schema: {message}."), false);
        }
    };
    let argv = run.argv.clone();
    let directory = run.cwd.clone().filter(|cwd| cwd != ".").unwrap_or_default();
    let tool = Tool::Run(run);
    match profile.commands.decide(&argv) {
        CommandDecision::Allow => CallDecision::Run(tool),
        CommandDecision::Ask => {
            CallDecision::NeedsApproval(Command { argv, directory, dependency: None }, tool)
        }
        // The operator wrote it, and the model has to make it pass.
        CommandDecision::Unlisted(_)
            if profile.verify.iter().flatten().any(|verify| verify.run == argv) =>
        {
            CallDecision::Run(tool)
        }
        CommandDecision::Unlisted(why) | CommandDecision::Denied(why) => refuse(why, true),
        CommandDecision::Malformed(why) => refuse(why, false),
    }
}

/// For a command of the operator's, which no rule applies to.
pub(crate) async fn run(
    sandbox: &Sandbox,
    argv: &[String],
    limit: Duration,
) -> Result<Outcome, Fault> {
    sandbox.tool(&Tool::run(argv.to_vec(), limit)).await.map_err(faults::of_sandbox)
}

#[cfg(test)]
mod tests {
    use airlock_config::Config;

    use super::*;

    fn decision(name: &str, arguments: &str) -> CallDecision {
        let text = "[profiles.p]\ncommands.ask = ['rm']\nverify = [{ run = ['./check', 'all'] }]";
        let config = Config::parse(text, "airlock.toml".as_ref()).unwrap();
        let call = session_request::Tool { name: name.into(), arguments: arguments.into() };
        decide(&call, &config.profiles["p"], Duration::from_secs(900))
    }

    #[test]
    fn a_command_gets_no_more_time_than_the_grant_allows() {
        for (asked, given) in [("null", 900), ("901", 900), ("5", 5)] {
            let arguments = format!(r#"{{"argv": ["ls"], "timeout_seconds": {asked}}}"#);
            let CallDecision::Run(tool) = decision("run", &arguments) else { panic!("{asked}") };
            assert_eq!(tool.timeout().as_secs(), given);
        }
    }

    #[test]
    fn only_what_the_rules_refuse_counts_as_a_denial() {
        for (name, arguments, denied) in [
            ("run", r#"{"argv": ["curl"]}"#, true),
            ("run", r#"{"argv": ["./check", "some"]}"#, true),
            ("run", r#"{"argv": ["ls -l"]}"#, false),
            ("run", r#"{"argv": "#, false),
            ("fetch", "{}", false),
        ] {
            let CallDecision::Refuse(seen) = decision(name, arguments) else {
                panic!("{arguments}")
            };
            assert_eq!((seen.ok, seen.denied), (false, denied), "{arguments}");
        }
        assert!(matches!(decision("run", r#"{"argv": ["./check", "all"]}"#), CallDecision::Run(_)));
    }

    #[test]
    fn a_call_that_needs_approval_names_the_command_and_its_folder() {
        for (cwd, directory) in [(".", ""), ("src", "src")] {
            let arguments = format!(r#"{{"argv": ["rm", "a"], "cwd": "{cwd}"}}"#);
            let CallDecision::NeedsApproval(command, _) = decision("run", &arguments) else {
                panic!("{cwd}")
            };
            assert_eq!((&*command.argv.join(" "), &*command.directory), ("rm a", directory));
        }
    }
}
