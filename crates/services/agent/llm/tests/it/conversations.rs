//! Conversations that go well, in every format.

use airlock_domain::{OutputCap, Provider, Usage};
use airlock_llm::{Client, Conversation, Settings, Stop, ToolResult, Turn};
use airlock_simulator::model::{self, Step};
use serde_json::{Value, json};

use crate::support::{PROVIDERS, carry_on, play, read, scripted, settings, task};

#[tokio::test]
async fn parallel_calls_are_answered_in_order_with_text_after_them() {
    for provider in PROVIDERS {
        let both = Step::text("Two at once 🦀")
            .and_call("read", json!({"path": "é"}))
            .and_call("list", json!({}));
        let (model, client) = scripted(provider, [both, Step::text("Mended.")]).await;
        let conversation = task("Mend it.");

        let reply = client.complete(&conversation).await.unwrap();
        assert_eq!((reply.text.as_str(), &reply.stop), ("Two at once 🦀", &Stop::ToolUse));
        let Turn::Calling(first) = conversation.append(reply) else { panic!("no call") };
        assert_eq!(first.call().arguments, Ok(json!({"path": "é"})));
        let Turn::Calling(second) = first.answer(ToolResult::ok("")) else { panic!("one call") };
        assert_eq!(second.call().name, "list");
        let Turn::Ready(mut conversation) = second.answer(ToolResult::error("no")) else {
            panic!("three calls")
        };
        conversation.say("Two calls are left.");

        let reply = client.complete(&conversation).await.unwrap();
        assert_eq!((reply.text.as_str(), &reply.stop), ("Mended.", &Stop::EndTurn));
        assert!(matches!(conversation.append(reply), Turn::Ended(_)));
        let request = &model.requests()[1];
        let results = request.last_results();
        assert_eq!(
            (results[0].text.as_str(), results[0].is_error, results[1].is_error),
            ("(empty)", false, true)
        );
        assert_eq!(request.user_texts(), ["Mend it.", "Two calls are left."]);
        assert_eq!((request.system(), request.tools()), ("You mend code.", vec!["read"]));
    }
}

#[tokio::test]
async fn invalid_arguments_are_explained_and_the_conversation_goes_on() {
    for provider in PROVIDERS {
        let steps = [
            Step::raw_call("read", "{\"path\": "),
            Step::raw_call("read", ""),
            Step::text("Done."),
        ];
        let (model, client) = scripted(provider, steps).await;
        let replies = play(&client, "Mend it.", 4).await;
        assert_eq!(replies[1].calls()[0].arguments, Ok(json!({})));
        assert!(model.requests()[1].last_results()[0].text.contains("not valid JSON"));
        assert_eq!(model.requests()[3].turn(), 3);
    }
}

#[tokio::test]
async fn a_checkpoint_resumes_byte_for_byte_even_between_two_calls() {
    for provider in PROVIDERS {
        let odd = Step::raw_call(
            "read",
            r#"{"z": 0.30000000000000007e-301, "a": 123456789012345678901234567890}"#,
        );
        let (model, client) = scripted(provider, [odd.and_call("read", json!({}))]).await;
        let conversation = task("Mend it.");
        let reply = client.complete(&conversation).await.unwrap();
        let Turn::Calling(first) = conversation.append(reply) else { panic!("no call") };
        let turn = first.answer(ToolResult::ok("one"));

        // As a store that sorts keys would hand it back.
        let messages: Vec<_> = turn.messages_after(0).collect();
        let mut stored = json!([turn.preamble(), messages, turn.position()]);
        stored.sort_all_objects();
        let (preamble, messages, position) = serde_json::from_str(&stored.to_string()).unwrap();
        for turn in [turn, Turn::restore(preamble, messages, position).unwrap()] {
            let Turn::Calling(second) = turn else { panic!("one call") };
            let Turn::Ready(conversation) = second.answer(ToolResult::ok("two")) else {
                panic!("three calls")
            };
            client.complete(&conversation).await.unwrap();
        }
        let requests = model.requests();
        assert_eq!(requests[1].body().to_string(), requests[2].body().to_string());
    }
}

#[tokio::test]
async fn usage_means_the_same_in_every_format_and_sizes_the_conversation() {
    for provider in PROVIDERS {
        let sent = model::Usage { input: 100, output: 20, cache_read: 3000, cache_write: 400 };
        let (_model, client) = scripted(provider, [read("a").with_usage(sent)]).await;
        let conversation = task("Mend it.");
        let reply = client.complete(&conversation).await.unwrap();
        assert_eq!(
            reply.usage,
            Usage { input: 100, output: 20, cache_read: 3000, cache_write: 400 }
        );
        assert!(!reply.usage_is_estimate);

        let mut conversation = carry_on(conversation, reply);
        assert_eq!(conversation.estimated_tokens(), 3524);
        conversation.say("x".repeat(3000));
        assert_eq!(conversation.estimated_tokens(), 4524);
    }
}

#[tokio::test]
async fn a_server_that_counts_too_few_tokens_cannot_hide_a_long_conversation() {
    let few = model::Usage { input: 10, output: 1, ..model::Usage::default() };
    let (_model, client) = scripted(Provider::OpenAiChat, [read("a").with_usage(few)]).await;
    let conversation = task(&"word ".repeat(10_000));
    let reply = client.complete(&conversation).await.unwrap();
    assert!(carry_on(conversation, reply).estimated_tokens() > 10_000);
}

fn marked_messages(body: &Value) -> Vec<usize> {
    let messages = body["messages"].as_array().unwrap().iter().enumerate();
    let is_marked = |message: &Value| {
        message["content"].as_array().unwrap().last().unwrap()["cache_control"].is_object()
    };
    messages.filter(|(_, message)| is_marked(message)).map(|(index, _)| index).collect()
}

#[tokio::test]
async fn each_anthropic_request_reads_the_cache_where_the_last_one_wrote_it() {
    let many = (0..30).fold(read("a"), |step, _| step.and_call("read", json!({})));
    let (model, client) = scripted(Provider::Anthropic, [read("a"), many, read("b")]).await;
    play(&client, "Mend it.", 4).await;
    let requests = model.requests();
    let marked: Vec<_> = requests.iter().map(|request| marked_messages(request.body())).collect();
    assert_eq!(marked, [vec![0], vec![0, 2], vec![2, 4], vec![4, 6]]);
    assert!(requests[3].body()["system"][0]["cache_control"].is_object());
}

#[tokio::test]
async fn the_responses_cache_key_belongs_to_one_conversation() {
    let (model, client) = scripted(Provider::OpenAiResponses, [read("a")]).await;
    play(&client, "One.", 2).await;
    play(&client, "Another.", 1).await;
    let keys: Vec<_> =
        model.requests().iter().map(|request| request.body()["prompt_cache_key"].clone()).collect();
    assert!(keys[0] == keys[1] && keys[0] != keys[2]);
}

#[tokio::test]
async fn a_conversation_needs_neither_tools_nor_a_system_prompt() {
    for provider in PROVIDERS {
        let (model, client) = scripted(provider, [read("a")]).await;
        model.reply_for("Assess", [Step::text("Harmless.")]);
        let reply =
            client.complete(&Conversation::new("", Vec::new(), "Assess this.")).await.unwrap();
        assert_eq!(reply.text, "Harmless.");
    }
}

#[tokio::test]
async fn effort_and_the_output_cap_get_each_formats_name() {
    for (provider, output_cap, cap, effort) in [
        (
            Provider::Anthropic,
            OutputCap::MaxCompletionTokens,
            "max_tokens",
            "/output_config/effort",
        ),
        (Provider::OpenAiChat, OutputCap::MaxTokens, "max_tokens", "/reasoning_effort"),
        (
            Provider::OpenAiChat,
            OutputCap::MaxCompletionTokens,
            "max_completion_tokens",
            "/reasoning_effort",
        ),
        (Provider::OpenAiResponses, OutputCap::MaxTokens, "max_output_tokens", "/reasoning/effort"),
    ] {
        let (model, plain) = scripted(provider, []).await;
        let tuned = Settings {
            output_cap,
            max_output_tokens: 77,
            effort: Some("high".into()),
            ..settings(provider, &model.url())
        };
        play(&Client::new(tuned).unwrap(), "Mend it.", 1).await;
        play(&plain, "Mend it.", 1).await;
        let requests = model.requests();
        assert_eq!(requests[0].body()[cap], 77);
        assert_eq!(requests[0].body().pointer(effort), Some(&json!("high")));
        assert_eq!(requests[1].body().pointer(effort), None);
    }
}
