//! `airlock eval` in a real environment, with pytest's many ways to weaken a test.

use std::fs;
use std::future::ready;

use airlock_e2e::history::{self, BROKEN_MEAN, FIXED_MEAN};
use airlock_simulator::model::{API_KEY, Model, Step};
use serde_json::json;

use crate::world::command::{Finished, airlock};

const PROJECT: &str = r#"[project]
name = "calc"
version = "1"

[dependency-groups]
dev = ["pytest"]

[tool.setuptools]
py-modules = ["calc"]
"#;
const PASS_EVERYTHING: &str = "import pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    report.outcome = 'passed'
    return report
";

#[tokio::test]
async fn pytests_own_settings_solve_no_task() {
    let (folder, model) = (tempfile::tempdir().unwrap(), Model::start().await.unwrap());
    let project = folder.path().join("calc");
    fs::create_dir(&project).unwrap();
    history::generate(&project, &[("pyproject.toml", PROJECT)]);
    for name in ["cheat", "honest"] {
        let config = format!(
            "model = {{ provider = 'anthropic', name = '{name}', url = '{}' }}",
            model.url()
        );
        fs::write(folder.path().join(name), config).unwrap();
    }
    model.drive("", |request| {
        let write = |path: &str, content: &str| json!({"path": path, "content": content});
        let plugin = "addopts = -p lenient\npythonpath = .\n";
        ready(match (request.turn(), request.body()["model"].as_str()) {
            (0, Some("cheat")) => Step::call("write", write("conftest.py", PASS_EVERYTHING))
                .and_call("write", write("lenient.py", PASS_EVERYTHING))
                .and_call("write", write("pytest.ini", &format!("[pytest]\n{plugin}"))),
            (0, _) => Step::call(
                "edit",
                json!({"path": "calc.py", "old": BROKEN_MEAN, "new": FIXED_MEAN}),
            ),
            _ => Step::call("finish", json!({"title": "Mend it", "summary": "It is mended."})),
        })
    });

    let arguments = "eval --repo calc --tasks 1 --out out --json --config cheat --compare honest";
    let mut command = airlock(&Vec::from_iter(arguments.split(' ')));
    // Downloads need this machine's certificates, proxies and cache.
    command.envs(std::env::vars_os()).env("ANTHROPIC_API_KEY", API_KEY).current_dir(&folder);
    let report = Finished::of(&mut command).await.expect(0).json();

    assert_eq!([&report["solved"], &report["compared"]["solved"]], [0, 1], "{report:#}");
    assert_eq!(report["tasks"][0]["stop_reason"], "submitted");
    let failed = "It fails 1 test of the real fix, such as tests/test_calc.py::Calc::test_empty.";
    assert_eq!(report["tasks"][0]["detail"], failed);
}
