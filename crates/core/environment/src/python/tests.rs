use serde_json::Value;

use crate::testing::{given, plan, plan_with, verify, versions};
use crate::{Discovered, Plan, Settings};

const TEST: (&str, &str) = ("tests/test_a.py", "");

/// One list of the root project's order.
fn ordered(plan: &Plan, key: &str) -> Vec<String> {
    let order = &plan.deps.as_ref().unwrap().files[".airlock/python/root.json"];
    serde_json::from_value(serde_json::from_slice::<Value>(order).unwrap()[key].take()).unwrap()
}

fn python(files: &[(&str, &str)]) -> String {
    versions(&plan(&[files, &[TEST]].concat()))[0].clone()
}

#[test]
fn requirements_files_are_followed_and_their_options_dropped() {
    let plan = plan(&[
        (
            "pyproject.toml",
            "[project]\nname = 'A'\ndependencies = ['idna']\n[project.optional-dependencies]\ncli = ['click', 'a[fast]']\nfast = ['h2']\ngpu = ['torch']",
        ),
        (
            "requirements.txt",
            "# Tools\n-e .[cli]\n-r ci/more.txt\n--no-binary :all:\n-c ci/pins.txt\n-e libs/b",
        ),
        ("requirements-docs.txt", "sphinx"),
        (
            "ci/more.txt",
            "pytest==8.4.1 \\\n  --hash=sha256:ab  # via x\n-r ../requirements.txt\n-r gone.txt\ngit+ssh://me:secret@git.example/c",
        ),
        ("ci/pins.txt", "idna<4"),
        ("libs/b/pyproject.toml", "[project]\nname = 'b'\ndependencies = ['six']"),
        ("libs/b/b.py", ""),
        TEST,
    ]);
    let mut requirements = ordered(&plan, "requirements");
    requirements.sort();
    assert_eq!(requirements, ["click", "h2", "idna", "pytest==8.4.1 --hash=sha256:ab", "six"]);
    assert_eq!(ordered(&plan, "constraints"), ["idna<4"]);
    assert_eq!((given(&plan).len(), plan.projects.len()), (0, 1));
    let problems = plan.problems.join("\n");
    assert!(
        problems.contains("gone.txt") && problems.contains("git+ssh://git.example/c"),
        "{problems}"
    );
}

#[test]
fn each_tool_names_its_test_dependencies_in_its_own_way() {
    for (path, text) in [
        (
            "pyproject.toml",
            "dependency-groups = { tests = [{ include-group = 'x' }], x = ['mock'], docs = ['no'] }",
        ),
        (
            "pyproject.toml",
            "project.optional-dependencies = { testing = ['mock'], test-docs = ['no'] }",
        ),
        ("pyproject.toml", "tool.poetry.group.qa.dependencies.mock = '*'"),
        ("pyproject.toml", "tool.poetry.dev-dependencies.mock = { version = '*' }"),
        ("pyproject.toml", "tool.pdm.dev-dependencies.test = ['mock']"),
        ("pyproject.toml", "tool.hatch.envs.hatch-test.extra-dependencies = ['mock']"),
        ("pyproject.toml", "tool.tox.env_run_base.deps = ['mock']"),
        ("setup.cfg", "[options.extras_require]\ntest =\n    # Why\n    mock\ndocs = no"),
        (
            "tox.ini",
            "[testenv]\ndeps =\n  mock\n  lint: no\n  {[base]deps}\n[testenv:docs]\ndeps = no",
        ),
        ("requirements/test.txt", "mock"),
        ("tests/requirements.txt", "mock"),
        ("Pipfile", "[dev-packages]\nmock = '*'"),
        (".github/workflows/ci.yml", "run: pip install -U pip tox mock && pytest"),
    ] {
        let plan = plan(&[(path, text), ("requirements.txt", ""), TEST]);
        assert_eq!(ordered(&plan, "requirements"), ["mock"], "{text}");
    }
}

#[test]
fn python_is_the_pinned_one_or_one_that_the_project_supports() {
    let project = |more: &str| format!("[project]\nname = 'a'\n{more}");
    let any = project("requires-python = '>=3.9'");
    assert_eq!(
        python(&[("pyproject.toml", &any), (".python-version", "# Ours\n3.10.4\n")]),
        "=3.10.4"
    );
    assert_eq!(
        python(&[("pyproject.toml", &any), (".tool-versions", "ruby 3.3\npython 3.9.1")]),
        "=3.9.1"
    );
    assert_eq!(python(&[("pyproject.toml", &any)]), "=3.11");
    assert_eq!(python(&[("pyproject.toml", &project("requires-python = '>=3.14'"))]), "=3.14");
    assert_eq!(python(&[("pyproject.toml", &project("requires-python = '==3.12.3'"))]), "=3.12.3");
    assert_eq!(python(&[("pyproject.toml", "tool.poetry.dependencies.python = '~3.10'")]), "=3.10");
    assert_eq!(python(&[("setup.py", "setup(python_requires=\">=3.6, <3.10\")")]), "=3.9");
    let classified = project("classifiers = ['Programming Language :: Python :: 3.12']");
    assert_eq!(python(&[("pyproject.toml", &classified)]), "=3.12");

    let lock =
        "{ url = \"https://registry.example/numpy-1.23.0-cp310-cp310-manylinux_2_17_x86_64.whl\" },
        { url = \"https://registry.example/pywin32-1-cp313-cp313-win_amd64.whl\" },";
    assert_eq!(python(&[("pyproject.toml", &any), ("uv.lock", lock)]), "=3.10");
}

#[test]
fn what_setup_py_tells_is_fetched_only_if_it_is_a_name_and_a_version() {
    let files = [("setup.py", "setup(ext_modules=[Extension()])"), ("a.c", ""), TEST];
    let first = plan(&files);
    assert!(first.discovery.is_some() && first.path.iter().any(|it| it.ends_with("/cc/bin")));
    let output = r#"noise
airlock-discovered: {"folder": ".", "name": "a", "requires": ["six>=1", "b @ https://registry.example/source.zip", "-r x", "./c"], "extras": {"tests": ["mock"], "aws": ["boto3"]}}"#;
    let second = plan_with(&files, &Settings::default(), &Discovered::parse(output));
    assert_eq!(ordered(&second, "requirements"), ["six>=1", "mock"]);
    assert!(second.problems[0].contains("not a name and a version"));
    assert_eq!((given(&second).len(), &second.tools), (0, &first.tools));
    assert!(plan(&[("pyproject.toml", "project.name = 'a'"), files[0]]).discovery.is_none());
}

#[test]
fn a_uv_workspace_is_one_project_and_its_neighbour_another() {
    let plan = plan(&[
        ("api/pyproject.toml", "tool.uv.workspace.members = ['libs/*']"),
        ("api/uv.lock", ""),
        ("api/uv.toml", "keyring-provider = 'subprocess'"),
        ("api/libs/a/pyproject.toml", "project.name = 'a'"),
        ("api/libs/a/test_a.py", ""),
        ("job/requirements.txt", "pytest"),
        ("job/test_job.py", ""),
        ("scripts/requirements.txt", "requests"),
        ("scripts/release.py", ""),
        ("examples/b/setup.py", ""),
        ("requirements.txt", "mkdocs"),
    ]);
    assert_eq!(
        given(&plan),
        [
            "api/.airlock-keep",
            "api/libs/a/pyproject.toml",
            "api/pyproject.toml",
            "api/uv.lock",
            "job/.airlock-keep"
        ]
    );
    assert_eq!(verify(&plan), ["env -C api python -m pytest", "env -C job python -m pytest"]);
    assert_eq!(plan.projects[1].verify[0].paths, ["job/**"]);
}

#[test]
fn a_project_leaves_the_tests_of_one_inside_it_to_that_one() {
    let files = [
        ("requirements.txt", "pytest"),
        ("tool.py", ""),
        ("api/setup.py", ""),
        ("api/test_a.py", ""),
        TEST,
    ];
    assert_eq!(verify(&plan(&files[..4])), ["env -C api python -m pytest"]);
    assert_eq!(verify(&plan(&files))[0], "python -m pytest --ignore=api");
}

#[test]
fn the_commands_are_the_projects_own() {
    let django = plan(&[("requirements.txt", "django"), ("manage.py", ""), ("a/tests.py", "")]);
    assert_eq!(verify(&django)[0], "python manage.py test");
    assert!(django.projects[0].format.is_empty());

    let hooks = "- repo: https://git.example/ruff-pre-commit\n  rev: 0a1b # frozen: v0.9.2\n  hooks:\n  - id: ruff-format";
    let settings =
        "[tool.pytest.ini_options]\naddopts = '--cov'\nmarkers = [\n  'network: needs one',\n]";
    let plan = plan(&[("pyproject.toml", settings), (".pre-commit-config.yaml", hooks), TEST]);
    assert_eq!(verify(&plan), ["python -m pytest -m not network"]);
    assert_eq!(plan.projects[0].format[0].command.run[..2], ["ruff", "format"]);
    assert_eq!(ordered(&plan, "tools"), ["pip", "pytest", "pytest-cov", "ruff==0.9.2"]);
}

#[test]
fn an_old_commit_gets_the_python_and_the_packages_of_its_time() {
    let settings = Settings::default();
    let mut tree =
        crate::testing::tree(&[("requirements.txt", "six"), TEST], &settings, |it| it.into());
    let mut at = |seconds| {
        tree.committed_at = Some(seconds);
        crate::plan(&tree, &settings, &Discovered::default())
    };
    // February, May and September of 2022.
    let [february, may, september] = [1_644_000_000, 1_652_000_000, 1_663_000_000].map(&mut at);
    assert_eq!(february, may);
    assert_eq!(versions(&may)[0], "=3.10");
    let order = |plan: Plan| plan.deps.unwrap().files[".airlock/python/root.json"].clone();
    assert!(String::from_utf8(order(may)).unwrap().contains("2022-07-02"));
    assert!(String::from_utf8(order(september)).unwrap().contains("2023-01-02"));
    assert_eq!(versions(&at(i64::MAX))[0], "=3.11");
}

#[test]
fn a_file_that_powershell_saved_is_read() {
    let wide =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let settings = Settings::default();
    let tree =
        crate::testing::tree(&[("requirements.txt", "six==1.17.0\r\n"), TEST], &settings, wide);
    let plan = crate::plan(&tree, &settings, &Discovered::default());
    assert_eq!(ordered(&plan, "requirements"), ["six==1.17.0"]);
}
