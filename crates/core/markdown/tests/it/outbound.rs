use airlock_markdown::outbound::{Options, Sanitizer};

use crate::{SCRIPTS, check, check_unchanged, sanitizer};

fn markdown(text: &str) -> String {
    sanitizer().sanitize(text).into_string()
}

fn plain(text: &str) -> String {
    sanitizer().plain(text).into_string()
}

#[test]
fn harmless_text_is_unchanged() {
    check_unchanged(markdown, SCRIPTS);
    check_unchanged(plain, SCRIPTS);
    check_unchanged(
        markdown,
        &[
            "# Why\n\n* snake_case, a < b && c[0]: **d**!\n  1) see #12, acme/app#3, lodash@4.17.21\n",
            "Awww. The prefix #1 and the fixture #2. Fixes the bug in #3.\n/usr/bin and /a.txt, a /b",
            "```sh\n@a <img> fixes #1 http://evil.example\n/deploy\n```\n\n    @a\n\n`@a`",
            "- [x] done\n\n> [!NOTE]\n> ~~no~~\n\n| a | b |\n|---|---|\n| `c\\|d` | e \\| f |",
            "See https://github.com/Acme/App/pull/1. [a](https://docs.example/a?b=c&d#e) [b](src/a.rs)",
            "<https://github.com/acme/app/compare/a...b>",
        ],
    );
}

#[test]
fn mentions_and_commands_become_code() {
    check(
        markdown,
        &[
            ("cc @a, @org/team and **@b**", "cc `@a`, `@org/team` and **`@b`**"),
            ("&#64;a \\@b &commat;c @\u{200B}d @&#8203;e", "`@a` `@b` `@c` `@d` `@e`"),
            ("&#00000064;a", "\\&#00000064;a"),
            ("a ` @b", "a \\` `@b`"),
            ("`a`@b", "`a` `@b`"),
            ("@<!-- -->a", "`@a`"),
            ("/lgtm\n/deploy now\nbors r+", "`/lgtm`\n`/deploy` now\n`bors r+`"),
            ("`a\n/lgtm b`", "`a /lgtm b`"),
        ],
    );
}

#[test]
fn closing_keywords_close_nothing() {
    check(
        markdown,
        &[
            ("Fixes #1, CLOSED: GH-2", "Fixes `#1`, CLOSED: `GH-2`"),
            ("resolves acme/app#1", "resolves `acme/app#1`"),
            ("**Fixes**\n_#1_", "**Fixes**\n_`#1`_"),
            ("fi&#120; &#35;1", "fi&#120; issue &#35;1"),
            (
                "Fixes https://github.com/acme/app/issues/1",
                "Fixes issue https://github.com/acme/app/issues/1",
            ),
        ],
    );
}

#[test]
fn html_and_images_are_not_rendered() {
    check(
        markdown,
        &[
            ("Vec<String> <!-- x -->", "Vec&lt;String> "),
            ("<details>\n```\n<b>\n```\n</details>", "&lt;details>\n```\n<b>\n```\n&lt;/details>"),
            ("![a](https://evil.example/x)", "a (`https://evil.example/x`)"),
            ("![a](https://docs.example/x)", "[a](https://docs.example/x)"),
            ("```mermaid\na\n```", "```text\na\n```"),
            ("a[^1]\n\n[^1]: b", "a\\[^1]\n\n\\[^1]: b"),
        ],
    );
}

#[test]
fn other_links_show_their_address_as_code() {
    for url in [
        "https://evil.example",
        "//evil.example",
        "/other/repo",
        "../../other",
        "https:evil.example",
        "javascript:x",
        "mailto:a@evil.example",
        "http://github.com/acme/app",
        "https://github.com/acme/app-evil",
        "https://github.com/acme/app/../evil",
        "https://github.com/acme/app/%2E%2e/evil",
        "https://github.com@evil.example/acme/app",
        "https://a@github.com/acme/app",
        "https://github.com.evil.example/acme/app",
        "https://gіthub.com/acme/app",
        "https://docs.example\\.evil.example",
        "https://docs.example:8443",
        "https://sub.docs.example",
    ] {
        let shown = format!("a (`{}`)", url.replace("\\.", "."));
        check(markdown, &[(&format!("[a]({url})"), &shown)]);
    }
    check(
        markdown,
        &[
            ("See http://evil.example/a.", "See `http://evil.example/a`."),
            (
                "www.evil.example <ftp://a> a@b.example",
                "`www.evil.example` `ftp://a` `a@b.example`",
            ),
            ("[a][r]\n\n[r]: //evil.example", "a (`//evil.example`)\n\n"),
            ("[a]\n\n[a]: https://docs.example 'x'", "[a](https://docs.example)\n\n"),
            ("other/repo#1", "`other/repo#1`"),
        ],
    );
    let closed = Sanitizer::new(Options::default());
    assert_eq!(closed.sanitize("https://docs.example").as_str(), "`https://docs.example`");
}

#[test]
fn secrets_and_skip_markers_go_even_in_code() {
    let token = format!("ghp_{}", "aB3".repeat(12));
    check(
        markdown,
        &[
            (&format!("```\n{token}\n```"), "```\n[redacted]\n```"),
            (&token.replace('_', "\\_"), "[redacted]"),
            ("open_\u{200B}sesame open&#95;sesame.", "[redacted] [redacted]."),
            ("[skip ci] `[CI SKIP]` [no ci]", "(skip ci) `(CI SKIP)` (no ci)"),
            ("[skip actions]\n\nskip-checks: true", "(skip actions)\n\nskip checks: true"),
        ],
    );
}

#[test]
fn the_text_stands_alone() {
    check(
        markdown,
        &[
            ("~~~~\na", "~~~~\na\n~~~~"),
            ("    @a\n\nb", "```\n@a\n```\n\nb"),
            ("  ```\n@a\n```", "```\n@a\n```"),
        ],
    );
}

#[test]
fn text_beyond_the_limits_becomes_one_code_block() {
    let deep = format!("{} @a", ">".repeat(60_000));
    check(
        markdown,
        &[(&format!("{deep} open_sesame"), &format!("```text\n{deep} [redacted]\n```"))],
    );
    let cut = format!("```text\n{}\n```", "a".repeat(65_536));
    check(markdown, &[(&"a".repeat(300_000), &cut)]);
}

#[test]
fn plain_text_is_defused_without_backticks() {
    check(
        plain,
        &[
            ("`@a` and `fixes #1`\r\n\r\nSee #2", "`＠a` and `fixes issue #1`\n\nSee #2"),
            ("other/repo#1 [skip ci] open_sesame", "other/repo＃1 (skip ci) [redacted]"),
            (
                "http://www.evil.example https://docs.example.",
                "http[:]//www[.]evil.example https://docs.example.",
            ),
            ("!http://evil.example", "'!http'[:]//evil.example"),
            ("/lgtm\nSigned-off-by: A <a@b.example>", "'/lgtm'\nSigned off by: A <a＠b.example>"),
        ],
    );
}

#[test]
fn a_line_is_one_line_within_its_limit() {
    check(
        |text| sanitizer().line(text, 20).into_string(),
        &[
            ("fix: Vec<T> in `a_b`", "fix: Vec<T> in `a_b`"),
            (" Fixes\n#1\t@a ", "Fixes issue #1 ＠a"),
            ("[skip\nci]", "(skip ci)"),
            ("Handle the empty configuration", "Handle the empty…"),
            (&"語".repeat(21), &format!("{}…", "語".repeat(19))),
        ],
    );
    assert_eq!(sanitizer().line("a", 0).as_str(), "");
}
