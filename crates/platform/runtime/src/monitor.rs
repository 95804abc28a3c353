//! `/healthz`, `/readyz` and `/metrics`, on `telemetry.listen`.

use std::fmt;
use std::io::{Read as _, Write as _};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use airlock_bus::Bus;
use anyhow::{Context as _, ensure};
use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::metrics;

/// The message that gives the listener's `address`.
pub const MONITORING: &str = "serving health and metrics";

/// For each readiness check and each metrics collector.
const TIMEOUT: Duration = Duration::from_secs(2);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Callback<T> = Arc<dyn Fn() -> Pin<Box<dyn Future<Output = T> + Send>> + Send + Sync>;
/// Something that must answer for the service to be ready, and its name.
type Dependency = (&'static str, Callback<bool>);

/// A service's readiness and metrics.
#[derive(Clone, Default)]
pub struct Monitor {
    serving: Arc<AtomicBool>,
    shutdown: CancellationToken,
    dependencies: Arc<Mutex<Vec<Dependency>>>,
    collectors: Arc<Mutex<Vec<Callback<()>>>>,
}

impl Monitor {
    pub(crate) fn new(shutdown: CancellationToken) -> Self {
        Self { shutdown, ..Self::default() }
    }

    /// Adds a dependency: the service is ready only while `answers` returns true.
    pub fn needs<F>(&self, name: &'static str, answers: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = bool> + Send + 'static,
    {
        lock(&self.dependencies).push((name, Arc::new(move || Box::pin(answers()))));
    }

    pub fn needs_bus(&self, bus: &Bus) {
        let bus = bus.clone();
        self.needs("NATS", move || std::future::ready(bus.is_connected()));
    }

    /// `read` sets gauges, each time that the metrics are asked for.
    pub fn before_each_scrape<F>(&self, read: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        lock(&self.collectors).push(Arc::new(move || Box::pin(read())));
    }

    pub fn now_serving(&self) {
        self.serving.store(true, Ordering::Release);
    }

    /// Answers for as long as the process lives, so also while it starts and drains.
    pub(crate) async fn listen(&self, address: SocketAddr) -> anyhow::Result<SocketAddr> {
        let listener = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address}; each service needs its own `telemetry.listen`")
        })?;
        let address = listener.local_addr()?;
        let routes = Router::new()
            .route("/healthz", get(|| async { "ok\n" }))
            .route("/readyz", get(readiness))
            .route("/metrics", get(scrape))
            .with_state(self.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        tracing::info!(%address, "{MONITORING}");
        Ok(address)
    }

    pub(crate) async fn why_not_ready(&self) -> Option<String> {
        if self.shutdown.is_cancelled() {
            return Some("draining".to_owned());
        }
        if !self.serving.load(Ordering::Acquire) {
            return Some("starting".to_owned());
        }
        let dependencies = lock(&self.dependencies).clone();
        for (name, answers) in dependencies {
            if timeout(TIMEOUT, answers()).await != Ok(true) {
                return Some(format!("{name} does not answer"));
            }
        }
        None
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Monitor").field("serving", &self.serving).finish_non_exhaustive()
    }
}

fn lock<T>(list: &Mutex<T>) -> MutexGuard<'_, T> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn readiness(State(monitor): State<Monitor>) -> (StatusCode, String) {
    match monitor.why_not_ready().await {
        None => (StatusCode::OK, "ready\n".to_owned()),
        Some(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
    }
}

async fn scrape(State(monitor): State<Monitor>) -> impl IntoResponse {
    let collectors = lock(&monitor.collectors).clone();
    for read in collectors {
        // The counters are worth having even while the database is down.
        _ = timeout(TIMEOUT, read()).await;
    }
    ([(header::CONTENT_TYPE, OPEN_METRICS)], metrics::render())
}

/// Asks the service that listens on `address` whether it is ready, for an image that has no curl.
pub(crate) fn check_ready(mut address: SocketAddr) -> anyhow::Result<()> {
    if address.ip().is_unspecified() {
        let (v4, v6) = (Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into());
        address.set_ip(if address.is_ipv4() { v4 } else { v6 });
    }
    let ask = || {
        let mut stream = TcpStream::connect_timeout(&address, TIMEOUT)?;
        stream.set_read_timeout(Some(TIMEOUT * 3))?;
        stream.write_all(b"GET /readyz HTTP/1.0\r\n\r\n")?;
        let mut answer = String::new();
        stream.take(4096).read_to_string(&mut answer).map(|_| answer)
    };
    let answer = ask().with_context(|| format!("no answer on {address}"))?;
    let reason = answer.lines().last().unwrap_or_default();
    ensure!(answer.split(' ').nth(1) == Some("200"), "not ready: {reason}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn ready_means_serving_with_all_that_it_needs_and_not_draining() {
        let shutdown = CancellationToken::new();
        let monitor = Monitor::new(shutdown.clone());
        let address = monitor.listen((Ipv4Addr::LOCALHOST, 0).into()).await.unwrap();
        let ask = async || {
            let outcome = tokio::task::spawn_blocking(move || check_ready(address)).await.unwrap();
            outcome.err().map(|error| error.to_string())
        };
        let up = Arc::new(AtomicBool::new(false));
        let seen = Arc::clone(&up);
        monitor.needs("Postgres", move || std::future::ready(seen.load(Ordering::Acquire)));

        assert_eq!(ask().await.unwrap(), "not ready: starting");
        monitor.now_serving();
        assert_eq!(ask().await.unwrap(), "not ready: Postgres does not answer");
        up.store(true, Ordering::Release);
        assert_eq!(ask().await, None);
        shutdown.cancel();
        assert_eq!(ask().await.unwrap(), "not ready: draining");
    }
}
