use serde_json::{Value, json};

use super::*;

/// `words` is the manager, the name and the version.
fn parse(words: &str, mut more: Value) -> Result<Dependency, String> {
    for (key, word) in ["manager", "name", "version"].into_iter().zip(words.splitn(3, ' ')) {
        more[key] = word.into();
    }
    serde_json::from_value(more).map_err(|error| error.to_string())
}

#[test]
fn a_dependency_is_a_plain_name_and_one_version() {
    for words in [
        "uv zope.interface 7.0.post1",
        "pip Jinja2 3.1",
        "cargo serde_json 1.0.0-rc.1+build",
        "npm @types/node 22.1.0",
        "yarn lodash.get 4.4.2",
        "go example.com/a/b/v2 v2.0.0-20240101000000-abcdef123456",
        "maven org.example:a-b 33.0-jre",
    ] {
        assert!(parse(words, json!({})).is_ok(), "{words}");
    }
    for (argument, cases) in [
        ("name", "uv --index=x 1|uv ./a 1|uv a.whl 1|pip a@b 1|pip a;b 1|pip a\nb 1|poetry  1"),
        ("name", "npm user/repo 1.0.0|npm @a/../b 1.0.0|npm a.tgz 1.0.0|npm file:a 1.0.0"),
        ("name", "go all 1.0.0|go example.com/... 1.0.0|go https://example.com/a 1.0.0"),
        ("name", "maven a 1|maven a:b:c 1|maven a:<b> 1|cargo a/b 1.0.0"),
        ("version", "npm a 1.2|npm a 1.2.x|npm a ^1.2.3|npm a latest|npm a npm:b@1.0.0"),
        ("version", "uv a >=1|uv a 1.*|uv a 1 ; os_name|cargo a 1|go example.com/a main"),
        ("version", "maven a:b LATEST|maven a:b 1-SNAPSHOT|maven a:b [1,2)|maven a:b ${x}"),
    ] {
        for words in cases.split('|') {
            let error = parse(words, json!({})).unwrap_err();
            assert!(error.starts_with(&format!("`{argument}` must be")), "{words}: {error}");
        }
    }
}

#[test]
fn the_other_arguments_are_plain_too() {
    for (words, argument, refused, allowed) in [
        ("npm a 1.0.0", "folder", json!("../a"), json!("packages/@acme/a")),
        ("npm a 1.0.0", "folder", json!("/"), json!("./a/")),
        ("npm a 1.0.0", "group", json!("peer"), json!("dev")),
        ("uv a 1", "group", json!("--frozen"), json!("docs")),
        ("npm a 1.0.0", "features", json!(["a"]), json!([])),
        ("cargo a 1.0.0", "features", json!(["a b"]), json!(["derive"])),
    ] {
        assert!(parse(words, json!({ argument: refused })).unwrap_err().contains(argument));
        assert!(parse(words, json!({ argument: allowed })).is_ok(), "{allowed}");
    }
}

#[test]
fn spellings_of_one_dependency_are_equal() {
    assert_eq!(
        parse("go example.com/a 1.0.0", json!({"folder": "./", "group": "", "features": []})),
        parse("go example.com/a v1.0.0", json!({}))
    );
}
