//! Uploaded images. No token of an App opens the address in a private repository's Markdown, but
//! the HTML that GitHub renders from it has a signed link, which needs none.

use airlock_domain::{ImageRef, Subject};
use airlock_forge::{Attachments, Purpose, Result};
use async_trait::async_trait;
use serde::Deserialize;
use url::Url;

use super::GitHubRepo;
use crate::http::Request;

/// Where github.com keeps uploads. The last is the bucket to which it redirects.
const DOTCOM_STORES: [&str; 3] = [
    "private-user-images.githubusercontent.com",
    "user-images.githubusercontent.com",
    "github-production-user-asset-6210df.s3.amazonaws.com",
];
const UUID_BYTES: usize = 36;

#[async_trait]
impl Attachments for GitHubRepo {
    async fn attachment(
        &self,
        thread: u64,
        image: &ImageRef,
        max_bytes: usize,
    ) -> Result<Option<Vec<u8>>> {
        #[derive(Deserialize)]
        struct Rendered {
            body_html: Option<String>,
        }

        let (app, site) = (&self.app.0, &self.app.0.settings.git_base);
        let Some(wanted) = Url::parse(&image.address).ok().and_then(|url| upload_id(site, &url))
        else {
            return Ok(None);
        };
        let path = match image.post {
            Subject::Opening => format!("issues/{thread}"),
            Subject::Comment(id) => format!("issues/comments/{id}"),
            Subject::Review(id) => format!("pulls/{thread}/reviews/{id}"),
            Subject::ReviewComment(id) => format!("pulls/comments/{id}"),
            Subject::Label(_) | Subject::Assignment(_) => return Ok(None),
        };
        let reply = self.send(Purpose::Read, &Request::get(self.path(path)).with_html()).await?;
        let html = reply.json::<Rendered>()?.body_html.unwrap_or_default();
        let link = sources(&html).find(|url| upload_id(site, url).as_ref() == Some(&wanted));
        let Some(link) = link else { return Ok(None) };
        app.http.download_within(link, |url| upload_id(site, url).is_some(), max_bytes).await
    }
}

/// The address of each image. GitHub writes every attribute in double quotes.
fn sources(html: &str) -> impl Iterator<Item = Url> {
    html.split("<img").skip(1).filter_map(|tag| {
        let (_, rest) = tag.split('>').next()?.split_once(" src=\"")?;
        rest.split('"').next()?.replace("&amp;", "&").parse().ok()
    })
}

/// The UUID of the upload at `url`, if that is a place where the GitHub at `site` keeps uploads.
fn upload_id(site: &Url, url: &Url) -> Option<String> {
    let (host, own_host) = (url.host_str()?, site.host_str()?);
    let segments: Vec<_> = url.path_segments()?.collect();
    let is_store = match own_host {
        "github.com" => DOTCOM_STORES.contains(&host),
        // An Enterprise Server with subdomain isolation.
        _ => host.strip_prefix("media.") == Some(own_host),
    };
    let is_own_route = matches!(
        segments[..],
        ["user-attachments", "assets", _]
            | [_, _, "assets", _, _]
            | ["storage", "user", _, "files", _]
    );
    let is_githubs = (is_store && url.scheme() == "https" && url.port().is_none())
        || (url.origin() == site.origin() && is_own_route);
    if !is_githubs || !url.username().is_empty() || url.password().is_some() {
        return None;
    }
    let stem = segments.last()?.split('.').next()?;
    let id = stem.get(stem.len().checked_sub(UUID_BYTES)?..)?;
    let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && id.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit());
    is_uuid.then(|| id.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: &str = "0a1b2c3d-0000-4000-8000-0123456789ab";

    fn is_upload(site: &str, url: &str) -> bool {
        let url = url.replace("ID", ID).parse().unwrap();
        upload_id(&site.parse().unwrap(), &url).as_deref() == Some(ID)
    }

    #[test]
    fn only_githubs_own_uploads_are_fetched() {
        for url in [
            "https://github.com/user-attachments/assets/ID",
            "https://github.com/acme/widgets/assets/7/ID",
            "https://user-images.githubusercontent.com/7/12-ID.png",
            "https://private-user-images.githubusercontent.com/7/12-ID.png?jwt=a",
        ] {
            assert!(is_upload("https://github.com", url), "{url}");
            assert!(!is_upload("https://git.example", url), "{url}");
        }
        for url in [
            "https://git.example/storage/user/5/files/ID",
            "https://media.git.example/user/5/files/ID",
        ] {
            assert!(is_upload("https://git.example", url), "{url}");
        }
        for url in [
            "https://elsewhere.example/user-attachments/assets/ID",
            "https://github.com.example/user-attachments/assets/ID",
            "https://github.com:8443/user-attachments/assets/ID",
            "https://me@github.com/user-attachments/assets/ID",
            "https://github.com/acme/widgets/raw/main/ID",
            "https://github.com/user-attachments/assets/logo.png?ID",
            "http://user-images.githubusercontent.com/7/12-ID.png",
            "https://raw.githubusercontent.com/acme/widgets/main/ID",
        ] {
            assert!(!is_upload("https://github.com", url), "{url}");
        }
    }

    #[test]
    fn the_source_of_an_image_is_not_its_original_address() {
        let html = r#"<a href="https://a.example/"><img data-canonical-src="https://b.example/" src="https://c.example/?a=1&amp;b=2"></a>"#;
        assert_eq!(Vec::from_iter(sources(html).map(String::from)), ["https://c.example/?a=1&b=2"]);
    }
}
