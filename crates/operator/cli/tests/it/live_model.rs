use std::process::Stdio;

use airlock_simulator::model::{API_KEY, Fault, Model, Progress, Step};

use crate::replay::{CONFIG, comment, lines, matching, verdicts};
use crate::{Ran, Workdir};

const RECORD: &str = "replay --json --record answers events";

async fn bench() -> (Model, Workdir) {
    let (model, dir) = (Model::start().await.unwrap(), Workdir::new());
    model.reply_for("", [Step::text("I cannot tell.")]);
    model.reply_for("recieve", [Step::text(matching("recieve is wrong").to_string())]);
    let settings =
        format!("provider = 'anthropic'\nname = 'm'\nretries = 0\nurl = '{}'", model.url());
    dir.write("airlock.toml", format!("{CONFIG}[agent]\nconcurrency = 1\n[model]\n{settings}"));
    let events = [(1, "recieve is wrong"), (2, "A stranger's text"), (1, "Lunch?"), (1, "Dinner?")];
    let events = (0..).zip(events).map(|(id, (user, body))| comment(id, user, body));
    dir.write("events", lines(&Vec::from_iter(events)));
    (model, dir)
}

#[tokio::test(flavor = "multi_thread")]
async fn recorded_answers_replay_alike_without_the_model() {
    let (model, dir) = bench().await;
    dir.run("replay --offline events");
    assert!(model.requests().is_empty());

    let live = Ran::from(dir.command(RECORD).env("ANTHROPIC_API_KEY", API_KEY).output().unwrap());
    assert!(live.stderr.starts_with("The text of 3 events will now leave this machine"), "{live}");
    let malformed = "rejected malformed-answer";
    assert_eq!(verdicts(&live), ["would-accept rule", "ignored stranger", malformed, malformed]);
    assert_eq!(dir.run("replay --json --assessments answers events").json(), live.json());
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn no_answer_is_lost_to_an_interruption_or_an_error() {
    let (model, dir) = bench().await;
    dir.write("secrets/agent-loop/model.key", API_KEY);
    model.reply_for("Lunch", [Step::fault(Fault::Stall)]);
    let mut replay = dir.command(RECORD).stderr(Stdio::null()).spawn().unwrap();
    model.wait_for(|request| request.progress == Progress::Stalled).await.unwrap();
    replay.kill().unwrap();
    replay.wait().unwrap();

    model.reply_for("Lunch", [Step::http_error(400)]);
    let failed = dir.run(RECORD);
    assert!(failed.stderr.contains("warning: stopped asking"), "{failed}");
    let missing = "rejected not-assessed";
    assert_eq!(verdicts(&failed), ["would-accept rule", "ignored stranger", missing, missing]);
    assert_eq!(model.requests().len(), 3);
}
