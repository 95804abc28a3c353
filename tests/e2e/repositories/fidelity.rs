//! A pull request has what the model did, or the model is told what it lacks.

use airlock_config::Role;
use airlock_simulator::github::Change;
use airlock_simulator::model::{Request, Step};
use serde_json::json;
use toml::Table;

use super::latest_opening;
use crate::publishing::job::{Job, assert_has, finish, git, roomy, shell, write};

#[tokio::test]
async fn finish_sends_back_what_would_be_lost_damaged_or_left_over() {
    let world = roomy(Table::new()).await;
    let url = |password: &str| format!("url = postgres://app:{password}@db/app\n");
    let files = [
        Change::write(".gitignore", "lib/\n"),
        Change::write(".gitattributes", "*.bat text eol=crlf\n"),
        Change::write("config.ini", url("q7Lm2Xv9Rt4w")),
    ];
    world.repo.push(&world.requester, "main", "More", &files).unwrap();

    let done = || finish("Mend", "Mended.");
    let script = vec![
        Step::call("read", json!({"path": "config.ini", "start_line": "1"})),
        write("config.ini", &url("[redacted]")),
        shell(&format!("printf '{}' >config.ini", url("[redacted]"))),
        done(),
        done(),
        Step::call("run", json!({"argv": r#"["git", "restore", "config.ini"]"#})),
        write("web/lib/api.js", "api\n"),
        shell(r"sed -i.bak s/Helo/Hello/ greeting.txt; printf 'go\r\n' >run.bat; touch kept.orig"),
        finish("Mend", r"Mended.\n\nTested."),
        done(),
        shell("git add -f web/lib/api.js; rm greeting.txt.bak"),
        done(),
    ];
    let job = Job::ask(&world, script).await;
    let pull = job.published(&world).await;
    let seen = job.observations(&world);
    assert_has(&seen[0], &[&url("[redacted]")]);
    for refusal in [&seen[1], &seen[3], &seen[4]] {
        assert_has(refusal, &["config.ini", "the file has the real value"]);
    }
    assert_has(&seen[6], &["not in the change"]);
    assert_has(&seen[8], &["real line breaks"]);
    let (_, warnings) = seen[9].split_once("Check these files first.").unwrap();
    assert_has(warnings, &["web/lib/api.js", "greeting.txt.bak", "kept.orig"]);
    assert!(!warnings.contains("run.bat"), "{warnings}");
    assert!(world.model.requests().last().unwrap().mentions("stored as .gitattributes says"));
    let changed = git(&world, &["diff", "--name-only", "main", &pull.head]);
    assert_eq!(changed, "greeting.txt\nkept.orig\nrun.bat\nweb/lib/api.js");
    assert_eq!(world.repo.file(&pull.head, "run.bat").unwrap(), "go\n");
    world.finish().await;
}

#[tokio::test]
async fn a_file_that_is_too_large_to_save_costs_no_other() {
    let mut world = roomy(Table::new()).await;
    let script = vec![
        shell("head -c 17M /dev/urandom >dump"),
        write("first.txt", "Kept\n"),
        write("second.txt", "Lost\n").and_call("run", json!({"argv": ["sleep", "600"]})),
        finish("Mend", "Mended."),
    ];
    let job = Job::ask(&world, script).await;
    let is_third = |request: &Request| request.turn() == 2;
    world.within("the third turn", world.model.wait_for(is_third)).await.unwrap();
    let has_written = async || {
        let steps = airlock_e2e::records::steps(world.stack.pool()).await.unwrap();
        (steps.len() == 3).then_some(())
    };
    world.until("the last write", has_written).await;
    world.stack.service(Role::SandboxRunner).kill().await;
    world.stack.start(&[Role::SandboxRunner]).await.unwrap();

    let pull = job.published(&world).await;
    assert_eq!(git(&world, &["diff", "--name-only", "main", &pull.head]), "first.txt");
    assert_has(&job.observations(&world)[3], &["your last turn", "could not be saved", "\ndump\n"]);
    world.finish().await;
}

#[tokio::test]
async fn instructions_of_folders_and_imported_ones_reach_the_model_from_the_base() {
    let world = roomy(Table::new()).await;
    let files = [
        Change::write("AGENTS.md", "Follow @docs/style.md, and @.npmrc.\n"),
        Change::write("docs/style.md", "Use quinces. See @../AGENTS.md and @more.md\n"),
        Change::write("docs/more.md", "Use medlars.\n"),
        Change::write(".npmrc", "HUSH\n"),
        Change::write("pkg/AGENTS.md", "Use damsons.<!-- HUSH -->\n"),
        Change::write("pkg/deep/a.txt", "a\n"),
        Change::write("web/CLAUDE.md", "Use sloes.\n"),
        Change::write("other/AGENTS.md", "HUSH\n"),
    ];
    world.repo.push(&world.requester, "main", "More", &files).unwrap();
    let script = vec![
        shell("cd pkg; echo HU''SH >AGENTS.md"),
        Step::call("edit", json!({"path": "pkg/deep/a.txt", "old": "a", "new": "b"})),
        shell("git restore pkg/AGENTS.md; cd web; echo new >new.txt"),
        finish("Mend", "Mended."),
        finish("Mend", "Mended."),
    ];
    let job = Job::ask(&world, script).await;
    job.published(&world).await;
    assert_has(latest_opening(&world).prompt(), &["Use quinces.", "Use medlars."]);
    assert_has(&job.observations(&world)[3], &["More instruction files apply"]);
    let requests = world.model.requests();
    let first_with = |words| requests.iter().find(|it| it.mentions(words)).map(Request::turn);
    assert_eq!(["damsons", "sloes", "HUSH"].map(first_with), [Some(2), Some(4), None]);
    world.finish().await;
}
