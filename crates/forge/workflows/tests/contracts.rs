//! Workflows of public repositories, against model-labelled verdicts.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;
use std::path::PathBuf;

use airlock_workflows::JobRisk::{self, Clean, Exposed, Gated, Unknown, Unreachable};
use airlock_workflows::{Context, Files, Snapshot, analyze};

/// A file, its number of jobs, the verdict of most of them, and the others.
type Labels = (&'static str, usize, JobRisk, &'static [(&'static str, JobRisk)]);

const EXPECTED: &[Labels] = &[
    ("BurntSushi__ripgrep__ci", 5, Clean, &[]),
    ("Homebrew__brew__tests", 10, Clean, &[("tests", Exposed), ("analytics", Exposed)]),
    // Reached from `ci`, which passes every secret.
    ("astral-sh__uv__bench", 3, Exposed, &[]),
    // Most jobs call files that are not in the sample.
    (
        "astral-sh__uv__ci",
        22,
        Unknown,
        &[("bench", Exposed), ("test-publish", Gated), ("required-checks-passed", Clean)],
    ),
    ("astral-sh__uv__publish-pypi", 2, Unreachable, &[]),
    ("bitcoin-core__secp256k1__ci", 19, Clean, &[]),
    ("cli__cli__deployment", 4, Unreachable, &[]),
    ("cli__cli__prauto", 1, Exposed, &[]),
    ("containerd__containerd__windows-periodic-trigger", 1, Unreachable, &[]),
    ("containerd__containerd__windows-periodic", 1, Unreachable, &[]),
    // Its only step files the pull request through the API.
    ("fastapi__fastapi__add-to-project", 1, Clean, &[]),
    // It follows a workflow that is not in the sample.
    ("fastapi__fastapi__deploy-docs", 1, Unknown, &[]),
    ("ggml-org__whisper.cpp__build-self-hosted", 5, Exposed, &[]),
    // `manifest` and `version` depend on an output that only a run can compute.
    (
        "home-assistant__supervisor__builder",
        5,
        Exposed,
        &[("init", Clean), ("run_supervisor", Clean)],
    ),
    ("huggingface__accelerate__build_and_run_tests", 4, Unreachable, &[]),
    ("huggingface__accelerate__build_docker_images", 4, Unreachable, &[]),
    ("huggingface__accelerate__run_merge_tests", 4, Unreachable, &[]),
    ("huggingface__accelerate__self_hosted_integration_tests", 2, Unreachable, &[]),
    ("kata-containers__kata-containers__ci-on-push", 2, Unknown, &[]),
    ("microsoft__DeepSpeed__nv-a6000", 1, Exposed, &[]),
    ("pallets__flask__publish", 3, Unreachable, &[]),
    ("sigstore__cosign__build", 1, Unreachable, &[]),
    // It checks nothing out.
    ("tokio-rs__tokio__labeler", 1, Clean, &[]),
    ("vitejs__vite__ci", 5, Clean, &[]),
    // The test on the comment's text might pass.
    ("vitejs__vite__ecosystem-ci-trigger", 1, Exposed, &[]),
];

/// The samples whose original name ends in `.yaml`.
const RENAMED: &[&str] = &[
    "kata-containers__kata-containers__ci-on-push",
    "pallets__flask__publish",
    "sigstore__cosign__build",
];

/// The repository that a sample comes from, and its path there.
fn origin(sample: &str) -> (&str, String) {
    let (repository, name) = sample.rsplit_once("__").unwrap();
    let extension = if RENAMED.contains(&sample) { "yaml" } else { "yml" };
    (repository, format!(".github/workflows/{name}.{extension}"))
}

#[test]
fn every_job_has_its_labelled_verdict() {
    let data =
        std::env::var_os("AIRLOCK_CONTRACTS").expect("set AIRLOCK_CONTRACTS to the data folder");
    let folder = PathBuf::from(data).join("workflows");
    assert_eq!(folder.read_dir().unwrap().count(), EXPECTED.len(), "each file needs labels");

    let mut repositories: BTreeMap<&str, Files> = BTreeMap::new();
    for (sample, ..) in EXPECTED {
        let (repository, path) = origin(sample);
        let bytes = std::fs::read(folder.join(format!("{sample}.yml"))).unwrap();
        repositories.entry(repository).or_default().insert(path, bytes);
    }
    for (sample, count, usual, others) in EXPECTED {
        let (repository, path) = origin(sample);
        let snapshot = Snapshot { base: repositories[repository].clone(), default_branch: None };
        let report = analyze(&snapshot, &Context::new("main".parse().unwrap()));
        let jobs: Vec<_> = report.jobs().iter().filter(|job| job.file == path).collect();
        for job in &jobs {
            let expected =
                others.iter().find(|(id, _)| *id == job.job).map_or(usual, |(_, other)| other);
            assert_eq!(job.verdict, *expected, "{sample}: {job:#?}");
            assert!(
                !job.holds.iter().any(|hold| hold.starts_with("unreadable")),
                "{sample}: {job:#?}"
            );
        }
        assert_eq!(jobs.len(), *count, "{sample}");
    }
}
