use std::sync::Arc;

use crate::bubblewrap::Bubblewrap;
use crate::docker::Docker;
use crate::{BubblewrapOptions, DockerOptions, Error, Sandbox, Spec, Toolbox};

/// A way to start sandboxes. Cheap to clone.
#[derive(Clone)]
pub struct Backend(Arc<Kind>);

enum Kind {
    Docker(Docker),
    Bubblewrap(Bubblewrap),
}

impl Backend {
    /// The one that the `[sandbox]` table names, with the toolbox beside this program.
    pub async fn configured(settings: &airlock_config::Sandbox) -> Result<Self, Error> {
        let toolbox = Toolbox::find()?;
        match settings.backend {
            airlock_config::Backend::Docker => {
                let (host, runtime) = (settings.docker_host.clone(), settings.runtime.clone());
                Self::docker(toolbox, DockerOptions { host, runtime }).await
            }
            airlock_config::Backend::Bubblewrap => {
                Self::bubblewrap(toolbox, BubblewrapOptions::default()).await
            }
        }
    }

    /// Fails, with the remedy, if there is no engine or it cannot enforce limits.
    pub async fn docker(toolbox: Toolbox, options: DockerOptions) -> Result<Self, Error> {
        Ok(Self(Arc::new(Kind::Docker(Docker::connect(toolbox, options).await?))))
    }

    /// Fails, with the remedy, if bubblewrap is missing or too old.
    pub async fn bubblewrap(toolbox: Toolbox, options: BubblewrapOptions) -> Result<Self, Error> {
        Ok(Self(Arc::new(Kind::Bubblewrap(Bubblewrap::find(toolbox, options).await?))))
    }

    pub fn name(&self) -> &'static str {
        match *self.0 {
            Kind::Docker(_) => "docker",
            Kind::Bubblewrap(_) => "bubblewrap",
        }
    }

    /// Starts a sandbox, and hands it over only if its own facts show it contained.
    pub async fn start(&self, spec: &Spec) -> Result<Sandbox, Error> {
        spec.validate()?;
        let (kind, owned) = (self.0.clone(), spec.clone());
        let launch = async move {
            match &*kind {
                Kind::Docker(docker) => docker.launch(&owned).await,
                Kind::Bubblewrap(bubblewrap) => bubblewrap.launch(&owned).await,
            }
        };
        Sandbox::start(launch, spec.deadline).await.map_err(|error| match (error, &*self.0) {
            (Error::Lost(why), Kind::Bubblewrap(_)) => Bubblewrap::explain(&why),
            (error, _) => error,
        })
    }

    /// Whether sandboxes of this specification work here, found by starting one.
    pub async fn check(&self, spec: &Spec) -> Result<(), Error> {
        let sandbox = self.start(spec).await?;
        let argv = vec!["git".to_owned(), "--version".to_owned()];
        let git =
            sandbox.tool(&crate::Tool::Run { argv, cwd: None, timeout_seconds: Some(30) }).await;
        sandbox.kill().await;
        let remedy = "Install git in the image or, for bubblewrap, under the host's /usr.";
        git?.ok.then_some(()).ok_or_else(|| Error::unusable("the sandbox has no git", remedy))
    }

    /// Removes every sandbox of `owner`, running or not, and anyone's that is past its deadline.
    /// For a runner to call as it starts. Returns how many there were.
    pub async fn remove_leftovers(&self, owner: &str) -> Result<usize, Error> {
        match &*self.0 {
            Kind::Docker(docker) => docker.remove_leftovers(owner).await,
            // The kernel ends these with their parent, and they hold nothing on disk.
            Kind::Bubblewrap(_) => Ok(0),
        }
    }
}
