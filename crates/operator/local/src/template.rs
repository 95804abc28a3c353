//! A cluster that has never been started, kept to be copied.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use crate::{
    Error, Program,
    host::{START_TIMEOUT, User},
};

pub(crate) struct Template(PathBuf);

impl Template {
    /// Each build of Postgres, and each user that it runs as, has its own.
    pub(crate) fn new(cache: &Path, bin: &Path, user: Option<User>) -> Result<Self, Error> {
        let server = bin.join("postgres");
        let built = fs::metadata(&server).map_err(Error::at(&server))?.mtime();
        let owner = user.map_or(rustix::process::geteuid().as_raw(), |user| user.uid);
        fs::create_dir_all(cache).map_err(Error::at(cache))?;
        Ok(Self(cache.join(format!("cluster-{built}-{owner}"))))
    }

    pub(crate) fn exists(&self) -> bool {
        self.0.exists()
    }

    pub(crate) async fn copy_to(&self, home: &Path, log: &Path) -> Result<(), Error> {
        copy(&self.0, home, log).await
    }

    pub(crate) async fn keep(&self, home: &Path, log: &Path) -> Result<(), Error> {
        let draft = self.0.with_extension(rand::random::<u64>().to_string());
        copy(home, &draft, log).await?;
        // Of several that were made at once, the first stays.
        let kept = fs::rename(&draft, &self.0).or_else(|_| fs::remove_dir_all(&draft));
        kept.map_err(Error::at(&draft))
    }
}

async fn copy(from: &Path, to: &Path, log: &Path) -> Result<(), Error> {
    let cp = Program::new("cp", "/bin/cp", log).args(["-a", "-T", "--"]).args([from, to]);
    cp.spawn()?.succeeded(START_TIMEOUT).await
}
