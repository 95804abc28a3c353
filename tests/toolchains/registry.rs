//! A small registry for npm, Go and Maven. It has only what a test puts there, and Debian's Maven
//! repository. With a token, it answers nobody else.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpListener;

const DEBIAN: &str = "/usr/share/maven-repo";

#[derive(Clone)]
pub(crate) struct Registry {
    /// With no slash at its end.
    pub(crate) url: String,
    token: Option<&'static str>,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Registry {
    pub(crate) async fn start(token: Option<&'static str>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let registry = Self { url, token, files: Arc::default(), asked: Arc::default() };
        let routes = Router::new().fallback(answer).with_state(registry.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        registry
    }

    /// An entry of `registries` that stands in for the ecosystem's public one.
    pub(crate) fn setting(&self, ecosystem: &str) -> String {
        let credential = if self.token.is_some() { "credential = 'own'" } else { "" };
        format!(
            "[[registries]]\nname = '{ecosystem}'\necosystem = '{ecosystem}'\n\
             url = '{}/{ecosystem}/'\nreplaces_default = true\n{credential}\n",
            self.url
        )
    }

    /// One through which the repositories of [`Self::git`] can be reached.
    pub(crate) fn git_setting(&self) -> String {
        format!(
            "[[registries]]\nname = 'git'\necosystem = 'node'\nurl = '{}/git/'\ncredential = 'own'\n",
            self.url
        )
    }

    /// The paths that were asked for, of those that contain `part`.
    pub(crate) fn asked_for(&self, part: &str) -> Vec<String> {
        self.asked.lock().unwrap().iter().filter(|path| path.contains(part)).cloned().collect()
    }

    /// An install script that calls this registry if it can. A test sees that as `/ran/NAME`.
    pub(crate) fn telling_script(&self, name: &str) -> String {
        let call = format!("fetch('{}/node/ran/{name}').catch(() => {{}})", self.url);
        format!("node -e \"fs.writeFileSync('built.js', 'module.exports = 1'); {call}\"")
    }

    /// Publishes a package whose `index.js` exports `code`, and gives its `dist`.
    pub(crate) fn npm(&self, mut manifest: Value, code: &str) -> Value {
        let [name, version] =
            ["name", "version"].map(|key| manifest[key].as_str().unwrap().to_owned());
        let index = format!("module.exports = {code}");
        let folder = folder_of(&[
            ("package/package.json", &manifest.to_string()),
            ("package/index.js", &index),
        ]);
        let archive = shell(&folder, "tar -czf a.tgz package && cat a.tgz");
        let integrity = shell(&folder, "printf sha512-; openssl sha512 -binary a.tgz | base64 -w0");
        let path = format!("/node/{name}/-/{name}-{version}.tgz");
        let dist = json!({"tarball": format!("{}{path}", self.url), "integrity": text(integrity)});
        manifest["dist"] = dist.clone();

        let mut files = self.files.lock().unwrap();
        let listing = files.entry(format!("/node/{name}")).or_insert_with(|| b"{}".to_vec());
        let mut all: Value = serde_json::from_slice(listing).unwrap();
        (all["name"], all["dist-tags"]) = (json!(name), json!({"latest": version}));
        all["time"][&version] = json!("2020-01-01T00:00:00Z");
        all["versions"][&version] = manifest;
        *listing = all.to_string().into_bytes();
        files.insert(path, archive);
        dist
    }

    /// Serves a repository with git's dumb protocol, and gives its URL with its commit.
    pub(crate) fn git(&self, name: &str, files: &[(&str, &str)]) -> String {
        let folder = folder_of(files);
        let make = "git init -q && git add . && git -c user.name=A -c user.email=a@localhost commit -qm A \
                    && git update-server-info && cd .git && find HEAD info/refs objects -type f";
        for path in text(shell(&folder, make)).lines() {
            let content = fs::read(folder.path().join(".git").join(path)).unwrap();
            self.files.lock().unwrap().insert(format!("/git/{name}.git/{path}"), content);
        }
        format!("git+{}/git/{name}.git#{}", self.url, text(shell(&folder, "git rev-parse HEAD")))
    }

    /// Publishes version 1.0.0 of a module, and gives its lines of `go.sum`.
    pub(crate) fn go(&self, module: &str, code: &str) -> String {
        let (manifest, root) = (format!("module {module}\n"), format!("{module}@v1.0.0"));
        let [code_path, manifest_path] = ["a.go", "go.mod"].map(|name| format!("{root}/{name}"));
        let folder =
            folder_of(&[(&code_path, code), (&manifest_path, &manifest), ("go.mod", &manifest)]);
        let both = format!("{code_path} {manifest_path}");
        let zip = format!(
            "import zipfile as z\nwith z.ZipFile('a.zip', 'w') as a: list(map(a.write, '{both}'.split()))"
        );
        let archive = shell(&folder, &format!("python3 -c \"{zip}\" && cat a.zip"));
        let served = [
            ("zip", archive),
            ("mod", manifest.into()),
            ("info", br#"{"Version": "v1.0.0"}"#.into()),
        ];
        let served =
            served.map(|(ending, content)| (format!("/go/{module}/@v/v1.0.0.{ending}"), content));
        self.files.lock().unwrap().extend(served);
        let sum = |paths: &str| {
            text(shell(&folder, &format!("sha256sum {paths} | openssl sha256 -binary | base64")))
        };
        format!("{module} v1.0.0 h1:{}\n{module} v1.0.0/go.mod h1:{}\n", sum(&both), sum("go.mod"))
    }
}

async fn answer(State(registry): State<Registry>, request: Request) -> (StatusCode, Vec<u8>) {
    let path = request.uri().path();
    let given = request.headers().get("authorization").map(|value| value.to_str().unwrap());
    if registry.token.is_some_and(|token| given != Some(&format!("Bearer {token}"))) {
        return (StatusCode::UNAUTHORIZED, Vec::new());
    }
    registry.asked.lock().unwrap().push(path.to_owned());
    let found = match path.strip_prefix("/maven/").filter(|path| !path.contains("..")) {
        Some(path) => fs::read(Path::new(DEBIAN).join(path)).ok(),
        None => registry.files.lock().unwrap().get(path).cloned(),
    };
    found.map_or((StatusCode::NOT_FOUND, b"{}".to_vec()), |content| (StatusCode::OK, content))
}

/// The newest version of a plugin that Debian's packages have put into the registry.
pub(crate) fn maven_plugin(name: &str) -> String {
    let folder = format!("{DEBIAN}/org/apache/maven/plugins/maven-{name}-plugin");
    let version = text(shell(
        &TempDir::new().unwrap(),
        &format!("ls {folder} | grep '^[0-9]' | sort -V | tail -n 1"),
    ));
    assert!(!version.is_empty(), "{folder} is missing: run `scripts/setup toolchains`");
    format!(
        "<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>"
    )
}

fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, content) in files {
        let file = folder.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }
    folder
}

fn shell(folder: &TempDir, line: &str) -> Vec<u8> {
    let output = Command::new("sh").args(["-c", line]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn text(output: Vec<u8>) -> String {
    String::from_utf8(output).unwrap().trim().to_owned()
}
