use airlock_simulator::github::{Branches, Rule, Ruleset};
use serde_json::{Value, json};

use super::world::{Answer, NO_BODY, World, each};

async fn tree(world: &World, entries: Value) -> Answer {
    let base = world.get("branches/main").await.is(200)["commit"]["commit"]["tree"]["sha"].take();
    world.send("POST git/trees", json!({"base_tree": base, "tree": entries})).await
}

/// A commit on `main` that writes one file.
async fn commit(world: &World, path: &str, author: Option<Value>) -> Value {
    let tree =
        tree(world, json!([{"path": path, "mode": "100644", "content": "new"}])).await.is(201);
    let parent = world.repo.branch("main");
    let mut commit = json!({"message": "Change", "tree": tree["sha"], "parents": [parent]});
    if let Some(author) = author {
        commit["author"] = author;
    }
    world.send("POST git/commits", commit).await.is(201)
}

async fn create_ref(world: &World, branch: &str, commit: &Value) -> Answer {
    let body = json!({"ref": format!("refs/heads/{branch}"), "sha": commit["sha"]});
    world.send("POST git/refs", body).await
}

#[tokio::test]
async fn a_tree_made_through_the_api_equals_the_one_git_makes() {
    let world = World::new().await;
    let checkout = world.checkout().await;
    checkout.git("rm README.md").await.unwrap();
    checkout.commit("src/data", [0, 255]).await;
    let blob = json!({"content": "AP8=", "encoding": "base64"});
    let blob = world.send("POST git/blobs", blob).await.is(201)["sha"].take();
    let entry = |path, sha| json!({"path": path, "mode": "100644", "type": "blob", "sha": sha});
    let entries = json!([entry("src/data", &blob), entry("README.md", &Value::Null)]);
    let made = tree(&world, entries).await.is(201);
    let id = checkout.git("rev-parse HEAD^{tree}").await.unwrap();
    assert_eq!(made["sha"], id);
    let listed = world.get(&format!("git/trees/{id}?recursive=1")).await.is(200);
    assert_eq!(each(&listed["tree"], "path"), json!(["src", "src/data"]));
    let read = world.get(&format!("git/blobs/{}", blob.as_str().unwrap())).await.is(200);
    assert_eq!(read["content"], "AP8=\n");
    let folder = json!([{"path": "lib", "mode": "040000", "sha": made["tree"][0]["sha"]}]);
    assert_eq!(
        each(&tree(&world, folder).await.is(201)["tree"], "path"),
        json!(["README.md", "lib"])
    );

    for bad in [
        entry("missing", &Value::Null),
        entry(".git/config", &blob),
        entry("file", &made["sha"]),
        json!({"path": "both", "mode": "100644", "sha": blob, "content": ""}),
    ] {
        tree(&world, json!([bad])).await.is(422);
    }
}

#[tokio::test]
async fn only_a_commit_without_an_author_is_verified_and_meets_required_signatures() {
    let world = World::new().await;
    let signatures = Ruleset::new(2, [Rule::RequiredSignatures]);
    world.repo.set_rulesets([Ruleset { branches: Branches::All, ..signatures }]);
    let authored = commit(&world, "a", Some(json!({"name": "A", "email": "a@example.com"}))).await;
    assert_eq!(authored["verification"]["verified"], false);
    create_ref(&world, "agent/1", &authored).await.says(422, "verified signatures");
    let signed = commit(&world, "a", None).await;
    assert_eq!(signed["verification"]["verified"], true);
    create_ref(&world, "agent/1", &signed).await.is(201);
    let path = format!("git/commits/{}", signed["sha"].as_str().unwrap());
    assert_eq!(world.get(&path).await.is(200), signed);
    assert_eq!(world.get("commits/agent/1").await.is(200)["author"]["login"], "airlock[bot]");
}

#[tokio::test]
async fn refs_move_forward_unless_forced_and_obey_the_rules() {
    let world = World::new().await;
    let (one, other) = (commit(&world, "one", None).await, commit(&world, "other", None).await);
    let workflow = commit(&world, ".github/workflows/ci.yml", None).await;
    create_ref(&world, "agent/1", &workflow).await.is(403);
    create_ref(&world, "agent/1", &one).await.is(201);
    create_ref(&world, "agent/1", &one).await.says(422, "already exists");
    create_ref(&world, "agent", &one).await.is(422);
    let patch = async |branch: &str, force: bool| {
        let body = json!({"sha": other["sha"], "force": force});
        world.send(&format!("PATCH git/refs/heads/{branch}"), body).await
    };
    patch("main", false).await.says(422, "through a pull request");
    patch("agent/1", false).await.says(422, "not a fast forward");
    patch("agent/1", true).await.is(200);
    let forced = world.github.read(|state| state.bot_ref_updates()).into_iter().map(|it| it.forced);
    assert_eq!(forced.collect::<Vec<_>>(), [false, true]);

    assert_eq!(world.get("git/ref/heads/agent%2F1").await.is(200)["object"]["sha"], other["sha"]);
    world.get("git/ref/heads/agent").await.is(404);
    let matching = world.get("git/matching-refs/heads/agent/").await.is(200);
    assert_eq!(each(&matching, "ref"), json!(["refs/heads/agent/1"]));
    let compared = world.get("compare/main...agent/1").await.is(200);
    assert_eq!(
        (&compared["status"], each(&compared["files"], "filename")),
        (&json!("ahead"), json!(["other"]))
    );
    world.push("main", "later", "");
    assert_eq!(world.get("compare/main...agent/1").await.is(200)["status"], "diverged");
    world.send("DELETE git/refs/heads/main", NO_BODY).await.is(422);
    world.send("DELETE git/refs/heads/agent/1", NO_BODY).await.is(204);
    world.send("DELETE git/refs/heads/agent/1", NO_BODY).await.says(422, "does not exist");
}
