use super::*;
use crate::Config;

fn parse(text: &str) -> Result<Config, String> {
    Config::parse(text, "/srv/airlock.toml".as_ref()).map_err(|error| error.to_string())
}

fn entry(name: &str, rest: &str) -> String {
    let url = if rest.contains("url =") { "" } else { "url = 'https://registry.example/npm'" };
    format!("[[registries]]\nname = '{name}'\necosystem = 'node'\n{url}\n{rest}\n")
}

#[test]
fn a_mistake_in_a_registry_names_its_key() {
    for (key, wrong, near_miss) in [
        ("url", "url = 'http://registry.example/'", "url = 'http://localhost:4873/'"),
        ("url", "url = 'http://127.0.0.1.example/'", "url = 'http://[::1]:4873/'"),
        ("url", "url = 'https://me:pw@registry.example/'", "url = 'https://registry.example/@a'"),
        ("url", "url = 'https://registry.example/?t=1'", "url = 'https://10.0.0.7:8443/t/1'"),
        ("credential", "credential = '../gate/grant'", "credential = 'npm_read-only'"),
        ("scope", "scope = 'acme'", "scope = '@acme'"),
        ("paths", "paths = ['files']", "paths = ['/files']"),
    ] {
        let message = parse(&entry("a", wrong)).unwrap_err();
        assert!(message.contains(&format!("registries.0.{key}: ")), "{message}");
        parse(&entry("a", near_miss)).unwrap();
    }
    assert!(parse(&entry("a", "").repeat(2)).unwrap_err().contains("registries.1.name"));
}

#[test]
fn a_repository_has_one_default_and_only_its_own_registries() {
    let both = |first: &str, second: &str| {
        let replacing = |name, repos| entry(name, &format!("replaces_default = true\n{repos}"));
        parse(&(replacing("a", first) + &replacing("b", second)))
    };
    assert!(both("", "repos = [2]").is_err() && both("repos = [1, 2]", "repos = [2]").is_err());
    let config = both("repos = [1]", "repos = [2]").unwrap();
    let [only] = &config.registries_of(RepoId::github(2))[..] else { panic!("not one registry") };
    assert_eq!((only.name.as_str(), only.url.as_str()), ("b", "https://registry.example/npm/"));
    assert!(config.registries_of(RepoId::github(3)).is_empty());
    assert!(config.registries_of(None).is_empty());
}

#[test]
fn a_pattern_matches_whole_labels() {
    let matches =
        |pattern: &str, host| HostPattern::try_from(pattern.to_owned()).unwrap().matches(host);
    assert!(
        matches(" Files.Example. ", "files.example") && matches("*.a.example", "c.b.a.example")
    );
    assert!(!matches("files.example", "myfiles.example") && !matches("a.example", "b.a.example"));
    assert!(!matches("*.a.example", "a.example") && !matches("*.a.example", "ba.example"));
    for wrong in ["", "*", "a.*.example", "https://a.example", "a.example:443", "10.0.0.1"] {
        assert!(HostPattern::try_from(wrong.to_owned()).is_err(), "{wrong}");
    }
}
