//! A model for each repository and kind of work, and another for when its provider is down.

use airlock_config::{Role, Secret};
use airlock_demo::Plan;
use airlock_simulator::model::{API_KEY, Fault, Format, Model, Step};
use airlock_store::tables::runs;
use toml::toml;

use super::{Job, assert_has, costing, finish, mend, write};
use crate::world::{World, widgets};

const BACKUP_KEY: &str = "the-key-of-another-provider";

/// With `[models.backup]` at a server of its own, where a token costs ten times as much.
async fn with_backup(settings: toml::Table) -> (World, Model) {
    let backup = Model::start().await.unwrap();
    backup.rotate_key(BACKUP_KEY);
    let (mut plan, url) = (Plan::new(widgets()), backup.url());
    plan.settings = toml! {
        github = { writes_per_minute = 6000, writes_per_hour = 60000 }
        model = { prices = { input = 1, output = 0 } }
        [models.backup]
        provider = "anthropic"
        name = "second"
        url = url
        prices = { input = 10, output = 0 }
    };
    airlock_local::settings::merge(&mut plan.settings, settings);
    let world = World::start_with(plan, []).await;
    let secrets = world.stack.config().secrets(Role::AgentLoop).of_model("backup");
    secrets.write(Secret::ModelKey, &BACKUP_KEY.into()).unwrap();
    (world, backup)
}

#[tokio::test]
async fn a_fallback_takes_over_in_an_outage_and_for_nothing_else() {
    let settings = toml! { model = { fallback = "backup", fallback_after = "200ms" } };
    let (world, backup) = with_backup(settings).await;
    for (fault, reason) in [
        (Step::fault(Fault::Refusal), "provider-refusal"),
        (Step::http_error(400), "model-error"),
        (Step::fault(Fault::Quota), "model-error"),
    ] {
        Job::start(&world, [fault]).ends(&world, reason).await;
    }
    assert!(backup.requests().is_empty());

    backup.reply_for("", [costing(Step::text("The greeting is mended."), 100, 0)]);
    backup.script([costing(finish(), 100, 0)]);
    let leak =
        write("notes.txt", BACKUP_KEY).and_call("read", serde_json::json!({"path": "notes.txt"}));
    let undo = Step::call("run", serde_json::json!({"argv": ["rm", "notes.txt"]}));
    let work = [mend(), leak, undo].map(|step| costing(step, 1000, 0));
    let job = Job::start(&world, work.into_iter().chain(vec![Step::http_error(529); 200]));

    assert_has(&job.delivers(&world).await.body, "1 file,");
    world.bot_says("going on with the fallback, `second`").await;
    assert_has(&job.results(&world)[2], "[redacted]");
    // It saw a log and a summary, and none of the first provider's signed turns.
    assert_eq!(Vec::from_iter(backup.requests().iter().map(|it| it.turn())), [0, 0]);
    assert!(backup.rejections().is_empty() && !backup.requests()[1].mentions(API_KEY));
    let run = runs::latest_summaries(world.stack.pool(), 1).await.unwrap().remove(0);
    assert_eq!(run.cost_micros, Some(3 * 1000 + 2 * 100 * 10));
    world.finish().await;
}

#[tokio::test]
async fn each_kind_of_work_goes_to_its_own_model_and_doctor_tries_them_all() {
    let (mut world, backup) = with_backup(toml! {
        models = { backup = { provider = "openai-chat" } }
        [policy]
        models = { assessment = "backup", follow_up = "backup" }
        rules = [{ id = "typo", instruction = "A typo.", paths = ["*.txt"] }]
    })
    .await;
    backup.reply_for("", [Step::text(r#"{"matches": []}"#)]);
    backup.script([Step::text("It was already right.")]);
    world.verdict_on(&world.alice_comments("The greeting looks odd.")).await;
    assert_eq!(Vec::from_iter(backup.requests().iter().map(|it| it.format)), [Format::Chat]);
    assert!(world.model.requests().is_empty());

    let pull = Job::start(&world, [mend(), finish()]).delivers(&world).await;
    assert_eq!(backup.requests().len(), 1);
    world.quiet().await;
    world.repo.thread(pull.number).unwrap().comment(&world.requester, "@airlock is it right?");
    world.bot_says("It was already right.").await;

    backup.rotate_key("a-newer-key");
    let doctor = world.airlock(&["doctor"]).await.stdout;
    for words in ["anthropic/scripted answers", "[models.backup]", "backup.model.key"] {
        assert_has(&doctor, words);
    }
    assert!(!doctor.contains(BACKUP_KEY), "{doctor}");
    world.quiet().await;
    world.stack.reconfigure(toml! { policy = { models = { default = "backup" } } }).await.unwrap();
    backup.rotate_key(BACKUP_KEY);
    Job::start(&world, [mend(), finish()]).ends(&world, "answered").await;
    world.finish().await;
}
