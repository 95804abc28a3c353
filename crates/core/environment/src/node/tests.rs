use crate::Plan;
use crate::testing::{given, plan, verify, versions};

const TESTED: &str = r#"{"scripts": {"test": "node --test"}}"#;

fn with(manifest: &str, more: &[(&str, &str)]) -> Plan {
    plan(&[&[("package.json", manifest)], more].concat())
}

fn file<'a>(plan: &'a Plan, path: &str) -> &'a str {
    str::from_utf8(&plan.deps.as_ref().unwrap().files[path]).unwrap()
}

#[test]
fn a_version_file_comes_before_the_manifests_range() {
    let engines =
        |range| format!(r#"{{"engines": {{"node": "{range}"}}, "dependencies": {{"a": "1"}}}}"#);
    for (range, first) in [
        (">=18", "=24"),
        ("^20.19.0 || ^22.12.0", "=22"),
        ("~20.11.0", "=20.11"),
        ("20.11.1", "=20.11.1"),
        (">=26", "=26"),
        ("any", "=24"),
    ] {
        assert_eq!(versions(&with(&engines(range), &[]))[0], first, "{range}");
    }
    let pinned = |name, text| with(&engines(">=18"), &[(name, text)]);
    assert_eq!(
        versions(&pinned(".nvmrc", "v20.11.1\n")),
        ["=20.11.1", "=20.11", "=20", ">=20,<22", ""]
    );
    assert_eq!(versions(&pinned(".nvmrc", "# why\nlts/Hydrogen\n"))[0], "=18");
    assert_eq!(versions(&pinned(".tool-versions", "ruby 3\nnodejs 22.1.0\n"))[0], "=22.1.0");
    assert_eq!(pinned(".node-version", "iojs\n").problems.len(), 1);
}

#[test]
fn the_package_manager_is_the_declared_one_or_the_lock_files() {
    let declared = r#"{"packageManager": "pnpm@9.1.0+sha512.00", "dependencies": {"a": "1"}}"#;
    for (manifest, lock, expected) in [
        (declared, ("package-lock.json", "{}"), "install pnpm 9.1.0"),
        (TESTED, ("pnpm-lock.yaml", "lockfileVersion: '6.0'\n"), "install pnpm 8"),
        (TESTED, ("yarn.lock", "# yarn lockfile v1\n"), "install yarn 1"),
        (TESTED, ("yarn.lock", "#\n__metadata:\n  version: 6\n"), "install yarn 3"),
        (TESTED, (".yarnrc.yml", ""), "tidy the toolchains"),
    ] {
        assert_eq!(with(manifest, &[lock]).tools.unwrap().steps[1].name, expected);
    }
}

#[test]
fn a_fetch_gets_a_workspaces_manifests_and_no_source() {
    let plan = with(
        r#"{"dependencies": {"t": "file:vendor/t.tgz"}}"#,
        &[
            ("pnpm-workspace.yaml", "packages:\n  - 'packages/**'\n  - '!**/old'\n"),
            ("pnpm-lock.yaml", "path: patches/a.patch\n"),
            (".pnpmfile.cjs", "secret"),
            (
                "packages/a/package.json",
                r#"{"dependencies": {"l": "link:../../l"}, "scripts": {"test": "x"}}"#,
            ),
            ("packages/a/index.js", "secret"),
            ("packages/old/package.json", TESTED),
            ("l/package.json", "{}"),
            ("patches/a.patch", ""),
            ("patches/other.patch", "secret"),
            ("vendor/t.tgz", ""),
        ],
    );
    let expected = "l/package.json package.json packages/a/package.json patches/a.patch \
                    pnpm-lock.yaml pnpm-workspace.yaml vendor/t.tgz";
    assert_eq!(given(&plan).join(" "), expected);
    assert_eq!(verify(&plan), ["pnpm --recursive test"]);
}

#[test]
fn a_fetch_gets_no_setting_that_names_a_program() {
    let npmrc = "git=./evil\nlegacy-peer-deps = true\nnode-options=--import=x\n\
                 @a:registry=https://registry.example/\n//registry.example/:_authToken=${NPM_TOKEN}\n";
    let npm = with(TESTED, &[(".npmrc", npmrc)]);
    assert_eq!(
        file(&npm, ".npmrc"),
        "legacy-peer-deps = true\n@a:registry=https://registry.example/\n"
    );
    assert_eq!(npm.variables["NPM_TOKEN"], "airlock-placeholder");

    let yarnrc = "\"yarnPath\": evil.cjs\nplugins: [evil.cjs]\nnodeLinker: pnp\n";
    let berry = with(TESTED, &[(".yarnrc.yml", yarnrc), ("yarn.lock", "")]);
    assert_eq!(file(&berry, ".yarnrc.yml"), r#"{"nodeLinker":"pnp"}"#);
    let classic = with(TESTED, &[(".yarnrc", "yarn-path \"evil.js\"\n"), ("yarn.lock", "")]);
    assert_eq!(file(&classic, ".yarnrc"), "");
}

#[test]
fn what_is_built_is_built_again_before_it_is_tested() {
    let manifest = r#"{"main": "dist/a.js", "scripts": {"build": "tsc", "test": "mocha"}}"#;
    assert_eq!(verify(&with(manifest, &[])), ["sh -c npm run build && npm test", "npm test"]);
    assert_eq!(verify(&with(manifest, &[("dist/a.js", "")])), ["npm test"]);
}

#[test]
fn a_manifest_with_nothing_to_install_or_test_is_no_project() {
    assert_eq!(with(r#"{"name": "a"}"#, &[]), Plan::default());
    assert!(with("{,", &[]).problems[0].starts_with("package.json is not valid JSON"));
}
