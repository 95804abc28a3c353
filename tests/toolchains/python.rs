//! MarkupSafe, with its lock file and its C extension, and a repository of awkward projects.

use std::process::Command;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use tokio::net::TcpListener;

use crate::sample::{Sample, edit, run};

#[tokio::test]
async fn a_bug_in_a_c_extension_is_mended_and_verified_on_an_image_with_no_compiler() {
    let sample = Sample::real("markupsafe");
    let path = "src/markupsafe/_speedups.c";
    let mend = sample.plant(path, "*outp++ = '9';", "*outp++ = '8';");
    let calls = [
        run(&["uv", "run", "pytest", "-q"]),
        mend,
        run(&["pip", "install", "--editable", "."]),
        run(&["pytest", "-q"]),
    ];
    let tried = sample.play("docker", "", &calls).await;
    tried.saw(0, "&#38;");
    tried.saw(2, "Successfully installed MarkupSafe");
    assert!(!tried.saw(3, " passed").contains("failed"));
    tried.assert_verified("python -m pytest", &[path]);
    assert_eq!(tried.problems(), [""; 0]);
}

/// It builds only where there is no proxy, so it would be missing had a fetch sandbox run it.
const SHY_SETUP: &str = "import os, setuptools
assert 'HTTPS_PROXY' not in os.environ
setuptools.setup(name='shy', version='1', py_modules=['shy'])
";
const APP_SETUP: &str = "from setuptools import setup
setup(name='app', version='2', py_modules=['app'], install_requires=['SHY'.lower()],
      extras_require={'tests': ['pytest']}, entry_points={'console_scripts': ['app = app:main']})
";
const APP: &str = "import shy\n\ndef main():\n    print(shy.NAME, 'was biult')\n";
const APP_TEST: &str = "import subprocess

def test_it():
    assert subprocess.check_output('app') == b'idna was built\\n'
";
const JOB_TEST: &str = "import importlib.util, six

def test_it():
    assert six.__version__ == '1.16.0' and not importlib.util.find_spec('shy')
";

/// Serves one package that has only a source archive, and gives the index's URL.
async fn index() -> String {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("shy-1");
    std::fs::create_dir(&source).unwrap();
    for (name, text) in [
        ("setup.py", SHY_SETUP),
        ("shy.py", "import idna\nNAME = idna.__name__\n"),
        ("PKG-INFO", "Metadata-Version: 2.1\nName: shy\nVersion: 1\nRequires-Dist: idna\n"),
    ] {
        std::fs::write(source.join(name), text).unwrap();
    }
    let mut tar = Command::new("tar");
    let archive = tar.args(["-cz", "shy-1"]).current_dir(&folder).output().unwrap().stdout;
    let routes = Router::new()
        .route("/simple/shy/", get(Html("<a href='shy-1.tar.gz'>shy-1.tar.gz</a>")))
        .route("/simple/shy/shy-1.tar.gz", get(archive));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/simple/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, routes).into_future());
    url
}

#[tokio::test]
async fn two_projects_get_their_own_packages_and_no_setup_py_runs_where_there_is_a_network() {
    let sample = Sample::of(&[
        (".python-version", "3.11\n"),
        ("app/setup.py", APP_SETUP),
        ("app/app.py", APP),
        ("app/test_app.py", APP_TEST),
        ("job/requirements.txt", "--no-binary :all:\r\nsix==1.16.0\r\nidna==999\r\n"),
        ("job/test_job.py", JOB_TEST),
    ]);
    let config = format!(
        "registries = [{{ name = 'own', ecosystem = 'python', url = '{}' }}]",
        index().await
    );
    let mend = edit("app/app.py", "biult", "built");
    let tried =
        sample.play("bubblewrap", &config, &[run(&["env", "-C", "job", "pytest"]), mend]).await;
    tried.saw(0, "1 passed");
    tried.assert_verified("env -C app python -m pytest", &["app/app.py"]);
    let problems = tried.problems();
    assert!(problems.len() == 1 && problems[0].contains("idna==999 is left out"), "{problems:?}");
}
