//! A `git push`: judged in quarantine, then refused in GitHub's words or handed to git.

use super::http::{Answer, Reply};
use super::repository::Repository;
use super::rules::{self, NEEDS_PULL_REQUEST, RefChange, Refusal};
use super::smart_http::{Admitted, cgi_reply};
use super::{Permissions, Result, State};

struct Push<'a> {
    changes: Vec<RefChange>,
    side_band: bool,
    pack: &'a [u8],
}

pub(crate) fn receive(state: &mut State, admitted: &Admitted, body: &[u8]) -> Answer {
    let push = parse(body).ok_or_else(|| Reply::error(400, "Malformed push"))?;
    let repo = state.repo(admitted.repo);
    if let Some((name, refusal)) = judge(repo, &admitted.permissions, &push)? {
        let reply = Reply::raw(200, report(&push, name, &refusal));
        return Ok(reply.header("content-type", "application/x-git-receive-pack-result"));
    }
    let git = repo.git.clone();
    let before: Vec<_> = push.changes.iter().map(|change| git.tip(&change.name)).collect();
    let output = admitted.backend.run(&["http-backend"], body)?;
    let bot = state.app.bot.clone();
    for (change, old) in push.changes.into_iter().zip(before) {
        let new = git.tip(&change.name);
        if new != old {
            state.ref_moved(admitted.repo, &bot, RefChange { name: change.name, old, new })?;
        }
    }
    let blank = output.windows(4).position(|window| window == b"\r\n\r\n");
    let (head, body) = output.split_at(blank.map_or(output.len(), |at| at + 4));
    Ok(cgi_reply(&String::from_utf8_lossy(head), body.to_vec().into()))
}

/// Reads the packet lines `<old> <new> <ref>` that come before the pack.
fn parse(mut body: &[u8]) -> Option<Push<'_>> {
    let (mut changes, mut side_band) = (Vec::new(), false);
    loop {
        let length = usize::from_str_radix(str::from_utf8(body.get(..4)?).ok()?, 16).ok()?;
        if length == 0 {
            return Some(Push { changes, side_band, pack: &body[4..] });
        }
        let line = str::from_utf8(body.get(4..length)?).ok()?;
        body = &body[length..];
        let (command, capabilities) = line.split_once('\0').unwrap_or((line, ""));
        side_band |= capabilities.contains("side-band");
        let commit = |id: &str| match id.bytes().all(|digit| digit == b'0') {
            true => Some(None),
            false => id.parse().ok().map(Some),
        };
        match command.trim_end().split(' ').collect::<Vec<_>>()[..] {
            ["shallow", _] => {}
            [old, new, name] => {
                changes.push(RefChange { name: name.into(), old: commit(old)?, new: commit(new)? });
            }
            _ => return None,
        }
    }
}

/// The first refused ref. The objects of a refused push never enter the repository.
fn judge<'a>(
    repo: &Repository,
    permissions: &Permissions,
    push: &'a Push,
) -> Result<Option<(&'a str, Refusal)>> {
    let quarantine = tempfile::tempdir_in(&repo.git.dir)?;
    let git = repo.git.clone().with("GIT_OBJECT_DIRECTORY", quarantine.path());
    let git = git.with("GIT_ALTERNATE_OBJECT_DIRECTORIES", repo.git.dir.join("objects"));
    if !push.pack.is_empty() {
        git.run(&["index-pack", "--stdin", "--fix-thin"], push.pack)?;
    }
    for change in &push.changes {
        if let Some(refusal) = rules::judge(repo, &git, permissions, change)? {
            return Ok(Some((&change.name, refusal)));
        }
    }
    Ok(None)
}

fn report(push: &Push, name: &str, refusal: &Refusal) -> String {
    let (reason, explanation) = match refusal {
        Refusal::Workflow(path) => (
            format!(
                "refusing to allow a GitHub App to create or update workflow `{path}` \
                 without `workflows` permission"
            ),
            String::new(),
        ),
        Refusal::Rules(violations) => (
            "push declined due to repository rule violations".to_owned(),
            format!(
                "error: GH013: Repository rule violations found for {name}.\n\n- {}\n",
                violations.join("\n\n- ")
            ),
        ),
        Refusal::Classic => (
            "protected branch hook declined".to_owned(),
            format!(
                "error: GH006: Protected branch update failed for {name}.\n\n- {NEEDS_PULL_REQUEST}\n"
            ),
        ),
        Refusal::HiddenRef => ("deny updating a hidden ref".to_owned(), String::new()),
    };
    let packet = |text: &str| format!("{:04x}{text}", text.len() + 4);
    let mut lines = vec![packet("unpack ok\n")];
    lines.extend(push.changes.iter().map(|it| packet(&format!("ng {} {reason}\n", it.name))));
    lines.push("0000".to_owned());
    if !push.side_band {
        return lines.concat();
    }
    let data: String = lines.iter().map(|line| packet(&format!("\x01{line}"))).collect();
    format!("{}{data}0000", packet(&format!("\x02{explanation}")))
}
