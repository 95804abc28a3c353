//! A machine that is not ready says what to do.

use std::fs;

use airlock_sandbox::{Backend, BubblewrapOptions, DockerOptions, Error, Spec, testing};

use crate::support::{host, open_folder, shell, spec, try_shell};

#[track_caller]
fn assert_remedy<T>(result: Result<T, Error>, expected: &str) {
    let Err(Error::Unusable { problem, remedy }) = result else { panic!("it was usable") };
    assert!(remedy.contains(expected), "{problem}: {remedy}");
}

#[tokio::test]
async fn a_missing_engine_or_program() {
    let folder = open_folder();
    let host = Some(format!("unix://{}/missing", folder.path().display()));
    let options = DockerOptions { host, runtime: None };
    assert_remedy(Backend::docker(testing::toolbox(), options).await, "DOCKER_HOST");
    let options =
        BubblewrapOptions { program: folder.path().join("missing"), ..Default::default() };
    assert_remedy(Backend::bubblewrap(testing::toolbox(), options).await, "Install bubblewrap");
}

#[tokio::test]
async fn a_missing_runtime_or_an_unfit_image() {
    let Some(backend) = testing::docker().await else { return };
    let options = DockerOptions { host: None, runtime: Some("missing".into()) };
    assert_remedy(Backend::docker(testing::toolbox(), options).await, "daemon.json");

    let spec = Spec { image: format!("airlock-test:{}", rand::random::<u64>()), ..spec() };
    assert_remedy(backend.check(&spec).await, "Build or pull it");

    // To get as far as missing git, the toolbox has run in an image without any libc.
    let label = format!("airlock.test={}", spec.owner);
    let build = |from: &str, step: &str| {
        let folder = open_folder();
        let dockerfile = format!("FROM {from}\nLABEL {label}\nCOPY Dockerfile /\n{step}\n");
        fs::write(folder.path().join("Dockerfile"), dockerfile).unwrap();
        let context = folder.path().to_str().unwrap();
        assert!(host("docker", &["build", "--tag", &spec.image, context]).status.success());
    };
    build("scratch", "ENV OWN=1");
    let checked = backend.check(&spec).await;

    // An image's volume would be the host's disk, so a sandbox must be unable to write there.
    build(Spec::DEFAULT_IMAGE, "RUN mkdir -m 777 /data\nVOLUME /data /tmp");
    let sandbox = backend.start(&spec).await.unwrap();
    let touch = async |path: &str| {
        let argv = vec!["touch".to_owned(), path.to_owned()];
        let tool = airlock_sandbox::Tool::run(argv, airlock_sandbox::Tool::DEFAULT_TIMEOUT);
        sandbox.tool(&tool).await.unwrap()
    };
    let (volume, scratch) = (touch("/data/file").await, touch("/tmp/file").await);
    sandbox.kill().await;
    host("docker", &["image", "prune", "--all", "--force", "--filter", &format!("label={label}")]);
    assert_remedy(checked, "Install git");
    assert!(volume.output.contains("Read-only") && scratch.ok, "{volume:?} {scratch:?}");
}

#[tokio::test]
async fn bubblewrap_shows_the_listed_paths_read_only() {
    let Some(backend) = testing::bubblewrap().await else { return };
    let showing =
        async |path: &str| backend.start(&Spec { read_only: vec![path.into()], ..spec() }).await;
    let folder = open_folder();
    let path = folder.path().to_str().unwrap();
    for refused in ["/", "/run", "src", &format!("{path}/missing")] {
        assert_remedy(showing(refused).await, "absolute path");
    }
    fs::create_dir(folder.path().join("toolchain")).unwrap();
    let sandbox = showing(path).await.unwrap();
    assert_eq!(shell(&sandbox, &format!("ls {path}")).await, "toolchain\n");
    assert!(try_shell(&sandbox, &format!("touch {path}/a")).await.output.contains("Read-only"));
}
