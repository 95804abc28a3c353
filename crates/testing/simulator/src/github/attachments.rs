//! Uploads. As on GitHub, the address in the Markdown opens for no App, and the rendered HTML has a
//! signed link, which redirects to the file.

use airlock_domain::Digest;

use super::http::{Answer, Content, Incoming, Reply};
use super::{Repo, State};

const WRITTEN: &str = "/user-attachments/assets/";
const SIGNED: &str = "/storage/user/1/files/";
const STORED: &str = "/storage/user/2/files/";
const UUID_BYTES: usize = 36;

pub(crate) enum Upload {
    File(Vec<u8>),
    Redirect(String),
}

impl Repo {
    /// Uploads a file, and returns the address to write in a comment.
    pub fn attach(&self, content: impl Into<Vec<u8>>) -> String {
        self.upload(Upload::File(content.into()))
    }

    /// An upload whose signed link redirects to `location`.
    pub fn attach_redirect(&self, location: &str) -> String {
        self.upload(Upload::Redirect(location.to_owned()))
    }

    fn upload(&self, upload: Upload) -> String {
        self.shared.change(|state| {
            let id = format!("00000000-0000-4000-8000-{:012x}", state.uploads.len());
            let address = format!("{}{WRITTEN}{id}", state.web_url);
            state.uploads.insert(id, upload);
            address
        })
    }
}

fn signature(id: &str) -> String {
    Digest::of(id).to_string()
}

/// Adds `body_html` to an answer for a caller that asked for it. It has only the images.
pub(crate) fn render(state: &State, incoming: &Incoming, reply: &mut Reply) {
    let is_wanted = incoming.header("accept") == Some("application/vnd.github.full+json");
    let Content::Json(answer) = &mut reply.content else { return };
    let Some(body) = answer["body"].as_str().filter(|_| is_wanted) else { return };
    let site = &state.web_url;
    let written = format!("{site}{WRITTEN}");
    let ids = body.split(&written).skip(1).filter_map(|rest| rest.get(..UUID_BYTES));
    let tag = |id| format!(r#"<img src="{site}{SIGNED}{id}?v=1&amp;jwt={}">"#, signature(id));
    answer["body_html"] = ids.map(tag).collect::<String>().into();
}

/// `None` for a request that is not for an upload.
pub(crate) fn download(state: &State, incoming: &Incoming) -> Option<Answer> {
    let id = [SIGNED, STORED].iter().find_map(|route| incoming.path.strip_prefix(route))?;
    let redirect = |location: &str| Ok(Reply::raw(302, ()).header("location", location));
    Some(match state.uploads.get(id).filter(|_| incoming.param("jwt") == Some(signature(id))) {
        _ if incoming.header("authorization").is_some() => {
            Err(Reply::error(400, "Two kinds of authority"))
        }
        None => Err(Reply::not_found()),
        Some(Upload::Redirect(location)) => redirect(location),
        Some(Upload::File(_)) if incoming.path.starts_with(SIGNED) => {
            redirect(&incoming.with_query(&format!("{STORED}{id}")))
        }
        Some(Upload::File(content)) => Ok(Reply::raw(200, content.clone())),
    })
}
