//! The paths on a registry's host that its credential is used for.

use airlock_config::Registry;
use airlock_domain::registry::Ecosystem;
use percent_encoding::percent_decode_str;

/// Each ends in a slash.
pub(super) struct Paths(Vec<String>);

impl Paths {
    pub(super) fn of(registry: &Registry) -> Self {
        let index = registry.url.path().trim_end_matches('/');
        // These keep their files beside the index, and not below it.
        let top = match (registry.ecosystem, index.rsplit_once('/')) {
            (Ecosystem::Python, Some((parent, "simple" | "+simple")))
            | (Ecosystem::Rust, Some((parent, "index"))) => parent,
            _ => index,
        };
        let all = registry.paths.iter().map(String::as_str).chain([top]);
        Self(all.map(|path| format!("{}/", path.trim_end_matches('/'))).collect())
    }

    /// The length of the longest of them that `path` stays under.
    pub(super) fn depth(&self, path: &str) -> Option<usize> {
        let folder = format!("{path}/");
        let above = self.0.iter().filter(|top| folder.starts_with(top.as_str()));
        above.map(String::len).max().filter(|_| !may_climb(path))
    }
}

/// Whether any server could read `..` in it. Some decode twice, take `\` for `/`, or drop `;…`.
fn may_climb(path: &str) -> bool {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let decoded = decode(&decode(path));
    decoded.contains(char::is_control)
        || decoded.split(['/', '\\', ';']).any(|it| it.trim() == "..")
}

#[cfg(test)]
mod tests {
    use airlock_config::Config;

    use super::*;

    fn paths(ecosystem: &str, path: &str, more: &str) -> Paths {
        let url = format!("https://registry.example{path}");
        let text =
            format!("[[registries]]\nname = 'a'\necosystem = '{ecosystem}'\nurl = '{url}'\n{more}");
        Paths::of(&Config::parse(&text, "/srv/airlock.toml".as_ref()).unwrap().registries[0])
    }

    #[test]
    fn a_path_must_stay_under_the_registry() {
        let npm = paths("node", "/npm", "paths = ['/files']");
        for path in ["/npm", "/npm/", "/npm/@acme%2fleft", "/npm/a..b/-/a..b.tgz", "/files/a"] {
            assert!(npm.depth(path).is_some(), "{path}");
        }
        for path in [
            "/",
            "/npmrc",
            "//npm/a",
            "/admin/npm/",
            "/npm/..",
            "/npm/../admin",
            "/npm/%2e%2E/admin",
            "/npm/%252e%252e/admin",
            "/npm/a%2f..%2f..%2fadmin",
            "/npm/..\\admin",
            "/npm/..;/admin",
            "/npm/..%00/admin",
        ] {
            assert_eq!(npm.depth(path), None, "{path}");
        }
    }

    #[test]
    fn an_index_covers_the_files_beside_it() {
        let covers = |ecosystem, index, path| paths(ecosystem, index, "").depth(path).is_some();
        assert!(covers("python", "/team/simple/", "/team/packages/a.whl"));
        assert!(covers("rust", "/team/index", "/team/v1/crates/a/1.0.0/download"));
        assert!(!covers("python", "/team/simple/", "/other/packages/a.whl"));
        assert!(!covers("node", "/team/simple/", "/team/packages/a.tgz"));
    }
}
