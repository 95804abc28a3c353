//! Hooks and the reviewer, which can only tighten.

use airlock_simulator::model::Step;
use axum::{Json, Router};
use serde_json::{Value, json};
use toml::toml;

use super::{Job, assert_has, finish, mend, reply, run, world_with, write};
use crate::world::widgets;

/// Denies whatever mentions rhubarb, and never answers about treacle.
async fn content_filter() -> String {
    async fn judge(question: String) -> Json<Value> {
        if question.contains("treacle") {
            std::future::pending::<()>().await;
        }
        Json(json!({"allow": !question.contains("rhubarb"), "reason": "No vegetables."}))
    }
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(judge)).into_future());
    url
}

#[tokio::test]
async fn a_hook_that_says_no_or_nothing_denies() {
    let url = content_filter().await;
    let url = url.as_str();
    let settings = toml! { hooks = { input = { url = url }, tool = { url = url } } };
    let mut world = world_with(widgets(), settings).await;

    let unwelcome = Job::open(&world, &world.repo, [reply()]).ask(&world, "add rhubarb");
    let script = [write("pie.txt", "rhubarb"), run(&["git", "remote"]), mend(), finish()];
    let welcome = Job::start(&world, script);
    unwelcome.ends(&world, "hook-denied").await;
    unwelcome.says(&world, "No vegetables.").await;
    let pull = welcome.delivers(&world).await;
    welcome.ends(&world, "submitted").await;
    // The hook allowed the second call, and the rules still denied it.
    assert_eq!(welcome.outcomes(&world).await, ["denied", "denied", "ok", "ok"]);
    assert_has(&welcome.results(&world)[0], "No vegetables.");
    assert!(world.repo.file(&pull.head, "pie.txt").is_err());

    world.stack.reconfigure(toml! { hooks = { tool = { timeout = "200ms" } } }).await.unwrap();
    let slow_tool = Job::start(&world, [write("tart.txt", "treacle"), reply()]);
    slow_tool.ends(&world, "answered").await;
    assert_eq!(slow_tool.outcomes(&world).await, ["denied"]);
    world.stack.reconfigure(toml! { hooks = { input = { timeout = "200ms" } } }).await.unwrap();
    let slow_input = Job::open(&world, &world.repo, [reply()]).ask(&world, "add treacle");
    slow_input.ends(&world, "hook-denied").await;
    assert!(unwelcome.requests(&world).is_empty() && slow_input.requests(&world).is_empty());
    world.finish().await;
}

#[tokio::test]
async fn the_reviewer_can_only_object() {
    let world = world_with(widgets(), toml! { agent = { reviewer = true } }).await;
    world.model.reply_for("", [Step::text(r#"{"object": false}"#)]);
    world.model.reply_for("+Hullo", [Step::text(r#"{"object": true, "reason": "Misspelt."}"#)]);
    world.model.reply_for("+Howdy", [Step::text("Looks good to me!")]);
    let greet = |words| write("greeting.txt", words);
    let nagging = Job::start(&world, [greet("Hullo\n"), finish(), finish(), mend(), finish()]);
    let unclear = Job::start(&world, [greet("Howdy\n"), finish(), reply(), reply()]);
    let barred = Job::start(&world, [write(".github/x.yml", "a: 1\n"), finish(), reply(), reply()]);
    let reviews =
        |job: &Job| job.requests(&world).iter().filter(|it| it.tools().is_empty()).count();

    nagging.delivers(&world).await;
    for result in &nagging.results(&world)[1..3] {
        assert_has(result, "Misspelt.");
    }
    assert_eq!(reviews(&nagging), 2, "the same files were put to the reviewer again");
    assert_has(&unclear.ends(&world, "refused").await.detail, "no usable answer");
    assert_has(&barred.ends(&world, "refused").await.detail, "protected-path");
    assert_eq!(reviews(&barred), 0);
    assert_eq!(world.repo.pull_requests().len(), 1);
    world.finish().await;
}
