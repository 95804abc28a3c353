//! Any text is judged in bounded time, and none lets through a denied command on the line before it.
#![no_main]

use airlock_policy::commands::{CommandDecision, Commands, Facts, Invocation};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let stdin = format!("curl\n{}", String::from_utf8_lossy(bytes));
    for shell in ["sh", "bash"] {
        let invocation = Invocation { argv: &[shell.to_owned()], stdin: &stdin, cwd: "" };
        let decision = Commands::default().decide(invocation, &Facts::default());
        assert!(matches!(decision, Ok(CommandDecision::Denied(_) | CommandDecision::Malformed(_))));
    }
});
