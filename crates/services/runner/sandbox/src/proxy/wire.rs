//! What a runner and the proxy say. A connection carries one request and one answer, each a
//! length and JSON. After a start it goes on to carry the sandbox's input as it is, and its output
//! in frames. After an offer that is wanted it carries the tar, and a second answer.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use airlock_domain::Digest;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt as _, AsyncWrite, AsyncWriteExt as _};

use crate::{Error, Slot, Spec};

const MAX_MESSAGE_BYTES: u32 = 1 << 20;
/// The first byte of a frame of output.
pub(super) const STDOUT: u8 = 1;
pub(super) const STDERR: u8 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Envelope {
    pub(super) token: String,
    pub(super) request: Request,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Request {
    Runtime,
    ImageId(RequestedSpec),
    Start(RequestedSpec),
    /// Answered once the sandbox with this handle is gone.
    Stop(String),
    /// Answered with whether the tar is wanted.
    Load(Offer),
    /// Removes the layer of this name, unless it is in use.
    Unload(Digest),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Offer {
    pub(super) name: Digest,
    /// The size of its tar.
    pub(super) bytes: u64,
    /// The sandbox that it is for.
    pub(super) spec: RequestedSpec,
}

/// The parts of a specification that a runner chooses.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RequestedSpec {
    pub(super) image: String,
    pub(super) env: BTreeMap<String, String>,
    pub(super) read_only: Vec<PathBuf>,
    pub(super) layers: BTreeMap<Slot, Digest>,
    pub(super) building: Option<Slot>,
    pub(super) processes: u32,
    pub(super) memory_bytes: u64,
    pub(super) cpus: f64,
    pub(super) workspace_bytes: u64,
    pub(super) deadline: Duration,
}

impl From<&Spec> for RequestedSpec {
    fn from(spec: &Spec) -> Self {
        Self {
            image: spec.image.clone(),
            env: spec.env.clone(),
            read_only: spec.read_only.clone(),
            layers: spec.layers.iter().map(|(slot, layer)| (*slot, layer.id().clone())).collect(),
            building: spec.building,
            processes: spec.limits.processes,
            memory_bytes: spec.limits.memory_bytes,
            cpus: spec.limits.cpus,
            workspace_bytes: spec.limits.workspace_bytes,
            deadline: spec.deadline,
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Runtime {
    pub(crate) name: String,
    pub(crate) is_gvisor: bool,
    pub(crate) is_bubblewrap: bool,
    pub(crate) has_watchdog: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Started {
    /// Random, and known only to the runner that started it.
    pub(super) handle: String,
    pub(super) environment: Option<BTreeSet<String>>,
    pub(super) seccomp: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Refusal {
    pub(super) problem: String,
    pub(super) remedy: String,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Unusable { problem, remedy } => Self { problem, remedy },
            other => Self { problem: other.to_string(), remedy: "See the engine's log.".into() },
        }
    }
}

pub(super) async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    send_frame(stream, &[&serde_json::to_vec(message)?]).await
}

pub(super) async fn send_frame(
    stream: &mut (impl AsyncWrite + Unpin),
    parts: &[&[u8]],
) -> io::Result<()> {
    let body = parts.concat();
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes()[..], &body].concat()).await
}

/// Reads no further than the message's end.
pub(super) async fn receive<T: DeserializeOwned>(
    stream: &mut (impl AsyncRead + Unpin),
) -> io::Result<T> {
    let length = stream.read_u32().await?;
    if length > MAX_MESSAGE_BYTES {
        return Err(io::Error::other("the message is over 1 MiB"));
    }
    let mut body = Vec::new();
    stream.take(length.into()).read_to_end(&mut body).await?;
    Ok(serde_json::from_slice(&body)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn reads(json: &str) -> bool {
        let mut bytes = Vec::new();
        send_frame(&mut bytes, &[json.as_bytes()]).await.unwrap();
        receive::<Envelope>(&mut &bytes[..]).await.is_ok()
    }

    #[tokio::test]
    async fn a_request_can_name_nothing_but_a_sandbox() {
        let request = Request::Start(RequestedSpec::from(&Spec::new("test")));
        let sound = serde_json::to_string(&Envelope { token: String::new(), request }).unwrap();
        assert!(reads(&sound).await);
        for extra in [
            r#""HostConfig":{"Binds":["/:/host"]}"#,
            r#""mounts":["/"]"#,
            r#""owner":"another""#,
            r#""image":"twice""#,
            r#""Image":"in another case""#,
        ] {
            assert!(!reads(&sound.replace(r#""env""#, &format!(r#"{extra},"env""#))).await);
        }
        let with_layer = |slot: &str, name: &str| {
            sound.replace(r#""layers":{}"#, &format!(r#""layers":{{"{slot}":"{name}"}}"#))
        };
        assert!(reads(&with_layer("tools", Digest::of("").as_str())).await);
        assert!(!reads(&with_layer("tools", "/srv/airlock/secrets")).await);
        assert!(!reads(&with_layer("../../usr", Digest::of("").as_str())).await);
        assert!(!reads(&sound.replace("start", "exec")).await);
        assert!(receive::<Envelope>(&mut &b"GET /containers/json HTTP/1.1"[..]).await.is_err());
    }
}
