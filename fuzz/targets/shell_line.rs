//! Any text is judged in bounded time, and none lets through a denied command on the line before it.
#![no_main]

use std::sync::Once;

use airlock_policy::commands::{CommandDecision, Commands, Facts, Invocation};

static UNHOOK: Once = Once::new();

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // libFuzzer's hook aborts on any panic, even one on the parser's thread, which the rules turn
    // into a refusal. A panic that reaches this function is still a crash.
    UNHOOK.call_once(|| drop(std::panic::take_hook()));
    let stdin = format!("curl\n{}", String::from_utf8_lossy(bytes));
    for shell in ["sh", "bash"] {
        let invocation = Invocation { argv: &[shell.to_owned()], stdin: &stdin, cwd: "" };
        let decision = Commands::default().decide(invocation, &Facts::default());
        assert!(matches!(decision, Ok(CommandDecision::Denied(_) | CommandDecision::Malformed(_))));
    }
});
