//! Real sandboxes on each back end. They need the toolbox built: `cargo build -p airlock-toolbox`.
#![allow(clippy::unwrap_used)]

/// Runs each `async fn(Backend)` of the calling module as one test for each back end.
macro_rules! on_every_backend {
    ($($test:ident),* $(,)?) => {
        on_every_backend!(@ docker, airlock_sandbox::testing::docker, $($test)*);
        on_every_backend!(@ bubblewrap, airlock_sandbox::testing::bubblewrap, $($test)*);
        on_every_backend!(@ old_bubblewrap, crate::support::old_bubblewrap, $($test)*);
        on_every_backend!(@ watched_bubblewrap, crate::support::watched_bubblewrap, $($test)*);
    };
    (@ $module:ident, $backend:path, $($test:ident)*) => {
        mod $module {
            $(#[tokio::test]
            async fn $test() {
                if let Some(backend) = $backend().await {
                    super::$test(backend).await;
                }
            })*
        }
    };
}

mod bounds;
mod commands;
mod containment;
mod gvisor;
mod layers;
mod lifetime;
mod probe;
mod setup;
mod source;
mod support;
