use airlock_simulator::github::{Change, InlineComment, ReviewState, Role, Subject};
use serde_json::{Value, json};

use super::world::{NO_BODY, World, each};

fn proposal(head: &str) -> Value {
    json!({"title": "Fix", "head": head, "base": "main", "draft": true})
}

#[tokio::test]
async fn history_is_filtered_by_time_and_state_and_names_its_actors() {
    let world = World::new().await;
    let (maintainer, stranger) = (&world.maintainer, &world.github.user("stranger"));
    let day = |day: u8| format!("2024-05-0{day}T00:00:00Z").parse().unwrap();
    let old = world.repo.at(day(1)).with_number(7).with_id(700).open_issue(stranger, "Old", "");
    old.at(day(2)).with_id(42).comment(stranger, "First");
    old.at(day(3)).label(maintainer, "bug");
    old.at(day(3)).assign(maintainer, maintainer);
    old.at(day(4)).close(maintainer);
    world.repo.open_issue(maintainer, "New", "").comment(maintainer, "Second");

    for (path, field, expected) in [
        ("issues", "number", json!([8])),
        ("issues?state=all", "number", json!([8, 7])),
        ("issues?state=all&labels=bug", "id", json!([700])),
        ("issues?state=closed&since=2024-05-04T00:00:00Z", "number", json!([7])),
        ("issues?state=closed&since=2024-05-04T00:00:01Z", "number", json!([])),
        ("issues/comments?sort=updated&direction=desc", "body", json!(["Second", "First"])),
        ("issues/comments?since=2024-05-03T00:00:00Z", "body", json!(["Second"])),
        ("issues/7/comments", "id", json!([42])),
        ("issues/7/events", "event", json!(["labeled", "assigned", "closed"])),
        ("issues/events", "event", json!(["closed", "assigned", "labeled"])),
        ("issues/7/timeline", "event", json!(["commented", "labeled", "assigned", "closed"])),
    ] {
        assert_eq!(each(&world.get(path).await.is(200), field), expected, "{path}");
    }
    let labeled = &world.get("issues/7/events").await.is(200)[0];
    assert_eq!(labeled["actor"]["login"], "maintainer");
    assert_eq!(labeled["created_at"], "2024-05-03T00:00:00Z");
    world.get("issues?since=yesterday").await.is(422);
    world.get("issues/9").await.is(404);
}

#[tokio::test]
async fn roles_fold_and_accounts_are_found_in_any_case() {
    let world = World::new().await;
    world.repo.add_user("triager", Role::Triage);
    world.github.user("stranger");
    for (login, permission) in [("MAINTAINER", "write"), ("triager", "read"), ("stranger", "none")]
    {
        let answer = world.get(&format!("collaborators/{login}/permission")).await.is(200);
        assert_eq!(answer["permission"], permission);
    }
    world.get("collaborators/nobody/permission").await.is(404);
    let bot = world.get("/users/airlock%5Bbot%5D").await.is(200);
    assert_eq!((&bot["type"], &bot["id"]), (&json!("Bot"), &json!(world.github.bot().id)));
    assert_eq!(world.get(&format!("/user/{}", bot["id"])).await.is(200), bot);
}

#[tokio::test]
async fn comments_are_limited_edited_reacted_to_and_deleted() {
    let world = World::new().await;
    let issue = world.repo.open_issue(&world.maintainer, "Issue", "");
    let post = async |body: &str| world.send("POST issues/1/comments", json!({"body": body})).await;
    post(&"é".repeat(65_537)).await.says(422, "Body is too long (maximum is 65536 characters)");
    post(" ").await.is(422);
    let path = format!("issues/comments/{}", post(&"é".repeat(65_536)).await.is(201)["id"]);
    world.send(&format!("PATCH {path}"), json!({"body": "Done"})).await.is(200);
    assert_eq!(world.get(&path).await.is(200)["body"], "Done");
    assert_eq!(issue.comments()[0].earlier_bodies, ["é".repeat(65_536)]);

    for target in [path.as_str(), "issues/1"] {
        for (content, status) in [("eyes", 201), ("eyes", 200), ("wave", 422)] {
            let line = format!("POST {target}/reactions");
            world.send(&line, json!({"content": content})).await.is(status);
        }
    }
    assert_eq!(world.github.read(|state| state.reactions[1].subject), Subject::Issue(1));
    world.send("POST issues/1/labels", json!({"labels": []})).await.is(422);
    world.send("POST issues/1/labels", json!({"labels": ["agent"]})).await.is(200);
    assert_eq!(issue.issue().labels, ["agent"]);
    world.send(&format!("DELETE {path}"), NO_BODY).await.is(204);
    world.get(&path).await.is(404);
}

#[tokio::test]
async fn a_pull_request_needs_a_branch_with_commits_and_no_twin() {
    let world = World::new().await;
    let open = async || world.send("POST pulls", proposal("agent/1")).await;
    open().await.says(422, r#""field":"head","code":"invalid""#);
    world.repo.set_branch(&world.maintainer, "agent/1", "main").unwrap();
    open().await.says(422, "No commits between main and agent/1");
    world.push("agent/1", "README.md", "Hello\n");
    world.repo.set_drafts_supported(false);
    let no_drafts = open().await.is(422);
    assert_eq!(no_drafts["message"], "Draft pull requests are not supported in this repository.");
    world.repo.set_drafts_supported(true);
    let blind = world.token(json!({"permissions": {"pull_requests": "write"}})).await;
    world.send_as(&blind, "POST pulls", proposal("agent/1")).await.says(422, "not all refs");
    let pull = open().await.is(201);
    assert_eq!([&pull["additions"], &pull["deletions"], &pull["commits"]], [1, 1, 1]);
    open().await.says(422, "A pull request already exists for acme:agent/1.");
    world.send("PATCH pulls/1", json!({"state": "closed", "title": "Withdrawn"})).await.is(200);
    open().await.is(201);

    for (query, expected) in [
        ("head=acme:agent/1&state=all", json!([2, 1])),
        ("head=acme:agent/1", json!([2])),
        ("head=acme:other", json!([])),
        ("head=other", json!([2])),
    ] {
        assert_eq!(each(&world.get(&format!("pulls?{query}")).await.is(200), "number"), expected);
    }
    world.github.user("stranger");
    for (login, status) in [("stranger", 422), ("maintainer", 201)] {
        world
            .send("POST pulls/2/requested_reviewers", json!({"reviewers": [login]}))
            .await
            .is(status);
    }
    assert_eq!(world.repo.pull_requests()[1].reviewers, ["maintainer"]);
    world.repo.delete_branch(&world.maintainer, "agent/1").unwrap();
    assert!(!world.repo.pull_requests()[1].open);
    world.send("PATCH pulls/2", json!({"state": "open"})).await.is(422);
}

#[tokio::test]
async fn a_fork_is_proposed_reviewed_and_merged() {
    let world = World::new().await;
    let (maintainer, stranger) = (&world.maintainer, &world.github.user("stranger"));
    let fork = world.repo.fork(stranger).unwrap();
    fork.push(stranger, "fix", "Fix", &[Change::write("README.md", "Hallo\n")]).unwrap();
    let pull = world.repo.open_pull_request_from(stranger, &fork, "fix", "Fix", "").unwrap();
    let inline = [InlineComment::new("README.md", 1, "With an e")];
    let review = pull.review(maintainer, ReviewState::ChangesRequested, "Nearly", &inline).unwrap();
    let head =
        fork.push(stranger, "fix", "Again", &[Change::write("README.md", "Hello\n")]).unwrap();
    assert_eq!(world.repo.refs().unwrap()["refs/pull/1/head"], head);
    assert!(world.repo.diff("main", "refs/pull/1/head").unwrap().ends_with("-Helo\n+Hello\n"));

    let reviews = world.get("pulls/1/reviews").await.is(200);
    assert_eq!(each(&reviews, "state"), json!(["CHANGES_REQUESTED"]));
    let path = format!("pulls/1/reviews/{}", review.id);
    assert_eq!(world.get(&path).await.is(200), reviews[0]);
    let comment = format!("pulls/comments/{}", review.comments[0].id);
    let expected = json!([world.get(&comment).await.is(200)]);
    for list in ["pulls/comments", "pulls/1/comments", &format!("{path}/comments")] {
        assert_eq!(world.get(list).await.is(200), expected);
    }
    world.send(&format!("POST {comment}/reactions"), json!({"content": "+1"})).await.is(201);

    pull.merge(maintainer).unwrap();
    let merged = world.get("pulls/1").await.is(200);
    assert_eq!(
        (&merged["merged"], &merged["head"]["repo"]["id"]),
        (&json!(true), &json!(fork.id()))
    );
    assert!(world.get("issues/1").await.is(200)["pull_request"]["merged_at"].is_string());
    assert_eq!(world.repo.file("main", "README.md").unwrap(), "Hello\n");
    assert!(pull.merge(maintainer).is_err());
}
