//! Git over smart HTTP: the token is checked here, and `git http-backend` does the rest.

use std::process::Stdio;

use airlock_domain::RepoId;
use axum::body::Body;
use futures::StreamExt;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio_util::io::ReaderStream;

use super::git::Git;
use super::http::{Answer, Incoming, Reply};
use super::server::off_thread;
use super::state::Shared;
use super::storage;
use super::{Access, Error, Permissions, State, Surface, attachments, push};

const LFS_BATCH: &str = "info/lfs/objects/batch";

/// A request that may go ahead.
pub(crate) struct Admitted {
    pub repo: RepoId,
    pub permissions: Permissions,
    /// A git with the CGI environment of the request.
    pub backend: Git,
}

pub(crate) async fn answer(shared: Shared, incoming: Incoming) -> Answer {
    if let Some(name) = incoming.path.strip_prefix(storage::PREFIX) {
        return shared.read(|state| storage::download(state, &incoming, name));
    }
    if let Some(answer) = shared.read(|state| attachments::download(state, &incoming)) {
        return answer;
    }
    let admitted = shared.read(|state| admit(state, &incoming))?;
    if incoming.path.ends_with(LFS_BATCH) {
        return shared.read(|state| storage::lfs_batch(state, admitted.repo, &incoming));
    }
    if incoming.path.ends_with("/git-receive-pack") {
        let receive = move |state: &mut State| push::receive(state, &admitted, &incoming.body);
        return off_thread(move || shared.change(receive)).await;
    }
    Ok(stream(&admitted.backend, incoming).await.map_err(Error::from)?)
}

fn admit(state: &State, incoming: &Incoming) -> Result<Admitted, Reply> {
    let missing = || plain(404, "Repository not found.");
    let segments = incoming.segments();
    let [owner, name, route @ ..] = &segments[..] else { return Err(missing()) };
    let route = route.join("/");
    let service = match (incoming.method.as_str(), route.as_str()) {
        ("GET", "info/refs") => incoming.param("service").unwrap_or_default(),
        ("POST", _) => route.clone(),
        _ => return Err(missing()),
    };
    let access = match service.as_str() {
        "git-upload-pack" | LFS_BATCH => Access::Read,
        "git-receive-pack" => Access::Write,
        _ => return Err(plain(403, "Only the smart protocol is supported.")),
    };
    let token =
        state.authenticate(state.caller(Surface::Git, incoming)).map_err(
            |refusal| match refusal.status {
                401 => challenge("Invalid username or token."),
                status => plain(status, "This installation has been suspended."),
            },
        )?;
    let hidden = || if token.is_some() { missing() } else { challenge("Repository not found.") };
    let name = name.strip_suffix(".git").unwrap_or(name);
    let (id, moved) = state.repo_named(owner, name).ok_or_else(hidden)?;
    let (repo, grant) = (state.repo(id), token.and_then(|token| state.grant(token, id)));
    if repo.private && grant.is_none() {
        return Err(hidden());
    }
    let permissions = grant.unwrap_or_default();
    if !permissions.allows("contents", access) && (repo.private || access == Access::Write) {
        return Err(match token {
            Some(_) => plain(403, "Write access to repository not granted."),
            None => challenge("No anonymous write access."),
        });
    }
    if moved && incoming.method == "GET" {
        let location = format!("{}/{}.git/{route}", state.web_url, repo.full_name());
        return Err(plain(301, "").header("location", incoming.with_query(&location)));
    }
    Ok(Admitted { repo: id, permissions, backend: backend(&repo.git, &route, incoming) })
}

fn backend(git: &Git, route: &str, incoming: &Incoming) -> Git {
    let header = |name| incoming.header(name).unwrap_or_default();
    git.clone()
        .with("GIT_PROJECT_ROOT", &git.dir)
        .with("GIT_HTTP_EXPORT_ALL", "1")
        .with("PATH_INFO", format!("/{route}"))
        .with("REQUEST_METHOD", &incoming.method)
        .with("QUERY_STRING", &incoming.query)
        .with("CONTENT_TYPE", header("content-type"))
        .with("CONTENT_LENGTH", incoming.body.len().to_string())
        .with("HTTP_CONTENT_ENCODING", header("content-encoding"))
        .with("GIT_PROTOCOL", header("git-protocol"))
}

async fn stream(backend: &Git, incoming: Incoming) -> std::io::Result<Reply> {
    let mut command = tokio::process::Command::from(backend.command(&["http-backend"]));
    let mut child = command.stderr(Stdio::null()).kill_on_drop(true).spawn()?;
    let pipes = child.stdin.take().zip(child.stdout.take());
    let (mut stdin, stdout) = pipes.ok_or(std::io::ErrorKind::BrokenPipe)?;
    tokio::spawn(async move { stdin.write_all(&incoming.body).await });
    let mut stdout = BufReader::new(stdout);
    let head = read_head(&mut stdout).await?;
    // The stream owns the child, so that a client that hangs up ends it.
    let body = ReaderStream::new(stdout).inspect(move |_| _ = &child.id());
    Ok(cgi_reply(&head, Body::from_stream(body)))
}

async fn read_head(output: &mut (impl AsyncBufRead + Unpin)) -> std::io::Result<String> {
    let mut head = String::new();
    while output.read_line(&mut head).await? > "\r\n".len() {}
    Ok(head)
}

pub(crate) fn cgi_reply(head: &str, body: Body) -> Reply {
    let mut reply = Reply::raw(200, body);
    for (name, value) in head.lines().filter_map(|line| line.split_once(": ")) {
        match name {
            "Status" => reply.status = value.get(..3).and_then(|s| s.parse().ok()).unwrap_or(500),
            _ => reply = reply.header(name, value),
        }
    }
    reply
}

/// Git shows a plain-text body to its user, after `remote:`.
fn plain(status: u16, message: &'static str) -> Reply {
    Reply::raw(status, message).header("content-type", "text/plain; charset=UTF-8")
}

fn challenge(message: &'static str) -> Reply {
    plain(401, message).header("www-authenticate", "Basic realm=\"GitHub\"")
}
