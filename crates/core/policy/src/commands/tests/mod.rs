use proptest::prelude::*;

use super::*;

mod shell;

fn decide(table: &str, line: &str) -> CommandDecision {
    let argv: Vec<_> = line.split(' ').map(|word| word.replace('␣', " ")).collect();
    decide_on(table, Invocation { argv: &argv, ..Invocation::default() })
}

/// Answers each look-up as the runner would.
fn decide_on(table: &str, invocation: Invocation<'_>) -> CommandDecision {
    let commands: Commands = toml::from_str(table).unwrap();
    let words = |line: &str| line.split(' ').map(str::to_owned).collect();
    let checks = vec![words("./check all"), words("tidy -w {files}"), words("sh -c $TEST")];
    let mut facts = Facts { checks, environment: vec!["/opt/env/".into()], ..Facts::default() };
    let origin = |name: &str| match name {
        "./scripts/test" | "./scripts/env.sh" | "./gradlew" | "./ci/release" => Origin::Base,
        "./scripts/mended" => Origin::Edited("#!/bin/sh -e\npytest \"$@\"\n./gradlew x".into()),
        "./scripts/mended.py" => Origin::Edited("#!/usr/bin/env python3\nprint(1)".into()),
        "./scripts/spoilt" => Origin::Edited("ls\ncurl x\n".into()),
        "./scripts/again" => Origin::Edited("./scripts/again; rm -r a".into()),
        "flask" | "pip" | "curl" => Origin::Installed(format!("/opt/env/bin/{name}")),
        "perl" => Origin::Installed("/usr/bin/perl".into()),
        _ => Origin::Unknown,
    };
    loop {
        match commands.decide(invocation, &facts) {
            Ok(decision) => return decision,
            Err(LookUp(names)) => {
                facts.programs.extend(names.into_iter().map(|name| (name.clone(), origin(&name))));
            }
        }
    }
}

#[track_caller]
fn check(table: &str, expected: &str, lines: &[&str]) {
    for line in lines {
        let decision = format!("{:?}", decide(table, line));
        assert!(decision.starts_with(expected), "{line}: {decision}");
    }
}

#[test]
fn the_defaults_let_projects_build_and_test() {
    let lines = [
        "python3 -m pytest -x",
        "/usr/bin/python3.13 setup.py",
        "npm test",
        "npm run publish",
        "node_modules/.bin/jest",
        "cargo +nightly test publish",
        "go test ./...",
        "git -C sub --no-pager log --grep push",
        "git stash push",
        "git commit -m config",
        "git --version",
        "env A=b timeout -k 1 60 nice -n5 make test",
        "find . -name curl -exec grep -l ssh {} +",
        "grep -rn && src",
    ];
    check("", "Allow", &lines);
}

#[test]
fn a_denied_command_stays_denied_in_disguise() {
    let lines = [
        "curl x",
        "/usr/bin/curl x",
        "./curl",
        "git push",
        "/usr/bin/git -C x push",
        "git -c alias.p=push p",
        "git --config-env=a=B status",
        "git --git-dir x config a b",
        "env A=b git remote add a b",
        "env -S curl␣x",
        "env PATH=. ls",
        "env GIT_CONFIG_COUNT=1 git status",
        "timeout --signal=KILL 5 env -u A -- wget x",
        "xargs -n 1 curl",
        "xargs -a file git",
        "find . -exec ls {} ; -execdir ssh x ;",
        "npm --prefix x publish",
        "cargo +stable publish",
    ];
    check("", "Denied", &lines);
    check("allow = ['*']", "Denied", &lines);
    check("", "Denied", &[&format!("{}ls", "env ".repeat(100))]);
}

#[test]
fn what_no_rule_names_is_refused() {
    let lines = [
        "zsh -c ls",
        "perl -e 1",
        "timeout 5 sh x",
        "./ls",
        "/workspace/ls",
        "/usr/../tmp/ls",
        "node_modules/.bin/../../x",
        "git-push",
        "git send-email",
        "pip download x",
    ];
    check("", "Unlisted", &lines);
    check("defaults = false", "Unlisted", &["ls", "curl x"]);
}

#[test]
fn the_repositorys_scripts_and_the_environments_programs_are_allowed() {
    let own = [
        "./scripts/test -x",
        "sh scripts/test",
        "bash -e /workspace/scripts/../scripts/test",
        "env -C scripts ./test",
        "./gradlew test",
        "scripts/mended",
        "sh scripts/mended",
        "scripts/mended.py",
        "flask routes",
        "/opt/env/bin/flask",
    ];
    check("", "Allow", &own);
    check("defaults = false\nallow = ['env']", "Unlisted", &own);
    check("", "Unlisted", &["scripts/new", "sh scripts/new", "../scripts/test", "/opt/env/../x"]);
    check("", "Denied", &["scripts/spoilt", "sh scripts/spoilt"]);
    check(
        "deny = ['./scripts/*', 'flask']",
        "Denied",
        &["sh scripts/test", "env -C scripts ./test", "flask"],
    );
    check("ask = ['./scripts/test']", "Ask", &["bash scripts/test"]);
    // The approver would not see the command.
    check("ask = ['rm -r']", "Denied", &["scripts/again"]);
}

#[test]
fn a_check_needs_no_rule_of_its_own() {
    check("defaults = false", "Allow", &["./check all", "tidy -w a b", "sh -c $TEST"]);
    check("", "Unlisted", &["./check some", "./check all more", "tidy a"]);
    check("deny = ['tidy']", "Denied", &["tidy -w a"]);
}

#[test]
fn deny_beats_ask_and_ask_beats_allow() {
    let table = "allow = ['./ci/*', 'bash']\nask = ['rm -r', 'make deploy*', 'curl']\n\
                 deny = ['make deploy-live', './ci/release']";
    check(table, "Allow", &["ci/test -v", "bash x", "rm -f a", "rm --force a", "make test"]);
    check(table, "Ask", &["rm a -fr", "env rm -r a", "make -C x deploy-test"]);
    check(table, "Denied", &["make -j2 deploy-live", "curl x", "/workspace/ci/release"]);
    check(table, "Malformed", &[&format!("rm -r {}", "a".repeat(2000))]);
}

#[test]
fn a_shell_line_is_explained() {
    check("", "Malformed", &["ls␣-l", "ls | wc", "grep a b > c", "cd src", "A=b make", ""]);
    assert!(matches!(decide_on("", Invocation::default()), CommandDecision::Malformed(_)));
}

#[test]
fn a_refusal_says_what_is_allowed() {
    let table = "defaults = false\nallow = ['ls', 'git diff', 'git log']\ndeny = ['git push']";
    let denied = "`git push` is never allowed. Allowed instead: git (diff, log).";
    assert_eq!(decide(table, "git push"), CommandDecision::Denied(denied.into()));
    let unlisted = "No rule allows this use of `cat`. Allowed instead: git (diff, log), ls.";
    assert_eq!(decide(table, "cat a"), CommandDecision::Unlisted(unlisted.into()));
}

#[test]
fn a_rule_that_would_never_match_is_an_error() {
    for rule in ["", "git *push", "git commit -m 'a b'"] {
        assert!(Rule::try_from(rule.to_owned()).is_err(), "{rule}");
    }
}

proptest! {
    #[test]
    fn no_arrangement_of_words_panics(
        argv in prop::collection::vec("env|find|git|timeout|-exec|-C|--|-|;|\\+|\\{\\}|é|a=b", 0..8),
    ) {
        let invocation = Invocation { argv: &argv, ..Invocation::default() };
        prop_assert!(decide_on("defaults = false", invocation) > CommandDecision::Ask);
    }
}
