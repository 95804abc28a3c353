use std::time::Duration;

use airlock_domain::Provider;
use airlock_llm::{Client, Conversation, Reply, Settings, Tool, ToolResult, Turn};
use airlock_simulator::model::{API_KEY, Model, Step};
use serde_json::json;

pub(crate) const PROVIDERS: [Provider; 3] =
    [Provider::Anthropic, Provider::OpenAiChat, Provider::OpenAiResponses];

pub(crate) fn settings(provider: Provider, url: &str) -> Settings {
    Settings {
        api_key: Some(API_KEY.into()),
        retries: Some(2),
        retry_delay: Duration::from_millis(1),
        ..Settings::new(provider, url.parse().unwrap(), "test-model")
    }
}

pub(crate) async fn scripted(
    provider: Provider,
    steps: impl IntoIterator<Item = Step>,
) -> (Model, Client) {
    let model = Model::start().await.unwrap();
    model.script(steps);
    let client = Client::new(settings(provider, &model.url())).unwrap();
    (model, client)
}

pub(crate) fn task(prompt: &str) -> Conversation {
    let schema = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    Conversation::new("You mend code.", vec![Tool::new("read", "Reads a file.", schema)], prompt)
}

pub(crate) fn read(path: &str) -> Step {
    Step::call("read", json!({"path": path}))
}

/// Answers each call with its own arguments or their fault, and a turn without calls with "Go on."
pub(crate) fn carry_on(conversation: Conversation, reply: Reply) -> Conversation {
    let mut turn = conversation.append(reply);
    loop {
        turn = match turn {
            Turn::Ready(conversation) => return conversation,
            Turn::Ended(ended) => return ended.say("Go on."),
            Turn::Calling(calling) => {
                let result = match &calling.call().arguments {
                    Ok(arguments) => ToolResult::ok(arguments.to_string()),
                    Err(why) => ToolResult::error(why),
                };
                calling.answer(result)
            }
        };
    }
}

/// Plays `turns` turns of a new task.
pub(crate) async fn play(client: &Client, prompt: &str, turns: usize) -> Vec<Reply> {
    let (mut conversation, mut replies) = (task(prompt), Vec::new());
    for _ in 0..turns {
        let reply = client.complete(&conversation).await.unwrap();
        replies.push(reply.clone());
        conversation = carry_on(conversation, reply);
    }
    replies
}
