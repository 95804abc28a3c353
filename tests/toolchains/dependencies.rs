//! `add_dependency` in `airlock try`, with uv and Cargo and their public registries.

use serde_json::json;

use crate::sample::{Sample, edit, run};

/// Its version is dynamic, which uv would run the build back end to learn.
const PYPROJECT: &str = "[project]
name = \"own\"
dynamic = [\"version\"]
requires-python = \">=3.11\"
dependencies = []

[tool.setuptools]
py-modules = [\"own\"]
";
const UV_LOCK: &str = "version = 1
revision = 3
requires-python = \">=3.11\"

[[package]]
name = \"own\"
source = { editable = \".\" }
";

#[tokio::test]
async fn approved_packages_are_locked_installed_and_there_when_the_change_is_verified() {
    let build = "\n[build-system]\nrequires = [\"setuptools\"]\nbuild-backend = \"setuptools.build_meta\"\n";
    let sample = Sample::of(&[
        (".python-version", "3.11\n"),
        ("pyproject.toml", &format!("{PYPROJECT}{build}")),
        ("uv.lock", UV_LOCK),
        ("own.py", "VERSION = None\n"),
        (
            "test_own.py",
            "import own\n\n\ndef test_it():\n    assert own.VERSION in (None, \"3.6\")\n",
        ),
        ("rust/Cargo.toml", "[package]\nname = \"own\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        ("rust/Cargo.lock", "version = 3\n\n[[package]]\nname = \"own\"\nversion = \"0.1.0\"\n"),
        ("rust/src/lib.rs", "pub struct Empty;\n"),
    ]);
    let add = |arguments| json!({"tool": "add_dependency", "args": arguments});
    let calls = [
        add(json!({"manager": "uv", "name": "idna", "version": "99.0"})),
        add(json!({"manager": "uv", "name": "idna", "version": "3.6"})),
        add(json!({"manager": "cargo", "name": "itoa", "version": "1.0.9", "folder": "rust"})),
        edit("own.py", "VERSION = None", "import idna\n\nVERSION = idna.__version__"),
        edit("rust/src/lib.rs", "struct Empty", "use itoa::Buffer"),
        run(&["python", "-c", "import own; print('idna', own.VERSION)"]),
        run(&["env", "-C", "rust", "cargo", "tree", "--locked"]),
        run(&["uv", "lock", "--check"]),
    ];
    let tried = sample.play("bubblewrap", "", &calls).await;
    tried.saw(0, "It was approved, but nothing was added. Could not add idna 99.0");
    tried.saw(1, "\"idna>=3.6\"");
    tried.saw(2, "+itoa = \"1.0.9\"");
    tried.saw(5, "idna 3.6");
    tried.saw(6, "itoa v1.0.9");
    tried.saw(7, "Resolved 2 packages");
    let changed = [
        "own.py",
        "pyproject.toml",
        "rust/Cargo.lock",
        "rust/Cargo.toml",
        "rust/src/lib.rs",
        "uv.lock",
    ];
    tried.assert_verified("pytest", &changed);
    tried.assert_verified("cargo test", &changed);
    let diff = tried.0["pull_request"]["diff"].as_str().unwrap();
    assert!(!diff.contains("127.0.0.1") && !diff.contains("999999"), "{diff}");
}
