//! Files that GitHub hands out by link, and the Git LFS call that gives such links.

use airlock_domain::{Digest, RepoId};
use serde_json::{Value, json};

use super::State;
use super::http::{Answer, Incoming, Reply};

pub(crate) const PREFIX: &str = "/_storage/";
const LFS_MEDIA_TYPE: &str = "application/vnd.git-lfs+json";

impl State {
    pub(crate) fn store(&mut self, content: Vec<u8>) -> Digest {
        let digest = Digest::of(&content);
        self.stored.insert(digest.to_string(), content);
        digest
    }
}

pub(crate) fn link(state: &State, digest: &Digest) -> String {
    format!("{}{PREFIX}{digest}", state.web_url)
}

/// The real store is another party's, which must never be sent a token.
pub(crate) fn download(state: &State, incoming: &Incoming, name: &str) -> Answer {
    match state.stored.get(name) {
        _ if incoming.header("authorization").is_some() => {
            Err(Reply::error(400, "Two kinds of authority"))
        }
        Some(content) => Ok(Reply::raw(200, content.clone())),
        None => Err(Reply::not_found()),
    }
}

pub(crate) fn lfs_batch(state: &State, repo: RepoId, incoming: &Incoming) -> Answer {
    let request: Value = incoming.json()?;
    if incoming.header("accept") != Some(LFS_MEDIA_TYPE) || request["operation"] != "download" {
        return Err(Reply::error(422, "Only downloads, in the LFS media type"));
    }
    let offer = |object: &Value| {
        let (oid, size) = (&object["oid"], &object["size"]);
        match state.repo(repo).settings.large_files.iter().find(|it| *oid == it.as_str()) {
            Some(digest) => {
                json!({"oid": oid, "size": size, "actions": {"download": {"href": link(state, digest)}}})
            }
            None => {
                json!({"oid": oid, "size": size, "error": {"code": 404, "message": "Object does not exist on the server"}})
            }
        }
    };
    let objects: Value = request["objects"].as_array().into_iter().flatten().map(offer).collect();
    Reply::ok(json!({"objects": objects}))
}
