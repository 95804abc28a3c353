//! A scripted model behind a strict HTTP server that streams Anthropic Messages, Chat Completions
//! and OpenAI Responses.
//!
//! The place in a script follows from the number of assistant turns in the request, so retries,
//! resumed runs and concurrent runs need no set-up. A [`Fault`] leaves no turn behind, and is
//! played once only.

mod history;
mod request;
mod script;
mod scripts;
mod server;
mod wire;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt as _;
use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::time::error::Elapsed;
use tokio_util::sync::DropGuard;

pub use self::request::{Format, Progress, Request, ToolResult};
pub use self::script::{Fault, Step, Usage};
use self::scripts::{Audience, Source};
use self::server::Shared;

/// The key that a new [`Model`] accepts.
pub const API_KEY: &str = "simulated-model-key";

/// Ends a test that waits for a request that never comes.
const TIMEOUT: Duration = Duration::from_secs(120);

/// The server, which stops when this is dropped. Scripts can be added at any time.
pub struct Model {
    address: SocketAddr,
    shared: Arc<Shared>,
    _stop: DropGuard,
}

impl Model {
    /// Listens on a free loopback port. Without a script it ends every turn with a short text.
    pub async fn start() -> io::Result<Self> {
        Self::start_on(Ipv4Addr::LOCALHOST).await
    }

    /// For callers in containers.
    pub async fn start_on(ip: Ipv4Addr) -> io::Result<Self> {
        let listener = TcpListener::bind((ip, 0)).await?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared::default());
        // Or each piece of a stream would wait up to 40 ms for the last one's acknowledgement.
        let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let serve = axum::serve(listener, server::router(shared.clone()))
            .with_graceful_shutdown(shared.stop.clone().cancelled_owned());
        tokio::spawn(serve.into_future());
        Ok(Self { address, _stop: shared.stop.clone().drop_guard(), shared })
    }

    /// The base URL for all three formats.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Accepts this key instead of the current one.
    pub fn rotate_key(&self, key: &str) {
        self.shared.key.send_replace(key.to_owned());
    }

    /// The script for conversations with tools that no other script matches.
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.script_for("", steps);
    }

    /// The script for conversations with tools whose first user message contains `needle`. Of
    /// several that match, the one added last is played.
    pub fn script_for(&self, needle: &str, steps: impl IntoIterator<Item = Step>) {
        self.shared.scripts.add(Audience::WithTools, needle, Source::script(steps));
    }

    /// The script for conversations without tools that contain `needle`, in the system prompt or
    /// any user message. An empty needle sets the default.
    pub fn reply_for(&self, needle: &str, steps: impl IntoIterator<Item = Step>) {
        self.shared.scripts.add(Audience::WithoutTools, needle, Source::script(steps));
    }

    /// Like [`Self::script_for`], but `choose` picks each step when the request comes.
    pub fn drive<F>(&self, needle: &str, choose: impl Fn(Request) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Step> + Send + 'static,
    {
        let source = Source::Driver(Arc::new(move |request| choose(request).boxed()));
        self.shared.scripts.add(Audience::WithTools, needle, source);
    }

    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.borrow().clone()
    }

    /// Why requests were refused as a provider would refuse them. A sound client leaves it empty.
    pub fn rejections(&self) -> Vec<String> {
        let reason = |request: Request| match request.progress {
            Progress::Rejected(reason) => Some(reason),
            _ => None,
        };
        self.requests().into_iter().filter_map(reason).collect()
    }

    /// The first request, past or future, that is `wanted`. It looks again at each change of
    /// [`Progress`], and gives up after two minutes.
    pub async fn wait_for(&self, wanted: impl Fn(&Request) -> bool) -> Result<Request, Elapsed> {
        tokio::time::timeout(TIMEOUT, self.shared.wait_for(wanted)).await
    }

    /// Lets a stalled request go on to the next step.
    pub fn release(&self, request: &Request) {
        self.shared.advance(request.number, |now| *now == Progress::Stalled, Progress::Thinking);
    }
}
