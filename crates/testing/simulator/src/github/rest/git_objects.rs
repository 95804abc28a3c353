//! The Git Data API's blobs, trees and commits.

use airlock_domain::CommitId;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::call::Call;
use crate::github::Time;
use crate::github::git::{Identity, TreeEdit};
use crate::github::http::{Answer, Reply};

pub(super) fn route(call: &mut Call, method: &str, path: &[&str]) -> Answer {
    match (method, path) {
        ("POST", ["blobs"]) => create_blob(call),
        ("POST", ["trees"]) => create_tree(call),
        ("POST", ["commits"]) => create_commit(call),
        ("GET", ["blobs", id]) => blob(call, id),
        ("GET", ["trees", name @ ..]) => {
            let id = call.git().object(&name.join("/"), "tree").ok_or_else(Reply::not_found)?;
            Reply::ok(tree_json(call, &id, call.incoming.param("recursive").is_some())?)
        }
        ("GET", ["commits", id]) => {
            let id = object(call, id, "commit").ok_or_else(Reply::not_found)?;
            Reply::ok(commit_json(call, &call.git().resolve(&id)?)?)
        }
        _ => Err(Reply::not_found()),
    }
}

/// `id`, if it is the full id of an object of exactly this kind.
fn object(call: &Call, id: &str, kind: &str) -> Option<String> {
    call.git().object(id, kind).filter(|found| found == id)
}

fn unprocessable(message: &str) -> Reply {
    Reply::error(422, message)
}

fn create_blob(call: &Call) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        content: String,
        encoding: Option<String>,
    }
    let Body { content, encoding } = call.incoming.json()?;
    let content = match encoding.as_deref() {
        None | Some("utf-8") => content.into_bytes(),
        Some("base64") => BASE64_STANDARD
            .decode(content.replace('\n', ""))
            .map_err(|_| unprocessable("content is not valid Base64"))?,
        Some(_) => return Err(unprocessable("encoding must be 'utf-8' or 'base64'")),
    };
    let id = call.git().write_blob(&content)?;
    Reply::created(json!({"sha": id, "url": format!("{}/git/blobs/{id}", call.repo_url())}))
}

fn blob(call: &Call, id: &str) -> Answer {
    let id = object(call, id, "blob").ok_or_else(Reply::not_found)?;
    let content = call.git().run(&["cat-file", "blob", &id], b"")?;
    // GitHub breaks its base64 into lines of 60 characters.
    let lines: String =
        content.chunks(45).map(|line| BASE64_STANDARD.encode(line) + "\n").collect();
    Reply::ok(json!({
        "sha": id, "node_id": format!("B_{id}"), "size": content.len(), "content": lines,
        "encoding": "base64", "url": format!("{}/git/blobs/{id}", call.repo_url()),
    }))
}

#[derive(Deserialize)]
struct Entry {
    path: String,
    mode: String,
    /// A null deletes the path, so it differs from an absent field.
    #[serde(default, deserialize_with = "present")]
    sha: Option<Option<String>>,
    content: Option<String>,
}

fn present<'de, D: Deserializer<'de>>(field: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(field).map(Some)
}

fn create_tree(call: &Call) -> Answer {
    #[derive(Deserialize)]
    struct Body {
        base_tree: Option<String>,
        tree: Vec<Entry>,
    }
    let Body { base_tree: base, tree } = call.incoming.json()?;
    let as_tree = |id: String| {
        let found = id.parse::<CommitId>().ok().and_then(|_| call.git().object(&id, "tree"));
        found.ok_or_else(|| unprocessable("base_tree is not a valid tree oid"))
    };
    let base = base.map(as_tree).transpose()?;
    if tree.is_empty() {
        return Err(unprocessable("Invalid tree info"));
    }
    let edits = tree.into_iter().map(|entry| edit(call, base.as_deref(), entry));
    let edits = edits.collect::<Result<Vec<_>, _>>()?;
    let id = call.git().write_tree(base.as_deref(), &edits);
    let id = id.map_err(|_| unprocessable("GitRPC::BadObjectState"))?;
    Reply::created(tree_json(call, &id, false)?)
}

fn edit(call: &Call, base: Option<&str>, entry: Entry) -> Result<TreeEdit, Reply> {
    let Entry { path, mode, sha, content } = entry;
    let malformed =
        |part: &str| matches!(part, "" | "." | "..") || part.eq_ignore_ascii_case(".git");
    if path.contains('\0') || path.split('/').any(malformed) {
        return Err(unprocessable("tree.path contains a malformed path component"));
    }
    let kind = match mode.as_str() {
        "100644" | "100755" | "120000" => "blob",
        "040000" => "tree",
        "160000" => "commit",
        _ => return Err(unprocessable("Must supply a valid tree.mode")),
    };
    let id = match (sha, content) {
        (None, Some(content)) => call.git().write_blob(content.as_bytes())?,
        // A submodule's commit lives in another repository.
        (Some(Some(id)), None) if kind == "commit" && id.parse::<CommitId>().is_ok() => id,
        (Some(Some(id)), None) => object(call, &id, kind)
            .ok_or_else(|| unprocessable(&format!("tree.sha {id} is not a valid {kind}")))?,
        (Some(None), None) => {
            let exists = |base| call.git().text(&["rev-parse", &format!("{base}:{path}")]).is_ok();
            return match base.is_some_and(exists) {
                true => Ok(TreeEdit { path, entry: None }),
                false => Err(unprocessable("GitRPC::BadObjectState")),
            };
        }
        _ => return Err(unprocessable("Must supply either tree.sha or tree.content")),
    };
    Ok(TreeEdit { path, entry: Some((mode, id)) })
}

fn tree_json(call: &Call, id: &str, recursive: bool) -> Result<Value, Reply> {
    let flags = if recursive { "-zltr" } else { "-zl" };
    let listing = call.git().text(&["ls-tree", flags, id])?;
    let entry = |line: &str| {
        let (fields, path) = line.split_once('\t')?;
        let [mode, kind, id, size] = fields.split_whitespace().collect::<Vec<_>>()[..] else {
            return None;
        };
        let mut entry = json!({"path": path, "mode": mode, "type": kind, "sha": id});
        if let Ok(size) = size.parse::<u64>() {
            entry["size"] = json!(size);
        }
        Some(entry)
    };
    let entries: Value = listing.split('\0').filter_map(entry).collect();
    let url = format!("{}/git/trees/{id}", call.repo_url());
    Ok(json!({"sha": id, "url": url, "tree": entries, "truncated": false}))
}

fn create_commit(call: &mut Call) -> Answer {
    #[derive(Deserialize)]
    struct Person {
        name: String,
        email: String,
        date: Option<Time>,
    }
    #[derive(Deserialize)]
    struct Body {
        message: String,
        tree: String,
        #[serde(default)]
        parents: Vec<CommitId>,
        author: Option<Person>,
        committer: Option<Person>,
        signature: Option<String>,
    }
    let Body { message, tree, parents, author, committer, signature } = call.incoming.json()?;
    object(call, &tree, "tree").ok_or_else(|| unprocessable("Tree SHA does not exist"))?;
    if parents.iter().any(|parent| object(call, parent.as_str(), "commit").is_none()) {
        return Err(unprocessable("Parent SHA does not exist or is not a commit object"));
    }
    let signed = author.is_none() && committer.is_none() && signature.is_none();
    let now = call.state.now();
    let identity = |Person { name, email, date }| Identity {
        name,
        email,
        date: date.unwrap_or(now).to_rfc3339(),
    };
    let author = author.map_or_else(|| Identity::of(&call.bot(), now), identity);
    let committer = match committer {
        Some(committer) => identity(committer),
        None if signed => Identity::github(now),
        None => author.clone(),
    };
    let id = call.git().write_commit(&tree, &parents, &message, &author, &committer);
    let id = id.map_err(|error| unprocessable(&error.to_string()))?;
    if signed {
        call.state.repo_mut(call.repo).signed.insert(id.clone());
    }
    Reply::created(commit_json(call, &id)?)
}

fn commit_json(call: &Call, id: &CommitId) -> Result<Value, Reply> {
    Ok(call.state.git_commit_json(call.repo, &call.git().read_commit(id)?))
}
