//! For tests, in any crate, that need a real sandbox.

use std::env;
use std::fmt::Display;
use std::fs::OpenOptions;
use std::io::{self, Write};

use tokio::sync::OnceCell;

use crate::{Backend, BubblewrapOptions, DockerOptions, Spec, Toolbox};

/// Says that the current test cannot run here: on stderr, and by adding its name to the file in
/// `$AIRLOCK_TEST_LEFT_OUT`. Call it from the test's own thread, which carries that name.
///
/// # Panics
/// Under `CI=true`, where every test must run.
pub fn left_out(reason: impl Display) {
    let thread = std::thread::current();
    let test = thread.name().unwrap_or("an unnamed test");
    assert!(!env::var("CI").is_ok_and(|ci| ci == "true"), "{test} cannot run: {reason}");
    // The test harness would swallow `eprintln!`.
    let _ = writeln!(io::stderr(), "left out: {test}: {reason}");
    if let Some(path) = env::var_os("AIRLOCK_TEST_LEFT_OUT") {
        let file = OpenOptions::new().create(true).append(true).open(path);
        file.and_then(|mut file| file.write_all(format!("{test}\n").as_bytes()))
            .expect("AIRLOCK_TEST_LEFT_OUT names a writable file");
    }
}

/// Docker with the default image and runc, or `None` after [`left_out`].
pub async fn docker() -> Option<Backend> {
    static CHECKED: OnceCell<Result<(), String>> = OnceCell::const_new();
    let options = DockerOptions { host: None, runtime: Some("runc".into()) };
    usable(Backend::docker(toolbox(), options).await, &CHECKED).await
}

/// Bubblewrap, or `None` after [`left_out`].
pub async fn bubblewrap() -> Option<Backend> {
    static CHECKED: OnceCell<Result<(), String>> = OnceCell::const_new();
    usable(Backend::bubblewrap(toolbox(), BubblewrapOptions::default()).await, &CHECKED).await
}

/// The toolbox that cargo built.
///
/// # Panics
/// If it has not been built, which is no reason to leave a test out.
pub fn toolbox() -> Toolbox {
    static FOUND: std::sync::OnceLock<Toolbox> = std::sync::OnceLock::new();
    FOUND.get_or_init(|| Toolbox::find().unwrap_or_else(|error| panic!("{error}"))).clone()
}

async fn usable(
    backend: Result<Backend, crate::Error>,
    checked: &OnceCell<Result<(), String>>,
) -> Option<Backend> {
    let backend = backend.map_err(left_out).ok()?;
    let check = async || match backend.check(&Spec::new("tests")).await {
        Ok(()) => Ok(()),
        Err(error @ crate::Error::Unusable { .. }) => Err(error.to_string()),
        Err(error) => panic!("{error}"),
    };
    checked.get_or_init(check).await.as_ref().map_err(left_out).ok()?;
    Some(backend)
}
