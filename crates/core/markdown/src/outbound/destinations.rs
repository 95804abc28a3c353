//! Decides where a link may lead.

use url::Url;

#[derive(Clone, Debug)]
pub(super) struct Destinations {
    repository: Option<Url>,
    hosts: Vec<String>,
}

impl Destinations {
    pub(super) fn new(repository: Option<Url>, hosts: Vec<String>) -> Self {
        Self { repository, hosts }
    }

    /// Whether `link` is allowed, and written so plainly that every parser reads it alike.
    pub(super) fn allow(&self, link: &str) -> bool {
        let path = link.split(['?', '#']).next().unwrap_or(link);
        let is_plain = regex!(r"^[\p{L}\p{M}\p{N}._~:/?#@!$&()*+,;=%-]+$").is_match(link)
            && !regex!(r"&[#[:alnum:]]+;").is_match(link);
        let climbs = regex!(r"(?i)(?:^|/)\.\.(?:[/;]|$)|%(?:2e|2f|5c|25)").is_match(path);
        if !is_plain || climbs {
            return false;
        }
        // The host must be written literally: no user name, escape or look-alike before the path.
        if regex!(r"^(?i-u:https?)://[[:alnum:].-]+(?::[0-9]+)?(?:[/?#]|$)").is_match(link) {
            Url::parse(link).is_ok_and(|url| self.is_in_repository(&url) || self.is_on_host(&url))
        } else {
            !path.starts_with('/') && !path.contains(':')
        }
    }

    /// Whether `owner/name` is the repository itself.
    pub(super) fn is_repository(&self, full_name: &str) -> bool {
        let path = self.repository.as_ref().map(|url| url.path().trim_matches('/'));
        path.is_some_and(|path| path.eq_ignore_ascii_case(full_name))
    }

    fn is_in_repository(&self, url: &Url) -> bool {
        let folder = |url: &Url| format!("{}/", url.path().trim_end_matches('/').to_lowercase());
        self.repository.as_ref().is_some_and(|repository| {
            url.origin() == repository.origin() && folder(url).starts_with(&folder(repository))
        })
    }

    fn is_on_host(&self, url: &Url) -> bool {
        let host = url.host_str().unwrap_or_default();
        url.port().is_none() && self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host))
    }
}
