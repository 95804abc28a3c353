#![allow(clippy::unwrap_used)]

mod content;
mod dependencies;
mod paths;
mod requests;
mod settings;
mod stale_locks;

use airlock_diff_rules::{Change, Judgement, Line, Mode, Settings, Version, judge};

fn file(content: &str) -> Option<Version> {
    Some(Version { mode: Mode::File, content: content.into() })
}

fn added(path: &str, content: &str) -> Change {
    let lines = content.split_terminator('\n').zip(1..);
    let added = lines.map(|(text, number)| Line { number, text: text.to_owned() }).collect();
    Change { path: path.into(), old: None, new: file(content), added, removed: 0 }
}

fn edited(path: &str, old: &str, new: &str) -> Change {
    let mut change = added(path, new);
    change.added.retain(|line| old.lines().all(|kept| kept != line.text));
    let removed = old.lines().filter(|&line| new.lines().all(|kept| kept != line)).count() as u64;
    Change { old: file(old), removed, ..change }
}

fn deleted(path: &str, content: &str) -> Change {
    Change { new: None, ..edited(path, content, "") }
}

fn judge_with(settings: &str, changes: &[Change]) -> Judgement {
    judge(changes, &toml::from_str::<Settings>(settings).unwrap(), None)
}

/// The verdict and the rules behind it, such as `refuse symlink held-path`.
fn summary(judgement: &Judgement) -> String {
    let rules = judgement.findings.iter().map(|finding| format!(" {}", finding.rule));
    format!("{}{}", judgement.verdict, rules.collect::<String>())
}

#[track_caller]
fn check_with(settings: &str, change: Change, expected: &str) {
    let changes = [change];
    assert_eq!(summary(&judge_with(settings, &changes)), expected, "{:?}", changes[0]);
}

#[track_caller]
fn check(change: Change, expected: &str) {
    check_with("", change, expected);
}
