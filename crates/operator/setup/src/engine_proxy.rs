use std::net::SocketAddr;
use std::sync::Arc;

use airlock_command::context::Context;
use airlock_command::exit::{Outcome, Status};
use airlock_runtime::ConfigFile;
use airlock_sandbox::EngineProxy;
use anyhow::Context as _;
use secrecy::{ExposeSecret as _, SecretString};
use serde_json::json;
use tokio::net::TcpListener;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where runners connect. Set AIRLOCK_PROXY_TOKEN on both sides unless only they can reach it
    #[arg(long, value_name = "ADDRESS")]
    listen: SocketAddr,
}

pub async fn run(arguments: &Arguments, context: &Context) -> Outcome {
    context.last_good_config()?;
    let (stop, address) = (airlock_runtime::shutdown_on_signal()?, arguments.listen);
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}"))?;
    context.output.note(format!("Starting sandboxes for runners on {}", listener.local_addr()?));
    let token = std::env::var(EngineProxy::TOKEN_VARIABLE).unwrap_or_default();
    proxy(context.config_file(), &token.into()).serve(listener, stop.cancelled()).await;
    context
        .output
        .result(&json!({ "stopped": true }), |page| page.text("The proxy has stopped."))?;
    Ok(Status::Fine)
}

pub(crate) fn proxy(file: ConfigFile, token: &SecretString) -> Arc<EngineProxy> {
    EngineProxy::new(move || file.load().ok().map(|it| it.config), token.expose_secret())
}
