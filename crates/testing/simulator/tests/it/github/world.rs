//! A GitHub with one private repository, and a bare HTTP client and git to try it with.

use std::path::Path;

use airlock_simulator::github::{AppKey, Change, GitHub, Lag, NewRepo, Options, Repo, Role, User};
use base64::prelude::{BASE64_STANDARD, Engine};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::RequestBuilder;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(super) const NO_BODY: Value = Value::Null;

pub(super) struct World {
    pub github: GitHub,
    pub repo: Repo,
    pub maintainer: User,
    /// A token with everything that the installation has.
    pub token: String,
    pub client: reqwest::Client,
}

#[derive(Debug)]
pub(super) struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: Value,
}

impl Answer {
    pub(super) async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Self { status, headers, body: response.json().await.unwrap_or_default() }
    }

    #[track_caller]
    pub(super) fn is(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub(super) fn says(self, status: u16, words: &str) {
        let body = self.is(status).to_string();
        assert!(body.contains(words), "{body}");
    }

    pub(super) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub(super) fn next_page(&self) -> Option<String> {
        let links = self.headers.get("link")?.to_str().unwrap();
        let next = links.split(", ").find_map(|link| link.strip_suffix(">; rel=\"next\""))?;
        Some(next[1..].to_owned())
    }
}

/// One field of each item of a list.
pub(super) fn each(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

pub(super) fn sign(key: &AppKey, issuer: Value, issued_in: i64, expires_in: i64) -> String {
    let now = chrono::Utc::now().timestamp();
    let claims = json!({"iss": issuer, "iat": now + issued_in, "exp": now + expires_in});
    let key = EncodingKey::from_rsa_pem(key.pem().as_bytes()).unwrap();
    jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &key).unwrap()
}

impl World {
    pub(super) async fn new() -> Self {
        Self::with(Options::default()).await
    }

    pub(super) async fn with(options: Options) -> Self {
        let github = GitHub::start(options).await.unwrap();
        // A bare client does not try again.
        github.set_lag(Lag::NONE);
        let repo = NewRepo::new("acme", "widgets").file("README.md", "Helo\n");
        let repo = github.create_repo(repo).unwrap();
        let maintainer = repo.add_user("maintainer", Role::Maintain);
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]);
        let client = client.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        let mut world = Self { github, repo, maintainer, token: String::new(), client };
        world.token = world.token(json!({})).await;
        world
    }

    pub(super) fn jwt(&self) -> String {
        sign(&self.github.key(), json!(self.github.app_id()), -60, 540)
    }

    /// `line` is a method and a URL, an absolute path, or a path inside the repository.
    pub(super) fn request(&self, credential: &str, line: &str, body: Value) -> RequestBuilder {
        let (method, path) = line.split_once(' ').unwrap();
        let url = match path {
            url if url.starts_with("http://127.0.0.1:") => url.to_owned(),
            path if path.starts_with('/') => format!("{}{path}", self.github.api_url()),
            path => format!("{}/repos/acme/widgets/{path}", self.github.api_url()),
        };
        let request =
            self.client.request(method.parse().unwrap(), url).header("user-agent", "test");
        let request = if credential.is_empty() { request } else { request.bearer_auth(credential) };
        if body.is_null() { request } else { request.json(&body) }
    }

    pub(super) async fn send_as(&self, credential: &str, line: &str, body: Value) -> Answer {
        Answer::to(self.request(credential, line, body)).await
    }

    pub(super) async fn send(&self, line: &str, body: Value) -> Answer {
        self.send_as(&self.token, line, body).await
    }

    pub(super) async fn get(&self, path: &str) -> Answer {
        self.send(&format!("GET {path}"), NO_BODY).await
    }

    pub(super) async fn as_app(&self, line: &str) -> Answer {
        self.send_as(&self.jwt(), line, NO_BODY).await
    }

    pub(super) async fn mint(&self, scope: Value) -> Answer {
        let id = self.repo.installation().unwrap();
        self.send_as(&self.jwt(), &format!("POST /app/installations/{id}/access_tokens"), scope)
            .await
    }

    pub(super) async fn token(&self, scope: Value) -> String {
        self.mint(scope).await.is(201)["token"].as_str().unwrap().to_owned()
    }

    /// The maintainer pushes one file.
    pub(super) fn push(&self, branch: &str, path: &str, content: &str) -> String {
        let changes = [Change::write(path, content)];
        self.repo.push(&self.maintainer, branch, "Change", &changes).unwrap().to_string()
    }

    pub(super) async fn checkout(&self) -> Checkout {
        Checkout::of(&self.repo.clone_url(), &self.token).await.unwrap()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            crate::audit(&self.github.read(|state| state.requests.clone()));
        }
    }
}

#[derive(Debug)]
pub(super) struct Checkout {
    folder: TempDir,
    pub token: String,
}

impl Checkout {
    pub(super) async fn of(url: &str, token: &str) -> Result<Self, String> {
        let checkout = Self { folder: TempDir::new().unwrap(), token: token.to_owned() };
        checkout.git(&format!("clone {url} .")).await.map(|_| checkout)
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Gives what git printed, or how it complained.
    pub(super) async fn git(&self, args: &str) -> Result<String, String> {
        let mut git = tokio::process::Command::new("git");
        git.current_dir(self.path()).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]);
        if !self.token.is_empty() {
            let basic = BASE64_STANDARD.encode(format!("x-access-token:{}", self.token));
            git.args(["-c", &format!("http.extraHeader=Authorization: Basic {basic}")]);
        }
        let output = git.args(args.split(' ')).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    pub(super) async fn commit(&self, path: &str, content: impl AsRef<[u8]>) {
        let file = self.path().join(path);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, content).unwrap();
        self.git("add .").await.unwrap();
        self.git("commit -m Change").await.unwrap();
    }
}

#[track_caller]
pub(super) fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, String>, words: &str) {
    let complaint = outcome.unwrap_err();
    assert!(complaint.contains(words), "{complaint}");
}
