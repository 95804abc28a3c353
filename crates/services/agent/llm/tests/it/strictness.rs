//! The other tests prove something only if the simulated model refuses what providers refuse.
//! Each case spoils one thing in a request that it has accepted.

use airlock_domain::Provider;
use airlock_simulator::model::{API_KEY, Model, Step};
use serde_json::{Value, json};

use crate::support::{play, scripted};

type Spoil = fn(&mut Value);

struct Accepted {
    model: Model,
    url: String,
    headers: Vec<(&'static str, String)>,
    body: Value,
}

impl Accepted {
    /// A request that answers a turn with text and two calls.
    async fn new(provider: Provider) -> Self {
        let turn = Step::text("Looking.").and_call("read", json!({})).and_call("read", json!({}));
        let (model, client) = scripted(provider, [turn]).await;
        play(&client, "Mend it.", 2).await;
        let bearer = vec![("authorization", format!("Bearer {API_KEY}"))];
        let (route, headers) = match provider {
            Provider::Anthropic => (
                "messages",
                vec![("x-api-key", API_KEY.into()), ("anthropic-version", "2023-06-01".into())],
            ),
            Provider::OpenAiChat => ("chat/completions", bearer),
            Provider::OpenAiResponses => ("responses", bearer),
        };
        Self {
            url: format!("{}/{route}", model.url()),
            headers,
            body: model.requests()[1].body().clone(),
            model,
        }
    }

    async fn status(&self, spoil: Spoil) -> u16 {
        let mut body = self.body.clone();
        spoil(&mut body);
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let request = self
            .headers
            .iter()
            .fold(http.post(&self.url), |request, (name, value)| request.header(*name, value));
        request.json(&body).send().await.unwrap().status().as_u16()
    }

    async fn refuses(&self, cases: &[(&str, Spoil)]) {
        let everywhere: [(&str, Spoil); 4] = [
            ("temperature", |body| body["temperature"] = json!(0)),
            ("top_p", |body| body["top_p"] = json!(1)),
            ("cannot force", |body| body["tool_choice"] = json!("required")),
            ("different conversation", |body| drop(body.as_object_mut().unwrap().remove("tools"))),
        ];
        assert_eq!(self.status(|_| ()).await, 200);
        for (expected, spoil) in cases.iter().chain(&everywhere) {
            assert_eq!(self.status(*spoil).await, 400, "{expected}");
            let reason = self.model.rejections().pop().unwrap();
            assert!(reason.contains(expected), "{reason:?} lacks {expected:?}");
        }
    }
}

fn list<'a>(body: &'a mut Value, pointer: &str) -> &'a mut Vec<Value> {
    body.pointer_mut(pointer).unwrap().as_array_mut().unwrap()
}

fn add_marker(body: &mut Value) {
    body["tools"][0]["cache_control"] = json!({"type": "ephemeral"});
}

#[tokio::test]
async fn anthropic() {
    let accepted = Accepted::new(Provider::Anthropic).await;
    assert_eq!(accepted.status(add_marker).await, 200);
    accepted
        .refuses(&[
            ("at most 4", |body| {
                add_marker(body);
                body["cache_control"] = json!({"type": "ephemeral"});
            }),
            ("has no result", |body| drop(list(body, "/messages/2/content").pop())),
            ("has no result", |body| {
                list(body, "/messages/2/content").insert(0, json!({"type": "text", "text": "Hi"}))
            }),
            ("out of order", |body| list(body, "/messages/2/content").swap(0, 1)),
            ("was modified", |body| body["messages"][1]["content"][0]["thinking"] = json!("Other")),
            ("without its reasoning", |body| drop(list(body, "/messages/1/content").remove(0))),
            ("different conversation", |body| body["messages"][0]["content"] = json!("Other")),
            ("different conversation", |body| body["system"] = json!("Other")),
            ("invalid tool call arguments", |body| {
                body["messages"][1]["content"][2]["input"] = json!("{}")
            }),
            ("blank", |body| body["messages"][1]["content"][1]["text"] = json!(" ")),
            ("alternate", |body| {
                list(body, "/messages").push(json!({"role": "user", "content": "Hi"}))
            }),
            ("must not end", |body| {
                list(body, "/messages").push(json!({"role": "assistant", "content": "So"}))
            }),
        ])
        .await;
}

#[tokio::test]
async fn chat() {
    Accepted::new(Provider::OpenAiChat)
        .await
        .refuses(&[
            ("has no result", |body| drop(list(body, "/messages").pop())),
            ("out of order", |body| list(body, "/messages").swap(3, 4)),
            ("without its reasoning", |body| {
                body["messages"][2]["reasoning_content"] = Value::Null
            }),
            ("different conversation", |body| body["messages"][1]["content"] = json!("Other")),
            ("used twice", |body| body["messages"][2]["tool_calls"][1]["id"] = json!("call_0_0")),
            ("invalid tool call arguments", |body| {
                body["messages"][2]["tool_calls"][0]["function"]["arguments"] = json!("")
            }),
        ])
        .await;
}

#[tokio::test]
async fn responses() {
    Accepted::new(Provider::OpenAiResponses)
        .await
        .refuses(&[
            ("has no result", |body| drop(list(body, "/input").pop())),
            ("has no call", |body| body["input"][5]["call_id"] = body["input"][3]["id"].clone()),
            ("without its reasoning item", |body| drop(list(body, "/input").remove(1))),
            ("required following item", |body| drop(list(body, "/input").drain(2..5))),
            ("not found", |body| body["input"][1]["encrypted_content"] = Value::Null),
            ("phase", |body| body["input"][2]["phase"] = Value::Null),
            ("invalid tool call arguments", |body| body["input"][3]["arguments"] = json!("{")),
            ("different conversation", |body| body["instructions"] = json!("Other")),
        ])
        .await;
}

#[tokio::test]
async fn headers() {
    let mut accepted = Accepted::new(Provider::Anthropic).await;
    accepted.headers.pop();
    assert_eq!(accepted.status(|_| ()).await, 400);
    accepted.headers.push(("authorization", format!("Bearer {API_KEY}")));
    assert_eq!(accepted.status(|_| ()).await, 401);

    let mut accepted = Accepted::new(Provider::OpenAiChat).await;
    accepted.headers.clear();
    assert_eq!(accepted.status(|_| ()).await, 401);
}
