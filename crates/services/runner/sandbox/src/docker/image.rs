//! Gets the toolbox into the operator's image: it is uploaded once and committed as one more
//! layer, under a name made of both digests. That needs no mount, works with a remote engine, and
//! cannot go stale.

use std::time::Duration;

use airlock_domain::Digest;
use bollard::models::{ContainerConfig, ContainerCreateBody};
use bollard::query_parameters::{
    CommitContainerOptions, ListImagesOptions, RemoveImageOptions, UploadToContainerOptions,
};

use super::{Docker, EngineError, container, is_status, refused};
use crate::{Error, Spec, Toolbox};

const REPOSITORY: &str = "airlock-with-toolbox";
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Image {
    pub(super) name: String,
    /// The names of the variables that the operator's image sets.
    pub(super) environment: Vec<String>,
    pub(super) volumes: Vec<String>,
}

impl Docker {
    pub(crate) async fn image_id(&self, name: &str) -> Option<String> {
        self.engine.inspect_image(name).await.ok()?.id
    }
    pub(super) async fn image_with_toolbox(&self, spec: &Spec) -> Result<Image, Error> {
        let found = self.engine.inspect_image(&spec.image).await.map_err(|error| {
            if !is_status(&error, 404) {
                return refused(error);
            }
            let remedy = match spec.image.as_str() {
                Spec::DEFAULT_IMAGE => "Build it with `sandbox-image/build`.",
                _ => "Build or pull it: Airlock pulls no images itself.",
            };
            Error::unusable(format!("Docker has no image {}", spec.image), remedy)
        })?;
        let (id, config) = (found.id.unwrap_or_default(), found.config.unwrap_or_default());

        let tag = Digest::of_fields([&id, &self.toolbox.digest.to_string()]).to_string();
        let name = format!("{REPOSITORY}:{tag}");
        let _one_at_a_time = self.committing.lock().await;
        if self.engine.inspect_image(&name).await.is_err() {
            self.commit_toolbox(&id, tag, &spec.owner).await.map_err(refused)?;
        }
        let variables = config.env.iter().flatten();
        let environment = variables.filter_map(|entry| Some(entry.split_once('=')?.0.to_owned()));
        Ok(Image {
            name,
            environment: environment.collect(),
            volumes: config.volumes.unwrap_or_default(),
        })
    }

    async fn commit_toolbox(
        &self,
        image: &str,
        tag: String,
        owner: &str,
    ) -> Result<(), EngineError> {
        let archive = bollard::body_full(archive(&self.toolbox)?.into());
        // This container is never started.
        let body = ContainerCreateBody {
            image: Some(image.into()),
            entrypoint: Some(vec![Toolbox::PATH.into()]),
            labels: Some(container::labels(owner, Duration::from_secs(600))),
            ..Default::default()
        };
        let id = self.engine.create_container(None, body).await?.id;
        let upload = UploadToContainerOptions { path: "/".into(), ..Default::default() };
        let commit = CommitContainerOptions {
            container: Some(id.clone()),
            repo: Some(REPOSITORY.into()),
            tag: Some(tag),
            ..Default::default()
        };
        let committed = async {
            self.engine.upload_to_container(&id, Some(upload), archive).await?;
            self.engine.commit_container(commit, ContainerConfig::default()).await
        };
        let committed = committed.await;
        super::remove(&self.engine, &id).await;
        committed.map(drop)
    }

    /// One that is still wanted is made again on its next use.
    pub(super) async fn remove_old_images(&self) -> Result<(), EngineError> {
        let filters = [("label".to_owned(), vec![container::OWNER_LABEL.to_owned()])].into();
        let options = ListImagesOptions { filters: Some(filters), ..Default::default() };
        let cutoff = container::since_1970().saturating_sub(KEPT_FOR).as_secs().cast_signed();
        for image in self.engine.list_images(Some(options)).await? {
            let is_ours = |tag: &String| tag.starts_with(REPOSITORY) || tag.starts_with("<none>");
            if image.created < cutoff && image.repo_tags.iter().all(is_ours) {
                // The engine refuses while a container uses it, which is as it should be.
                let _ = self.engine.remove_image(&image.id, None::<RemoveImageOptions>, None).await;
            }
        }
        Ok(())
    }
}

fn archive(toolbox: &Toolbox) -> std::io::Result<Vec<u8>> {
    let mut header = tar::Header::new_gnu();
    header.set_size(toolbox.binary.len() as u64);
    header.set_mode(0o555);
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_data(&mut header, Toolbox::PATH.trim_start_matches('/'), &toolbox.binary[..])?;
    builder.into_inner()
}
