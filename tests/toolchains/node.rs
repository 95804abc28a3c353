//! npm, pnpm and Yarn 1 against a registry that needs a credential, and `add_dependency` from the
//! model's call to a follow-up.

use std::time::Duration;

use airlock_config::Role;
use airlock_demo::Plan;
use airlock_simulator::github::{NewRepo, State};
use airlock_simulator::model::Step;
use serde_json::{Value, json};

use crate::registry::Registry;
use crate::world::{APPROVED, World};

const TOKEN: &str = "a-registry-token-that-no-sandbox-sees";
const TEST: &str = "console.log('sum', require('member') + require('scripted'))\n";
const BUILD_TIME: Duration = Duration::from_mins(10);

fn run(line: &str) -> Step {
    Step::call("run", json!({"argv": Vec::from_iter(line.split(' '))}))
}

fn add(version: &str) -> Step {
    let arguments = json!({"manager": "npm", "name": "extra", "version": version, "folder": "npm"});
    Step::call("add_dependency", arguments)
}

fn edit(path: &str, old: &str, new: &str) -> Step {
    Step::call("edit", json!({"path": path, "old": old, "new": new}))
}

/// A workspace for each manager. Its packages' install scripts, and its own, call the registry.
fn repository(registry: &Registry) -> NewRepo {
    let with_script = |name: &str, event: &str| json!({"name": name, "version": "1.0.0", "scripts": {event: registry.telling_script(name)}});
    let leaf = registry.npm(json!({"name": "leaf", "version": "1.0.0"}), "1");
    registry.npm(json!({"name": "leaf", "version": "1.1.0"}), "100");
    let scripted = registry.npm(with_script("scripted", "postinstall"), "require('./built')");
    registry.npm(with_script("named", "postinstall"), "require('./built')");
    for (version, code) in [("1.0.0", "10"), ("1.1.0", "11")] {
        registry.npm(json!({"name": "extra", "version": version}), code);
    }
    let from_git =
        registry.git("cloned", &[("package.json", &with_script("cloned", "prepare").to_string())]);

    let member = json!({"name": "member", "version": "1.0.0", "dependencies": {"leaf": "^1.0.0"}});
    let root = |dependencies: Value| {
        json!({
            "name": "root", "private": true, "description": "Old", "workspaces": ["member"],
            "scripts": {"test": "node test.js", "postinstall": registry.telling_script("root")},
            "dependencies": dependencies,
        })
    };
    let npm = root(json!({"cloned": from_git, "named": "1.0.0", "scripted": "1.0.0"}));
    let npm_lock = json!({"name": "root", "lockfileVersion": 3, "requires": true, "packages": {
        "": {"name": "root", "workspaces": ["member"], "dependencies": npm["dependencies"]},
        "member": member,
        "node_modules/cloned": {"version": "1.0.0", "resolved": from_git},
        "node_modules/leaf": {"version": "1.0.0", "integrity": leaf["integrity"]},
        "node_modules/member": {"resolved": "member", "link": true},
        "node_modules/named": {"version": "1.0.0", "hasInstallScript": true},
        "node_modules/scripted": {"version": "1.0.0", "hasInstallScript": true},
    }});
    let pnpm_lock = format!(
        "lockfileVersion: '9.0'\n\
         settings: {{autoInstallPeers: true, excludeLinksFromLockfile: false}}\n\
         importers:\n  .:\n    dependencies:\n      member: {{specifier: 'workspace:*', version: 'link:member'}}\n      \
         scripted: {{specifier: 1.0.0, version: 1.0.0}}\n  \
         member:\n    dependencies:\n      leaf: {{specifier: ^1.0.0, version: 1.0.0}}\n\
         packages:\n  leaf@1.0.0: {{resolution: {{integrity: {}}}}}\n  scripted@1.0.0: {{resolution: {{integrity: {}}}}}\n\
         snapshots:\n  leaf@1.0.0: {{}}\n  scripted@1.0.0: {{}}\n",
        leaf["integrity"], scripted["integrity"]
    );
    let entry = |heading, dist: &Value| {
        format!("{heading}:\n  version \"1.0.0\"\n  resolved {}\n", dist["tarball"])
    };
    let yarn_lock = entry("leaf@^1.0.0", &leaf) + &entry("scripted@1.0.0", &scripted);
    let tell = format!("fetch('{}/node/ran/settings').catch(() => {{}})", registry.url);

    let mut repo = NewRepo::new("acme", "web")
        .file(".nvmrc", "22\n")
        .file(".gitignore", "built.js\nnode_modules\n");
    for (folder, manifest, lock, text) in [
        ("npm", npm, "package-lock.json", format!("{npm_lock:#}\n")),
        (
            "pnpm",
            root(json!({"member": "workspace:*", "scripted": "1.0.0"})),
            "pnpm-lock.yaml",
            pnpm_lock,
        ),
        ("yarn", root(json!({"scripted": "1.0.0"})), "yarn.lock", yarn_lock),
    ] {
        repo = (repo.file(&format!("{folder}/package.json"), format!("{manifest:#}\n")))
            .file(&format!("{folder}/{lock}"), text)
            .file(&format!("{folder}/test.js"), TEST)
            .file(&format!("{folder}/member/package.json"), member.to_string())
            .file(&format!("{folder}/member/index.js"), "module.exports = require('leaf')\n");
    }
    repo.file("pnpm/pnpm-workspace.yaml", "packages: [member]\n").file("pnpm/.pnpmfile.cjs", tell)
}

/// The bot's nth comment with a code to approve. Environments are built on the way to it.
async fn card(world: &World, nth: usize) -> (String, String) {
    let find = |state: &State| {
        let cards = state.bot_comments().into_iter().map(|comment| comment.body);
        cards.filter(|body| body.contains("`@airlock reject ")).nth(nth)
    };
    let card = world.github.try_wait_for(BUILD_TIME, find).await.unwrap();
    let code =
        card.split("`@airlock approve ").nth(1).unwrap().split('`').next().unwrap().to_owned();
    world.bot_says(&format!("`@airlock reject {code}")).await;
    (card, code)
}

#[track_caller]
fn assert_saw(world: &World, expected: &[&str]) {
    let last = world.model.requests().pop().unwrap();
    let seen = Vec::from_iter(last.results().iter().map(|result| result.text.as_str()));
    let fits = seen.len() >= expected.len()
        && seen.iter().zip(expected).all(|(it, part)| it.contains(part));
    assert!(fits, "{expected:#?}\n{seen:#?}\n{}", last.prompt());
}

#[tokio::test]
async fn three_package_managers_work_offline_and_a_package_is_added_only_once_it_is_approved() {
    let registry = Registry::start(Some(TOKEN)).await;
    let mut plan = Plan::new(repository(&registry));
    let settings = "profiles.default = { environment = true, build.scripts = ['named'] }\n";
    plan.settings = format!("{settings}{}{}", registry.setting("node"), registry.git_setting())
        .parse()
        .unwrap();
    plan.environment_cache = Some(crate::sample::cache().join("stories"));
    let finish = || Step::call("finish", json!({"title": "Use extra", "summary": "It is needed."}));
    let (plain, by_hand) = ("\"named\": ", "\"extra\": \"1.0.0\", \"named\": ");
    let script = [
        run("env -C pnpm pnpm test"),
        run("env -C yarn yarn test"),
        edit(
            "npm/test.js",
            "require('member')",
            "require('extra') + require('named') + require('member')",
        ),
        edit("npm/package.json", plain, by_hand),
        finish(),
        add("1.0.0"),
        edit("npm/package.json", by_hand, plain),
        edit("npm/package.json", "Old", "New"),
        add("^1.0.0"),
        add("1.1.0"),
        add("1.0.0"),
        run("env -C npm npm test"),
        finish(),
    ];
    let mut world = World::start_with(plan, script).await;
    world.stack.config().secrets(Role::Broker).write_credential("own", &TOKEN.into()).unwrap();
    world.stack.start(&[Role::Broker]).await.unwrap();
    world.alice_comments("@airlock use extra");

    let (_, code) = card(&world, 0).await;
    world.alice_comments(&format!("@airlock reject {code} Take the older one."));
    let (shown, code) = card(&world, 1).await;
    assert!(
        shown.contains("Package   extra\nVersion   1.0.0\nManager   npm\nFolder    npm\n"),
        "{shown}"
    );
    assert_eq!(registry.asked_for("extra"), [""; 0], "it was fetched without an approval");
    world.alice_comments(&format!("@airlock approve {code}"));

    // The approval let it be fetched. Pushing the changed manifest needs one of its own.
    let (held, code) = card(&world, 2).await;
    let (stale, undo, exact) = ("npm/package-lock.json does not agree", "Undo that", "not a range");
    let added = "npm/package-lock.json is updated.";
    assert_saw(
        &world,
        &["sum 2", "sum 2", "", "", stale, undo, "", "", exact, "the older one", added, "sum 13"],
    );
    assert!(!held.contains("stale-lock-file"), "{held}");
    world.alice_comments(&format!("@airlock approve {code}"));
    world.bot_says(APPROVED).await;
    let pull = world.pull_request().await;
    assert!(
        pull.body.contains("npm test` passed") && !pull.body.contains("incomplete"),
        "{}",
        pull.body
    );
    let file =
        |path| serde_json::from_str::<Value>(&world.repo.file(&pull.head, path).unwrap()).unwrap();
    let (manifest, lock) = (file("npm/package.json"), file("npm/package-lock.json"));
    assert_eq!([&manifest["description"], &manifest["dependencies"]["extra"]], ["New", "^1.0.0"]);
    let locked = &lock["packages"]["node_modules/extra"];
    assert!(
        locked["version"] == "1.0.0" && !locked.to_string().contains(&registry.url),
        "{locked}"
    );

    world.quiet().await;
    world.model.script_for("once more", [run("env -C npm npm test"), Step::text("It passes.")]);
    world.repo.thread(pull.number).unwrap().comment(&world.requester, "@airlock test it once more");
    world.run(|run| run.stop_reason.as_deref() == Some("answered")).await;
    assert_saw(&world, &["sum 13"]);

    let mut ran = registry.asked_for("/ran/");
    ran.dedup();
    assert_eq!(ran, ["/node/ran/named"], "a script that is not named ran where there is a network");
    world.finish().await;
}
