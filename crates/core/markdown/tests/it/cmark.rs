//! Renders Markdown with `cmark-gfm`, the parser behind GitHub.

use std::{
    io::Write,
    process::{Command, Stdio},
};

pub(crate) fn render(markdown: &str) -> String {
    let extensions = ["autolink", "footnotes", "strikethrough", "table", "tasklist"];
    let mut cmark = Command::new("cmark-gfm")
        .args(extensions.into_iter().flat_map(|extension| ["--extension", extension]))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("these tests need cmark-gfm: install the Debian package of that name");
    cmark.stdin.take().unwrap().write_all(markdown.as_bytes()).unwrap();
    let output = cmark.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8_lossy(&output.stdout).into_owned()
}
