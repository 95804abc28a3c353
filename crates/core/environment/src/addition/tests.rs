use serde_json::{Value, json};

use super::*;
use crate::testing::tree;

/// `words` is the manager, the name and the version.
fn add(files: &[(&str, &str)], words: &str, mut more: Value) -> Result<Addition, String> {
    for (key, word) in ["manager", "name", "version"].into_iter().zip(words.split(' ')) {
        more[key] = word.into();
    }
    let settings = Settings::default();
    addition(
        &tree(files, &settings, |text| text.into()),
        &settings,
        &serde_json::from_value(more).unwrap(),
    )
}

fn edited(addition: &Addition) -> &str {
    str::from_utf8(&addition.stage.files[&addition.manifest]).unwrap()
}

#[test]
fn the_manager_and_the_folder_must_be_a_projects() {
    let files = [
        ("web/package.json", r#"{"workspaces": ["a"]}"#),
        ("web/a/package.json", "{}"),
        ("web/b/package.json", "{}"),
        ("web/yarn.lock", ""),
        ("web/a/index.js", "secret"),
    ];
    let into =
        |manager, folder| add(&files, &format!("{manager} ms 1.0.0"), json!({"folder": folder}));
    assert!(into("npm", "web").unwrap_err().ends_with("The reviewed commit has: yarn in `web`."));
    assert!(into("yarn", ".").is_err() && into("yarn", "web/b").is_err());
    let member = into("yarn", "web/a").unwrap();
    assert_eq!(Vec::from_iter(member.outputs()), ["web/a/package.json", "web/yarn.lock"]);
    assert!(!member.stage.files.contains_key("web/a/index.js"));
}

#[test]
fn pip_takes_the_file_that_is_named_for_the_group() {
    let files = [
        ("requirements.txt", "\u{feff}Old_One>=1 # why\r\nother"),
        ("requirements/test.in", "pytest\n"),
        ("requirements/test.txt", "pytest==8.0\n"),
        ("app.py", ""),
    ];
    let newer = add(&files, "pip old-one 2.0", json!({})).unwrap();
    assert_eq!(edited(&newer), "\u{feff}old-one==2.0\r\nother\r\n");
    let tool = add(&files, "pip b 1.0", json!({"group": "dev", "features": ["c"]})).unwrap();
    assert_eq!(Vec::from_iter(tool.outputs()), ["requirements/test.in", "requirements/test.txt"]);
    assert_eq!(edited(&tool), "pytest\nb[c]==1.0\n");
}

#[test]
fn a_pom_keeps_its_layout() {
    let pom =
        |body: &str| format!("<project>\r\n\t<name>n</name>{body}\r\n\t<build/>\r\n</project>");
    let with = |body: &str, words| add(&[("pom.xml", &pom(body))], words, json!({"group": "dev"}));
    let entry = "\r\n\t\t<dependency>\r\n\t\t\t<groupId>g</groupId>\r\n\t\t\t<artifactId>a</artifactId>\
                 \r\n\t\t\t<version>1</version>\r\n\t\t\t<scope>test</scope>\r\n\t\t</dependency>";
    let list = |entries: &str| format!("\r\n\t<dependencies>{entries}\r\n\t</dependencies>");
    for (before, words, after) in [
        (String::new(), "maven g:a 1", list(entry)),
        ("\r\n\t<dependencies/>".to_owned(), "maven g:a 1", list(entry)),
        (list(entry), "maven g:a 2", list(&entry.replace(">1<", ">2<"))),
        (list(entry), "maven g:b 1", list(&[entry, &entry.replace(">a<", ">b<")].concat())),
    ] {
        assert_eq!(edited(&with(&before, words).unwrap()), pom(&after));
    }
    assert!(with(&list(&entry.replace(">1<", ">${v}<")), "maven g:a 2").is_err());
}
