//! The checks on a change and its text, and the commit and the pull request that pass them.

use airlock_simulator::github::{Access, Change, Permissions, Role};
use airlock_simulator::model::Step;
use toml::toml;

use super::job::{
    Job, a_note, assert_has, finish, git, new_issue, propose, roomy, shell, write, write_tokens,
};

const HOSTILE: &str = "Ask @victim. Fixes #1. [skip ci] ![x](https://evil.example/x.png) \
                       <img src=x>\n\n/deploy now\n\nSigned-off-by: Alice <alice@example.com>";

fn token() -> String {
    format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6")
}

#[track_caller]
fn assert_defused(text: &str) {
    let live = [
        " @victim",
        "Fixes #1",
        "[skip ci]",
        "](https://evil",
        "\n/deploy",
        "Signed-off-by: Alice",
    ];
    for part in live.into_iter().chain([token().as_str()]) {
        assert!(!text.contains(part), "{part:?} is live in:\n{text}");
    }
    assert_has(text, &["victim"]);
}

#[tokio::test]
async fn refusals_go_back_to_the_model_and_only_github_s_folder_is_beyond_configuration() {
    let mut world = roomy(toml! { policy = { text = { max_words = 20 } } }).await;
    let script = vec![
        shell(&format!("echo token={} > note.txt; ln -s missing link", token())),
        finish("Add a note", "A first try."),
        shell("echo plain > note.txt; rm link"),
        finish("Add a note", &"word ".repeat(21)),
        finish("Add a note", &"word ".repeat(20)),
    ];
    let job = Job::ask(&world, script).await;
    let pull = job.published(&world).await;
    let told = job.observations(&world);
    assert_has(&told[1], &["secret", "symlink", "note.txt"]);
    assert_has(&told[3], &["21 words", "20 or fewer"]);
    assert_eq!(git(&world, &["diff", "--name-only", "main", &pull.head]), "note.txt");
    assert_eq!(write_tokens(&world), 1);

    let job = Job::ask(&world, vec![Step::text("word ".repeat(50)); 4]).await;
    job.settled(&world).await;
    assert!(job.thread.comments().iter().all(|it| it.body.matches("word").count() <= 20));
    job.comment_with(&world, "word word");

    let loose = toml! {
        [policy.diff]
        allow_paths = [".github/**"]
        levels = { protected-path = "allow", held-path = "allow", symlink = "hold" }
    };
    world.stack.reconfigure(loose).await.unwrap();
    let script = vec![
        shell("mkdir .github; echo x | tee .github/notes.md .npmrc Makefile"),
        finish("Configure", "All three."),
        shell("rm -r .github"),
        finish("Configure", "Only two."),
    ];
    let job = Job::ask(&world, script).await;
    let pull = job.published(&world).await;
    assert_eq!(git(&world, &["diff", "--name-only", "main", &pull.head]), ".npmrc\nMakefile");
    assert_has(&job.observations(&world)[1], &[".github/notes.md"]);
    assert!(!pull.body.contains("No protected"), "{}", pull.body);

    let job =
        Job::ask(&world, vec![shell("ln -s greeting.txt link"), finish("Link", "Why.")]).await;
    assert_has(&job.held(&world).await.0, &["`symlink`"]);
    world.finish().await;
}

#[tokio::test]
async fn a_person_can_approve_a_large_change_with_a_link_but_not_a_huge_one() {
    let world = roomy(toml::Table::new()).await;
    let script = vec![
        shell("seq 1600 > numbers.txt; ln -s greeting.txt link"),
        finish("Count", "Far."),
        shell("seq 1400 > numbers.txt"),
        finish("Count", "Less far."),
    ];
    let job = Job::ask(&world, script).await;
    let (card, code) = job.held(&world).await;
    assert_has(&job.observations(&world)[1], &["too-many-lines", "max_lines"]);
    assert_has(&card, &["`too-many-lines`", "`symlink`", "+1400\n"]);

    world.airlock(&["approve", &code]).await.expect(0);
    job.reaches(&world, "published").await;
    assert_eq!(git(&world, &["diff", "--name-only", "main", &job.branch()]), "link\nnumbers.txt");
    world.finish().await;
}

#[tokio::test]
async fn what_is_published_is_one_fresh_commit_in_the_bot_s_name_with_harmless_text() {
    let mut world = roomy(toml! { policy = { text = { max_words = 20000 } } }).await;
    let (alice, bot) = (world.requester.clone(), world.github.bot());
    let (base, hostile) = (git(&world, &["rev-parse", "main"]), format!("{} {HOSTILE}", token()));
    let commit = "git add -A; GIT_COMMITTER_NAME=Mallory GIT_COMMITTER_EMAIL=m@evil.example git commit -qm Own --author 'Mallory <m@evil.example>'";
    let script = vec![
        shell(&format!("set -e; mv greeting.txt hello.txt; {commit}; echo 1 > a.txt; {commit}")),
        finish("Fixes #1 for @victim [skip ci]", &hostile),
    ];
    let main_advances = || {
        world.repo.push(&alice, "main", "More", &[Change::write("more.txt", "1\n")]).unwrap();
    };
    let job = Job::ask_while(&world, &new_issue(&world), script, main_advances).await;
    let pull = job.published(&world).await;
    assert!(!job.observations(&world)[0].contains("fatal"));
    let show =
        |format: &str| git(&world, &["show", "-s", &format!("--format={format}"), &pull.head]);
    assert_eq!(show("%P|%an|%cn"), format!("{base}|{0}|{0}", bot.login));
    let trailers = format!("Requested-by: alice ({})\nAirlock-Task: {}", alice.id, job.task);
    assert_eq!(show("%(trailers)"), trailers);
    assert_eq!(git(&world, &["ls-tree", "--name-only", &pull.head]), "a.txt\nhello.txt");
    for text in [&pull.title, &show("%B"), &pull.body.replace("Signed-off-by", "")] {
        assert_defused(text);
    }
    let closes = format!("Requested by @alice. Closes #{}.", job.thread.number());
    assert_has(&pull.body, &[&closes, "untested", "2 files", "`scripted`", "No secret was found"]);
    assert!(!pull.body.contains("malformed-bundle") && !pull.body.contains("<img"));

    let answer = Job::ask(&world, vec![Step::text(&hostile); 3]).await;
    answer.settled(&world).await;
    assert_defused(&answer.comment_with(&world, "Answered").replace("Signed-off-by", ""));

    // Defusing makes this longer than GitHub takes.
    let swelling = vec![write("a.txt", "1\n"), finish("Swell", &"<a".repeat(14_900))];
    let body = Job::ask(&world, swelling).await.published(&world).await.body;
    assert!(body.chars().count() <= 65_536 && body.contains("…") && body.contains("Closes #"));

    world.repo.add_user("bob", Role::Write);
    let with_teams = Permissions::usual().with("members", Access::Read);
    world.github.set_permissions(world.repo.installation().unwrap(), with_teams).unwrap();
    world.repo.set_drafts_supported(false);
    let settings = toml! {
        [policy.pull_request]
        labels = ["bot"]
        reviewers = ["bob", "acme/docs"]
        commit_format = "fix({issue}): {title}"
        sign_off = true
    };
    world.stack.reconfigure(settings).await.unwrap();
    let job = Job::ask(&world, a_note()).await;
    let pull = job.published(&world).await;
    assert!(!pull.draft);
    assert_eq!([pull.labels, pull.reviewers, pull.team_reviewers], [["bot"], ["bob"], ["docs"]]);
    let subject = format!("fix({}): MODEL title\n", job.thread.number());
    let sign_off = format!("\nSigned-off-by: {} <", bot.login);
    assert_has(&world.repo.commit_message(&pull.head).unwrap(), &[&subject, &sign_off]);

    let only_drafts = toml! { policy = { pull_request = { draft_fallback = false } } };
    world.stack.reconfigure(only_drafts).await.unwrap();
    Job::ask(&world, propose("b.txt", "2")).await.dropped(&world, "drafts-unsupported").await;
    world.finish().await;
}
