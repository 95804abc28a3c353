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
    let options = BubblewrapOptions { program: folder.path().join("missing") };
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
    for (step, remedy) in [("VOLUME /data", "without VOLUME"), ("ENV OWN=1", "Install git")] {
        let (folder, label) = (open_folder(), format!("airlock.test={}", spec.owner));
        let dockerfile = format!("FROM scratch\nLABEL {label}\nCOPY Dockerfile /\n{step}\n");
        fs::write(folder.path().join("Dockerfile"), dockerfile).unwrap();
        let context = folder.path().to_str().unwrap();
        assert!(host("docker", &["build", "--tag", &spec.image, context]).status.success());
        let checked = backend.check(&spec).await;
        host(
            "docker",
            &["image", "prune", "--all", "--force", "--filter", &format!("label={label}")],
        );
        assert_remedy(checked, remedy);
    }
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
