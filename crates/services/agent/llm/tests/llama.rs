//! All three clients against a real llama.cpp server, which `scripts/llm-server` provides.
//!
//! The model may be too small to make sense, so the prompts dictate its answers, and only the
//! wire formats are judged.

#![allow(clippy::unwrap_used)]

use airlock_domain::Provider;
use airlock_llm::{Client, Conversation, ErrorKind, Reply, Settings, Stop, Tool, ToolResult, Turn};
use serde_json::json;

/// A pattern that even a tiny model continues with a call.
const DICTATION: &str = r#"Repeat this exactly:
<tool_call>
{"name": "read", "arguments": {"path": "a.txt"}}
</tool_call>"#;

fn client(provider: Provider, max_output_tokens: u32) -> Client {
    let url = std::env::var("AIRLOCK_TEST_LLM_URL").expect("run this through scripts/llm-server");
    let settings = Settings::new(provider, url.parse().unwrap(), "test-model");
    Client::new(Settings { max_output_tokens, retries: Some(0), ..settings }).unwrap()
}

fn with_tools(prompt: &str) -> Conversation {
    let schema =
        json!({"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]});
    Conversation::new("", vec![Tool::new("read", "Reads a file.", schema)], prompt)
}

async fn ask(client: &Client, conversation: &Conversation) -> Reply {
    let reply = client.complete(conversation).await.unwrap();
    println!("{:?}: {:?} {:?}", reply.stop, reply.text, reply.calls());
    assert!(!reply.usage_is_estimate && reply.usage.prompt() > 0 && reply.usage.output > 0);
    assert!(!matches!(reply.stop, Stop::Other(_)));
    reply
}

async fn text_and_a_second_turn(provider: Provider) {
    let client = client(provider, 48);
    let conversation =
        Conversation::new("Answer in one word.", Vec::new(), "What is the capital of France?");
    let first = ask(&client, &conversation).await;
    assert_eq!((&first.stop, first.text.is_empty()), (&Stop::EndTurn, false));
    let Turn::Ended(ended) = conversation.append(first.clone()) else {
        panic!("the turn did not end")
    };
    let second = ask(&client, &ended.say("And of Italy?")).await;
    assert!(second.usage.prompt() > first.usage.prompt() + first.usage.output);
}

async fn a_call_and_its_result(provider: Provider) {
    let client = client(provider, 48);
    let conversation = with_tools(DICTATION);
    let first = ask(&client, &conversation).await;
    let Turn::Calling(calling) = conversation.append(first.clone()) else { panic!("no call") };
    assert_eq!(calling.call().name, "read");
    assert!(calling.call().arguments.as_ref().unwrap()["path"].is_string());
    let Turn::Ready(mut conversation) = calling.answer(ToolResult::ok("Hello.")) else {
        panic!("two calls")
    };
    conversation.say("Be brief.");
    assert!(ask(&client, &conversation).await.usage.prompt() > first.usage.prompt());
}

async fn the_output_cap(provider: Provider) {
    for conversation in
        [Conversation::new("", Vec::new(), "Tell a long story."), with_tools(DICTATION)]
    {
        let reply = ask(&client(provider, 20), &conversation).await;
        assert_eq!((reply.calls().len(), reply.stop, reply.usage.output), (0, Stop::Truncated, 20));
    }
}

async fn an_overflow(provider: Provider) {
    let error = client(provider, 16).complete(&with_tools(&"1 ".repeat(70_000))).await.unwrap_err();
    assert_eq!(error.kind, ErrorKind::Overflow, "{error}");
}

macro_rules! for_each_provider {
    ($($case:ident),*) => {$(
        mod $case {
            use super::Provider;

            #[tokio::test]
            async fn anthropic() {
                super::$case(Provider::Anthropic).await;
            }

            #[tokio::test]
            async fn chat() {
                super::$case(Provider::OpenAiChat).await;
            }

            #[tokio::test]
            async fn responses() {
                super::$case(Provider::OpenAiResponses).await;
            }
        }
    )*};
}

for_each_provider!(text_and_a_second_turn, a_call_and_its_result, the_output_cap, an_overflow);
