//! Layers as named volumes, since the runner and the engine may share no file system.
//!
//! A volume can be neither renamed nor labelled later. So each load fills one with a new name, and
//! then makes a second, empty one to say that the first is whole.

use std::collections::HashMap;
use std::time::Duration;

use airlock_domain::Digest;
use airlock_toolbox::layer::Slot;
use bollard::models::{
    ContainerCreateBody, HostConfig, Mount, MountType, MountVolumeOptions, Volume,
    VolumeCreateRequest,
};
use bollard::query_parameters::{
    ListVolumesOptions, RemoveVolumeOptions, UploadToContainerOptions,
};
use tokio_util::io::ReaderStream;

use super::image::Image;
use super::{Docker, EngineError, container, is_status, refused};
use crate::layers::BUFFER_BYTES;
use crate::{Error, Layer, Spec, Toolbox};

/// Its value is the layer's id.
const LAYER_LABEL: &str = "airlock.layer";
const WHOLE: &str = "-whole";
const LOAD_TIMEOUT: Duration = Duration::from_mins(10);
/// Eviction removes a volume. This is for those whose store was deleted.
const KEPT_FOR: Duration = Duration::from_hours(7 * 24);

impl Docker {
    pub(crate) async fn has_layer(&self, layer: &Layer) -> bool {
        matches!(self.whole_volume(layer).await, Ok(Some(_)))
    }

    pub(crate) async fn load(&self, spec: &Spec, layer: &Layer) -> Result<(), Error> {
        let image = self.image_with_toolbox(spec).await?;
        self.volume_of(layer, &image, &spec.owner).await.map(drop).map_err(refused)
    }

    pub(crate) async fn unload(&self, id: &Digest) {
        let volumes = self.volumes(format!("{LAYER_LABEL}={id}")).await;
        self.remove_volumes(volumes.unwrap_or_default()).await;
    }

    /// Read-only mounts of the specification's layers, which are loaded if need be.
    pub(super) async fn layer_mounts(
        &self,
        spec: &Spec,
        image: &Image,
    ) -> Result<Vec<Mount>, EngineError> {
        let mut mounts = Vec::new();
        for (slot, layer) in &spec.layers {
            let volume = self.volume_of(layer, image, &spec.owner).await?;
            mounts.push(Mount { read_only: Some(true), ..mount(volume, *slot) });
        }
        Ok(mounts)
    }

    /// The engine makes an empty volume in place of one that has just been removed. To be asked
    /// once a container holds them, after which none can be.
    pub(super) async fn require_loaded(&self, mounts: &[Mount]) -> Result<(), EngineError> {
        for name in mounts.iter().filter_map(|mount| mount.source.as_deref()) {
            if !self.engine.inspect_volume(name).await?.labels.contains_key(LAYER_LABEL) {
                return Err(std::io::Error::other(format!("the volume {name} was removed")).into());
            }
        }
        Ok(())
    }

    /// One that is still wanted is loaded again on its next use.
    pub(super) async fn remove_old_volumes(&self) -> Result<(), EngineError> {
        let now = container::since_1970().as_secs();
        let mut volumes = self.volumes(LAYER_LABEL.to_owned()).await?;
        volumes.retain(|volume| {
            let expiry = volume.labels.get(container::EXPIRY_LABEL);
            expiry.and_then(|at| at.parse::<u64>().ok()).is_some_and(|expiry| expiry < now)
        });
        self.remove_volumes(volumes).await;
        Ok(())
    }

    async fn volume_of(
        &self,
        layer: &Layer,
        image: &Image,
        owner: &str,
    ) -> Result<String, EngineError> {
        if let Some(volume) = self.whole_volume(layer).await? {
            return Ok(volume);
        }
        let _one_at_a_time = self.loading.lock().await;
        if let Some(volume) = self.whole_volume(layer).await? {
            return Ok(volume);
        }
        // What there is was left half loaded. One that another process is filling is in use.
        self.unload(layer.id()).await;
        let name = format!("airlock-layer-{:016x}", rand::random::<u64>());
        let mut labels = container::labels(owner, KEPT_FOR);
        labels.insert(LAYER_LABEL.to_owned(), layer.id().to_string());
        // This container is never started. Making it makes the volume.
        let mut target = mount(name.clone(), Slot::Tools);
        target.volume_options.get_or_insert_default().labels = Some(labels.clone());
        let body = ContainerCreateBody {
            image: Some(image.name.clone()),
            entrypoint: Some(vec![Toolbox::PATH.into()]),
            labels: Some(container::labels(owner, LOAD_TIMEOUT)),
            host_config: Some(HostConfig { mounts: Some(vec![target]), ..Default::default() }),
            ..Default::default()
        };
        let loader = self.engine.create_container(None, body).await?.id;
        let filled = self.fill(&loader, layer, &name, labels).await;
        super::remove(&self.engine, &loader).await;
        if filled.is_err() {
            _ = self.engine.remove_volume(&name, None::<RemoveVolumeOptions>).await;
        }
        filled.map(|()| name)
    }

    async fn fill(
        &self,
        loader: &str,
        layer: &Layer,
        volume: &str,
        labels: HashMap<String, String>,
    ) -> Result<(), EngineError> {
        let tar = ReaderStream::with_capacity(layer.tar().await?, BUFFER_BYTES);
        let into =
            UploadToContainerOptions { path: Slot::Tools.path().into(), ..Default::default() };
        let patient = self.engine.clone().with_timeout(LOAD_TIMEOUT);
        patient.upload_to_container(loader, Some(into), bollard::body_try_stream(tar)).await?;
        let (name, labels) = (Some(format!("{volume}{WHOLE}")), Some(labels));
        let marker = VolumeCreateRequest { name, labels, ..Default::default() };
        self.engine.create_volume(marker).await.map(drop)
    }

    async fn whole_volume(&self, layer: &Layer) -> Result<Option<String>, EngineError> {
        let volumes = self.volumes(format!("{LAYER_LABEL}={}", layer.id())).await?;
        let mut marked = volumes.iter().filter_map(|marker| marker.name.strip_suffix(WHOLE));
        Ok(marked.find(|name| volumes.iter().any(|it| it.name == *name)).map(str::to_owned))
    }

    async fn volumes(&self, label: String) -> Result<Vec<Volume>, EngineError> {
        let options = ListVolumesOptions { filters: Some([("label".into(), vec![label])].into()) };
        Ok(self.engine.list_volumes(Some(options)).await?.volumes.unwrap_or_default())
    }

    /// The engine refuses while a container uses a volume, and then its marker stays too.
    async fn remove_volumes(&self, volumes: Vec<Volume>) {
        let remove = async |name: &str| {
            let removed = self.engine.remove_volume(name, None::<RemoveVolumeOptions>).await;
            removed.err().is_none_or(|error| is_status(&error, 404))
        };
        for volume in volumes {
            let name = volume.name.trim_end_matches(WHOLE);
            if remove(name).await {
                remove(&format!("{name}{WHOLE}")).await;
            }
        }
    }
}

fn mount(volume: String, slot: Slot) -> Mount {
    Mount {
        typ: Some(MountType::VOLUME),
        source: Some(volume),
        target: Some(slot.path().into()),
        // Otherwise the engine fills an empty volume with what the image has there.
        volume_options: Some(MountVolumeOptions { no_copy: Some(true), ..Default::default() }),
        ..Default::default()
    }
}
