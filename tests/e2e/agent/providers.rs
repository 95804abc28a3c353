//! The three wire formats, their errors, and conversations that outgrow the window.

use airlock_simulator::model::{Fault, Format, Request, Step};
use serde_json::json;
use toml::{Table, toml};

use super::{Job, assert_has, costing, echo, finish, mend, world_with};
use crate::world::{World, widgets};

const NOTES: &str = "The greeting is mended.";

/// Plays `before` until it is given a summary, and then finishes.
fn outgrowing(world: &World, before: Vec<Step>) -> Job {
    let job = Job::open(world, &world.repo, []);
    world.model.drive(&job.needle, move |request: Request| {
        let summarised = request.mentions(NOTES);
        std::future::ready(if summarised { finish() } else { before[request.turn()].clone() })
    });
    job.ask(world, "help")
}

#[tokio::test]
async fn every_format_reaches_a_pull_request_and_stops_at_a_refusal() {
    let mut world = world_with(widgets(), toml! { model = { retries = 3 } }).await;
    world.model.reply_for("", [Step::text(NOTES)]);
    for (provider, format) in [
        ("anthropic", Format::Anthropic),
        ("openai-chat", Format::Chat),
        ("openai-responses", Format::Responses),
    ] {
        world.stack.reconfigure(toml! { model = { provider = provider } }).await.unwrap();
        let parallel = mend().and_call("read", json!({"path": "greeting.txt"}));
        let errors =
            [Step::http_error(429), Step::http_error(503), Step::fault(Fault::BrokenStream)];
        let bumpy =
            Job::start(&world, [parallel.clone()].into_iter().chain(errors).chain([finish()]));
        let long = outgrowing(&world, vec![parallel, costing(echo(1), 160_000, 10)]);

        let pull = bumpy.delivers(&world).await;
        assert_has(&pull.body, "1 file,");
        assert_has(&bumpy.results(&world)[1], "Hello, world");
        assert_eq!(Vec::from_iter(bumpy.requests(&world).iter().map(|it| it.format)), [format; 5]);
        long.delivers(&world).await;
        assert_eq!(Vec::from_iter(long.requests(&world).iter().map(Request::turn)), [0, 1, 0, 0]);

        for (fault, reason) in [
            (Fault::Refusal, "provider-refusal"),
            (Fault::PolicyBlock, "provider-refusal"),
            (Fault::Quota, "model-error"),
        ] {
            let job = Job::start(&world, [Step::fault(fault), mend(), finish()]);
            job.ends(&world, reason).await;
            assert_eq!(job.requests(&world).len(), 1, "{provider} was asked again");
        }
    }
    assert_has(&world.bot_says("provider declined").await.body, "have an operator look");
    world.finish().await;
}

#[tokio::test]
async fn neither_a_full_window_nor_an_outage_goes_on_for_ever() {
    let world = world_with(widgets(), Table::new()).await;
    world.model.reply_for("", [Step::text(NOTES)]);
    let overflowing = outgrowing(&world, vec![mend(), Step::fault(Fault::Overflow)]);
    let briefed = |tokens| [mend(), echo(1), finish()].map(|step| costing(step, tokens, 10));
    let (roomy, cramped) =
        (Job::start(&world, briefed(170_000)), Job::start(&world, briefed(200_000)));
    let outage = Job::start(&world, vec![Step::http_error(500); 50]);

    overflowing.delivers(&world).await;
    roomy.delivers(&world).await;
    assert_eq!(roomy.requests(&world).len(), 3);
    assert_has(&cramped.ends(&world, "model-error").await.detail, "context window");
    assert_eq!(cramped.requests(&world).len(), 1);
    assert_has(&outage.ends(&world, "model-error").await.detail, "Try again later");
    world.finish().await;
}
