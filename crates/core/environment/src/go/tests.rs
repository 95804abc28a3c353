use crate::testing::{given, plan, verify, versions};

#[test]
fn the_toolchain_line_comes_before_the_go_line() {
    let of = |manifest| versions(&plan(&[("go.mod", manifest)])).join(" ");
    assert_eq!(of("go 1.22.3 // least\n"), ">=1.22.3,<1.23 >=1.22.3,<1.25 ");
    assert_eq!(of("go 1.21\ntoolchain go1.23.4\n"), "=1.23.4 >=1.23,<1.24 >=1.23,<1.26 ");
    assert_eq!(of("go 1.15\n"), "");
}

#[test]
fn a_fetch_gets_the_manifests_of_a_workspace_and_its_replacements() {
    let plan = plan(&[
        ("go.work", "go 1.22\nuse (\n\t./a\n\t\"./tests/b\"\n)\n"),
        ("a/go.mod", "replace (\n\texample.com/c => ../third_party/c\n\tx => y v1.0.0\n)\n"),
        ("a/go.sum", ""),
        ("a/a.go", "secret"),
        ("apart/go.mod", ""),
        ("tests/b/go.mod", ""),
        ("third_party/c/go.mod", ""),
    ]);
    assert_eq!(
        given(&plan),
        ["a/go.mod", "a/go.sum", "go.work", "tests/b/go.mod", "third_party/c/go.mod"]
    );
    assert_eq!(verify(&plan)[0], "env -C a go test ./...");
    assert_eq!(plan.projects.len(), 1);
}

#[test]
fn a_vendored_module_downloads_nothing() {
    let plan = plan(&[("go.mod", ""), ("vendor/modules.txt", ""), ("vendor/x/y.c", "")]);
    assert!(plan.deps.is_none() && plan.warm.is_some());
    assert!(!plan.variables.contains_key("CGO_ENABLED"));
}
