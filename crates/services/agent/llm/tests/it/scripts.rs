//! How the simulated model chooses its steps, seen through a real client.

use airlock_domain::Provider;
use airlock_llm::{Conversation, Reply};
use airlock_simulator::model::{Fault, Progress, Step};

use crate::support::{play, read, scripted};

fn texts(replies: &[Reply]) -> Vec<&str> {
    replies.iter().map(|reply| reply.text.as_str()).collect()
}

#[tokio::test]
async fn concurrent_runs_each_have_their_own_place_and_script() {
    let (model, client) = scripted(Provider::Anthropic, []).await;
    model.script_for("typo", [Step::text("Old.")]);
    model.script_for("typo", [Step::text("Typo.")]);
    model.script([Step::text("One."), Step::text("Two.")]);
    let (first, second, typo) =
        tokio::join!(play(&client, "A", 2), play(&client, "B", 2), play(&client, "A typo", 2));
    assert_eq!([texts(&first), texts(&second)], [["One.", "Two."]; 2]);
    assert_eq!(texts(&typo), ["Typo.", "I have nothing more to do."]);
}

#[tokio::test]
async fn requests_without_tools_have_their_own_replies() {
    let (model, client) = scripted(Provider::OpenAiChat, [Step::text("Agent.")]).await;
    model.reply_for("review", [Step::text("Reviewed.")]);
    model.reply_for("", [Step::text("Default.")]);
    for (system, expected) in [("You review.", "Reviewed."), ("You assess.", "Default.")] {
        let reply = client.complete(&Conversation::new(system, Vec::new(), "This.")).await.unwrap();
        assert_eq!(reply.text, expected);
    }
    assert_eq!(texts(&play(&client, "Please review.", 1).await), ["Agent."]);
}

#[tokio::test]
async fn a_driver_chooses_from_the_last_results() {
    let (model, client) = scripted(Provider::OpenAiResponses, []).await;
    model.drive("", |request| async move {
        request
            .last_results()
            .first()
            .map_or(read("a"), |result| Step::text(format!("Saw {}", result.text)))
    });
    assert_eq!(play(&client, "Mend it.", 2).await[1].text, r#"Saw {"path":"a"}"#);
}

#[tokio::test]
async fn a_released_stall_goes_on_to_the_next_step() {
    let (model, client) =
        scripted(Provider::OpenAiChat, [Step::fault(Fault::Stall), Step::text("At last.")]).await;
    let release = async {
        model.release(
            &model.wait_for(|request| request.progress == Progress::Stalled).await.unwrap(),
        );
    };
    let (replies, ()) = tokio::join!(play(&client, "Mend it.", 1), release);
    assert_eq!((texts(&replies), replies[0].attempts), (vec!["At last."], 1));
    assert_eq!(model.requests()[0].progress, Progress::Answered);
}
