//! slug, a crate with dependencies and no lock file, on bubblewrap.

use crate::sample::{Sample, edit, run};

#[tokio::test]
async fn a_crate_goes_from_a_bug_to_a_verified_pull_request_and_then_needs_no_second_build() {
    let sample = Sample::real("slug");
    let mend = sample.plant("src/lib.rs", "slug.push('-');", "slug.push('_');");
    let calls = [run(&["cargo", "test"]), run(&["cargo", "clippy", "--lib"]), mend];
    let tried = sample.play("bubblewrap", "", &calls).await;
    let test = tried.saw(0, "test result: FAILED");
    assert!(!test.contains("Compiling deunicode"), "{test}");
    tried.saw(1, "Finished");
    tried.assert_verified("cargo test", &["src/lib.rs"]);
    assert_eq!((tried.problems(), &tried.0["environment"]["built"]), (vec![], &true.into()));

    // What was compiled for the earlier commit must not be what is tested.
    sample.commit("src/lib.rs", |text| text.replace("slug.push('_');", "slug.push('+');"));
    let mend = edit("src/lib.rs", "slug.push('+');", "slug.push('-');");
    let tests = r#"#[cfg(test)] mod tests { #[test] fn joins() { assert_eq!(crate::slugify("a b"), "a-b") } }"#;
    let add_test = edit("src/lib.rs", "fn _slugify(", &format!("{tests}\nfn _slugify("));
    let again = sample.play("bubblewrap", "", &[run(&["cargo", "test"]), mend, add_test]).await;
    // The test shares its file with the fix, and the base gets only the test.
    assert_eq!(again.0["proof"], "fails-without", "{:#}", again.0);
    again.saw(0, "my+test");
    let environment = &again.0["environment"];
    assert_eq!(environment["digest"], tried.0["environment"]["digest"]);
    assert_eq!(environment["built"], false);
}
