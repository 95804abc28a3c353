//! The proxy's own copies of a runner's layers.
//!
//! A runner can write its store, and could put a link to any folder there. So the proxy never looks
//! into it: it takes each layer as a tar, checks that, and keeps it under the name that the runner
//! gave. That name is only ever a key in the proxy's store, never a path or a volume.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use airlock_config::Config;
use airlock_domain::Digest;
use airlock_toolbox::layer::Slot;
use tokio::io::AsyncReadExt as _;
use tokio::net::TcpStream;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::server::{refuse, reply};
use super::wire::Offer;
use crate::{Backend, Error, Layer, LayerStore, Layers, Spec};

/// For a layer to arrive, and also for its sandbox to be asked for.
pub(super) const LOAD_TIMEOUT: Duration = Duration::from_mins(15);

pub(super) struct ProxyLayers {
    store: LayerStore,
    backend: Backend,
    cache_bytes: u64,
}

impl ProxyLayers {
    pub(super) fn open(config: &Config, backend: Backend) -> Result<Self, Error> {
        let folder = config.paths.cache.join("proxy-layers");
        let store = LayerStore::at(&folder).map_err(|error| {
            Error::unusable(
                format!("the engine's proxy cannot make {}: {error}", folder.display()),
                "Give it a `paths.cache` that it can write.",
            )
        })?;
        Ok(Self { store, backend, cache_bytes: config.sandbox.environments.cache.bytes })
    }

    pub(super) async fn named(&self, names: &BTreeMap<Slot, Digest>) -> Result<Layers, Error> {
        let mut layers = Layers::new();
        for (slot, name) in names {
            let layer = self.store.get(name).await.ok_or_else(|| {
                Error::unusable(
                    format!("the engine's proxy has no {} layer of that name", slot.name()),
                    "Check that nothing else clears its `paths.cache`.",
                )
            })?;
            layers.insert(*slot, layer);
        }
        Ok(layers)
    }

    pub(super) async fn forget(&self, name: Digest) {
        self.store.forget(name, &self.backend).await;
    }

    /// Says whether it wants the tar, takes it if so, and keeps the layer from eviction until the
    /// runner hangs up.
    pub(super) async fn take(
        &self,
        stream: &mut TcpStream,
        offer: &Offer,
        spec: &Spec,
        one_at_a_time: &Mutex<()>,
    ) -> io::Result<()> {
        let mut layer = self.loaded(&offer.name).await;
        let mut turn = None;
        if layer.is_none() {
            turn = Some(one_at_a_time.lock().await);
            layer = self.loaded(&offer.name).await;
        }
        reply(stream, Ok(layer.is_none())).await?;
        let _held = match layer {
            Some(layer) => layer,
            None => match timeout(LOAD_TIMEOUT, self.receive(stream, offer, spec)).await? {
                Ok(layer) => reply(stream, Ok(())).await.map(|()| layer)?,
                Err(error) => return refuse(stream, error).await,
            },
        };
        drop(turn);
        timeout(LOAD_TIMEOUT, stream.read_u8()).await?.map(drop)
    }

    async fn loaded(&self, name: &Digest) -> Option<Layer> {
        let layer = self.store.get(name).await?;
        self.backend.has_layer(&layer).await.then_some(layer)
    }

    async fn receive(
        &self,
        stream: &mut TcpStream,
        offer: &Offer,
        spec: &Spec,
    ) -> Result<Layer, Error> {
        let failed = |error| {
            let problem = format!("the engine's proxy cannot take a layer: {error}");
            Error::unusable(problem, "Check that there is room in its `paths.cache`.")
        };
        let draft = self.store.import(stream, offer.bytes).await.map_err(failed)?;
        let layer = draft.keep(&offer.name, String::new()).await.map_err(failed)?;
        let loaded = self.backend.load(spec, &layer).await;
        layer.discard_tar().await;
        self.store.trim(self.cache_bytes, &self.backend).await;
        loaded.map(|()| layer)
    }
}
