//! A server that gives every request the same hand-written response.

use std::sync::{Arc, Mutex};

use airlock_domain::Provider;
use airlock_llm::{Client, Error, Reply, Settings};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::Value;
use tokio::net::TcpListener;

use crate::support::{settings, task};

pub(crate) struct Canned {
    pub(crate) url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Value)>>>,
}

impl Canned {
    pub(crate) async fn start<R: IntoResponse + Send + 'static>(
        respond: impl Fn() -> R + Clone + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<_>>>::default();
        let seen = requests.clone();
        let app = Router::new().fallback(move |headers: HeaderMap, Json(body): Json<Value>| {
            seen.lock().unwrap().push((headers, body));
            std::future::ready(respond())
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        Self { url, requests }
    }

    /// A stream of these events, and nothing after them. A string is sent as it is.
    pub(crate) async fn stream(events: impl IntoIterator<Item = Value>) -> Self {
        let data = |event: Value| event.as_str().map_or_else(|| event.to_string(), str::to_owned);
        let frames =
            events.into_iter().map(|event| format!(": wait\r\n\r\ndata: {}\r\n\r\n", data(event)));
        let text: String = frames.collect();
        Self::start(move || ([("content-type", "text/event-stream")], text.clone())).await
    }

    pub(crate) fn client(&self, provider: Provider) -> Client {
        Client::new(settings(provider, &self.url)).unwrap()
    }

    pub(crate) async fn ask(&self, provider: Provider) -> Result<Reply, Error> {
        self.ask_with(settings(provider, &self.url)).await
    }

    pub(crate) async fn ask_with(&self, settings: Settings) -> Result<Reply, Error> {
        Client::new(settings).unwrap().complete(&task("Mend it.")).await
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().iter().map(|(_, body)| body.clone()).collect()
    }

    pub(crate) fn first_headers(&self) -> HeaderMap {
        self.requests.lock().unwrap()[0].0.clone()
    }
}
