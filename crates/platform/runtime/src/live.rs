//! The configuration as it is now. A valid edit takes effect within a second; an invalid one is
//! logged, and the last good configuration stays.

use std::sync::Arc;
use std::time::Duration;

use airlock_config::{Config, Error};
use airlock_domain::Digest;
use tokio::sync::watch;

use crate::ConfigFile;

/// The messages that follow an edit.
pub const RELOADED: &str = "configuration reloaded";
pub const RELOAD_FAILED: &str = "the edited configuration is invalid, so the last good one stays";

/// Reading the file, unlike a file watcher, also sees a replaced mount or symbolic link.
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Clone)]
pub struct LiveConfig {
    current: watch::Receiver<Arc<Config>>,
    file: ConfigFile,
}

impl LiveConfig {
    pub fn watch(config: Config, file: impl Into<ConfigFile>) -> Self {
        let ((sender, current), file) = (watch::channel(Arc::new(config)), file.into());
        tokio::spawn(follow(file.clone(), sender));
        Self { current, file }
    }

    /// Take it once for each decision, so that the decision sees one version.
    pub fn get(&self) -> Arc<Config> {
        Arc::clone(&self.current.borrow())
    }

    /// What is wrong with the file as it is now.
    pub(crate) fn mistake(&self) -> Option<Error> {
        self.file.load().map_or_else(Some, |loaded| loaded.mistake)
    }
}

async fn follow(file: ConfigFile, sender: watch::Sender<Arc<Config>>) {
    let mut seen = Ok(sender.borrow().digest.clone());
    while tokio::time::timeout(POLL_INTERVAL, sender.closed()).await.is_err() {
        let text = file.read_text();
        let now = text.as_ref().map(Digest::of).map_err(Clone::clone);
        // An editor empties the file before it writes it.
        if now == seen || text.as_ref().is_ok_and(|text| text.trim().is_empty()) {
            continue;
        }
        seen = now;
        match text.and_then(|text| file.accept(&text)) {
            Ok(config) => {
                let digest = config.digest.clone();
                sender.send_replace(Arc::new(config));
                tracing::info!(%digest, "{RELOADED}");
            }
            Err(error) => tracing::error!(%error, "{RELOAD_FAILED}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_valid_edit_takes_effect() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("airlock.toml");
        std::fs::write(&path, "github.bot = 'first'").unwrap();
        let live = LiveConfig::watch(Config::load(&path).unwrap(), path.clone());
        for (edit, bot) in
            [("github.bto = 'typo'", "first"), ("", "first"), ("github.bot = 'second'", "second")]
        {
            std::fs::write(&path, edit).unwrap();
            // The clock is tokio's own, and skips ahead.
            tokio::time::sleep(POLL_INTERVAL * 2).await;
            assert_eq!(live.get().github.bot, bot);
        }
    }
}
