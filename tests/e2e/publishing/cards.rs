//! What an approver is shown is what is pushed.

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use proptest::strategy::ValueTree as _;
use proptest::test_runner::TestRunner;
use proptest::{collection::vec, prelude::*, sample::select};
use toml::toml;

use super::job::{Job, assert_has, finish, roomy, shell, write};
use crate::world::{APPROVED, World};

const ESCAPED: &str = "\\ The line above is written with escapes";
const CASES: usize = 6;

/// With the diff's `+` before it, the last line is as long as a key's first.
fn disguised_code() -> String {
    let (armour, name) = ("PRIVATE KEY-----", "aB3dE5gH7jK9m".repeat(3));
    format!("# -----BEGIN {armour}\nComment: str = print(\"x\")\n{name} = 1\n")
}

/// Files of lines that look like keys, fences, markers and parts of a diff or of a card.
fn files() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let words = [
        "```",
        "~~~",
        "````diff",
        "<!-- airlock:0123456789abcdef -->",
        "<!--",
        "</code></pre>",
        "[redacted]",
        "diff --git a/x b/x",
        "++ b/x",
        "@@ -1 +1 @@",
        "\\ No newline at end of file",
        ESCAPED,
        "\\x41",
        "@airlock approve",
        "␍",
        "\r",
        "\t",
        " ",
        "\0",
        "\u{202E}",
        "\u{2028}",
        "é",
    ];
    let piece = prop_oneof![
        12 => select(words.to_vec()).prop_map(|word| word.as_bytes().to_vec()),
        6 => Just(b"\n".to_vec()),
        1 => Just(format!("\n{}", disguised_code()).into_bytes()),
        1 => Just(vec![b'`'; 70]),
        1 => Just(vec![0xE9]),
    ];
    vec(vec(piece, 1..30).prop_map(|pieces| pieces.concat()), 4..8)
}

fn output(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?}");
    output.stdout
}

/// The diff on the page that GitHub's own parser makes of a card.
fn rendered_diff(card: &str) -> String {
    let html = String::from_utf8(output(&mut Command::new("cmark-gfm"), card.as_bytes())).unwrap();
    let (_, code) = html.rsplit_once("<pre><code class=\"language-diff\">").unwrap();
    let (code, _) = code.split_once("</code></pre>").unwrap();
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&")];
    entities.iter().fold(code.to_owned(), |text, (name, c)| text.replace(name, c))
}

fn unescaped(line: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), line);
    while let Some((plain, escape)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let hex = escape.strip_prefix('x').map(|it| u8::from_str_radix(&it[..2], 16).unwrap());
        bytes.push(hex.unwrap_or(b'\\'));
        rest = &escape[if hex.is_some() { 3 } else { 1 }..];
    }
    [bytes, rest.into()].concat()
}

/// The new files that a careful reader finds in a shown diff.
fn files_shown(diff: &str) -> BTreeMap<String, Vec<u8>> {
    let (mut files, mut lines) = (Vec::new(), diff.split_terminator('\n').peekable());
    while let Some(line) = lines.next() {
        if let Some(names) = line.strip_prefix("diff --git a/") {
            files.push((names.split(' ').next().unwrap().to_owned(), Vec::new()));
            lines.find(|line| line.starts_with("@@"));
        } else if let Some(added) = line.strip_prefix('+') {
            let bytes = match lines.next_if_eq(&ESCAPED) {
                Some(_) => unescaped(added),
                None => added.replace('␍', "\r").into_bytes(),
            };
            files.last_mut().unwrap().1.extend(bytes.into_iter().chain([b'\n']));
        } else {
            assert_eq!(line, "\\ No newline at end of file");
            files.last_mut().unwrap().1.pop();
        }
    }
    files.into_iter().collect()
}

fn files_pushed(world: &World, branch: &str) -> BTreeMap<String, Vec<u8>> {
    let git = |arguments: &[&str]| {
        output(Command::new("git").arg("--git-dir").arg(world.repo.path()).args(arguments), &[])
    };
    let names = String::from_utf8(git(&["diff", "--name-only", "main", branch])).unwrap();
    let file = |name: &str| (name.to_owned(), git(&["show", &format!("{branch}:{name}")]));
    names.lines().map(file).collect()
}

#[tokio::test]
async fn the_card_the_commit_and_what_the_model_left_are_the_same_bytes() {
    // Under the default levels, most of these would be refused before anybody saw them.
    let world = roomy(toml! {
        [policy.diff]
        hold_paths = ["*"]
        levels = { binary-file = "hold", bidi-character = "hold", invisible-character = "hold" }
    })
    .await;
    let mut runner = TestRunner::default();
    for _ in 0..CASES {
        let contents = files().new_tree(&mut runner).unwrap().current();
        let left: BTreeMap<_, _> = (0..).map(|n| format!("file{n}")).zip(contents).collect();
        let mut script = String::new();
        for (name, content) in &left {
            let octal: String = content.iter().map(|byte| format!("\\{byte:03o}")).collect();
            writeln!(script, "printf '{octal}' > {name}").unwrap();
        }
        let job = Job::ask(&world, vec![shell(&script), finish("Add files", "As asked.")]).await;
        let (card, code) = job.held(&world).await;
        assert_eq!(files_shown(&rendered_diff(&card)), left, "{card}");
        let read = world.airlock(&["tasks", "diff", &job.task]).await.expect(0);
        assert_eq!(files_shown(&read.stdout), left);

        world.airlock(&["approve", &code]).await.expect(0);
        job.reaches(&world, "published").await;
        assert_eq!(files_pushed(&world, &job.branch()), left);
    }
    world.finish().await;
}

/// Proposes a held file whose diff takes two comments.
async fn ask_for_a_long_file(world: &World) -> Job {
    let script = shell("for n in $(seq 200); do printf 'MODEL %0400d\\n' $n; done > Makefile");
    Job::ask(world, vec![script, finish("Add targets", "As asked.")]).await
}

#[tokio::test]
async fn a_long_diff_is_whole_in_the_comments_before_its_card_or_is_pointed_to() {
    let mut world = roomy(toml::Table::new()).await;
    let job = ask_for_a_long_file(&world).await;
    let (card, code) = job.held(&world).await;
    let labels = ["**Part 1 of 2**", "**Part 2 of 2**"];
    let parts = labels.map(|label| job.comment_with(&world, label));
    let mut bodies = Vec::from_iter(job.thread.comments().into_iter().map(|it| it.body));
    bodies.retain(|body| *body == card || body.starts_with("**Part "));
    assert_eq!(bodies, [&*parts[0], &*parts[1], &*card]);

    job.thread.comment(&world.requester, &format!("@airlock approve {code}"));
    job.reaches(&world, "published").await;
    let shown: String = parts.iter().map(|part| rendered_diff(part)).collect();
    assert_eq!(files_shown(&shown), files_pushed(&world, &job.branch()));
    for label in labels {
        let mut closed = job.thread.comments();
        closed.retain(|it| it.body.contains(label));
        assert!(matches!(&closed[..], [only] if only.body.contains("no longer waiting")));
    }

    // The code alone approves nothing where the card, or one of its parts, is missing.
    for deleted in ["needs approval before", labels[1]] {
        let job = ask_for_a_long_file(&world).await;
        let (_, code) = job.held(&world).await;
        let saying =
            |text: &str| job.thread.comments().into_iter().rfind(|it| it.body.contains(text));
        job.thread.delete_comment(&world.requester, &saying(deleted).unwrap()).unwrap();
        job.thread.comment(&world.requester, &format!("@airlock approve {code}"));
        let refusal = "The whole change was not on its thread";
        world.bot_says(refusal).await;
        let answer = world.until("the answer on this thread", async || saying(refusal)).await;
        assert_has(&answer.body, &["`airlock approve`"]);
        job.reaches(&world, "held").await;
    }

    let tight = toml! { policy = { daily = { comments_per_thread = 3 } } };
    world.stack.reconfigure(tight).await.unwrap();
    let job = ask_for_a_long_file(&world).await;
    assert_has(&job.held(&world).await.0, &["comments_per_thread", "airlock tasks diff"]);
    assert!(job.thread.comments().iter().all(|comment| !comment.body.contains("MODEL")));
    world.bot_says("of the diff of change").await;
    world.bot_says(APPROVED).await;
    world.finish().await;
}

#[tokio::test]
async fn code_that_is_dressed_as_a_key_is_shown_and_a_real_credential_is_not() {
    let mut world = roomy(toml::Table::new()).await;
    let script = vec![write("setup.py", &disguised_code()), finish("Set up", "As asked.")];
    let (card, _) = Job::ask(&world, script).await.held(&world).await;
    assert_eq!(files_shown(&rendered_diff(&card))["setup.py"], disguised_code().as_bytes());

    // One that the base has is redacted in its own line alone.
    let token = format!("ghp_{}", "aB3dE5gH7".repeat(4));
    let base = [airlock_simulator::github::Change::write("Makefile", format!("T={token}\nold\n"))];
    world.repo.push(&world.requester, "main", "Leak", &base).unwrap();
    let script = vec![shell("sed -i s/old/new/ Makefile"), finish("Renew", "As asked.")];
    let (card, _) = Job::ask(&world, script).await.held(&world).await;
    assert_has(&card, &[" T=[redacted]\n-old\n+new\n"]);
    assert!(!card.contains(&token), "{card}");

    // One that the change adds is for the operator's eyes only.
    let softened = toml! { policy = { diff = { levels = { secret = "hold" } } } };
    world.stack.reconfigure(softened).await.unwrap();
    let script = vec![shell("cp Makefile copy.txt"), finish("Copy", "As asked.")];
    let job = Job::ask(&world, script).await;
    assert!(!job.held(&world).await.0.contains(&token));
    let read = world.airlock(&["tasks", "diff", &job.task]).await.expect(0);
    assert_has(&read.stdout, &[&format!("+T={token}\n")]);
    world.finish().await;
}
