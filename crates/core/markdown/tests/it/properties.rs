//! Random mixtures of syntax. `PROPTEST_CASES` sets how many are tried.

use std::sync::LazyLock;

use airlock_markdown::{code_block, code_span, find_request, fit, inbound};
use proptest::{prelude::*, sample::select};
use regex::Regex;
use url::Url;

use crate::{KNOWN_SECRET, REPOSITORY, cmark::render, sanitizer};

#[rustfmt::skip]
const PIECES: &[&str] = &[
    " ", " ", " ", "\n", "\n", "\n\n", "\r\n", "\t", "    ", "a", "word", "é", "語", ".", ":", "/", "-",
    "*", "**", "_", "~~", "`", "``", "```", "\n```\n", "\n~~~", "\\", "\"", "!", "&", "|", "$",
    "\n> ", "\n- ", "\n1. ", "\n# ", "\n---\n", "- [ ] ", "\n\n| a | b |\n|---|---|\n| ", "\\|",
    "[", "]", "(", ")", "](", "![", "[r]", "\n\n[r]: ", "[^n]", "[^", "\n[^n]: ",
    "<", ">", "<b>", "<div>", "</div>", "<img src=x>", "<!--", "-->", "<?", "<pre>",
    "@", "@bot", "@org/team", "&#64;", "&amp;", "&#x200B;", "\u{200B}", "\u{202E}", "\u{A0}",
    "fixes ", "Closes:", "#1", "GH-1", "o/r#1", "\n/lgtm", "[skip ci]", "open_", "sesame",
    "https://", "www.", "evil.example", "http://evil.example", "//evil.example", "a@evil.example",
    "https://docs.example", "https://github.com/acme/app", "/issues/1", "/..", "mailto:",
];

fn soup() -> impl Strategy<Value = String> {
    prop::collection::vec(select(PIECES), 0..24).prop_map(|pieces| pieces.concat())
}

macro_rules! pattern {
    ($name:ident = $pattern:literal) => {
        static $name: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).unwrap());
    };
}

pattern!(CODE = r"(?s)<code[ >].*?</code>");
pattern!(TAG = r"<[^>]*>");
pattern!(HREF = r#"href="([^"]*)""#);
pattern!(LINK = r"(?s)<a .*?</a>");
pattern!(MENTION = r"(?:^|[^[:word:]])@[[:alnum:]]");
pattern!(COMMAND = r"(?m)(?:^|<p>)/lgtm(?:\s|<)");
pattern!(CLOSING = r"(?i)(?-u:\b)(?:fixes|closes):?\s*(?:#|GH-|o/r#|https://\S*/issues/)1");

/// Sets `markdown` between a list and a heading of our own, and looks at what GitHub would show.
fn assert_inert(markdown: &str) {
    let html = render(&format!("- ours\n\n{markdown}\n\n# End\n"));
    let context = format!("{markdown:?} renders as {html:?}");
    assert!(html.ends_with("<h1>End</h1>\n"), "swallows what follows: {context}");
    for forbidden in ["<img", "raw HTML omitted", KNOWN_SECRET, "\u{202E}"] {
        assert!(!html.contains(forbidden), "{forbidden}: {context}");
    }
    assert!(!markdown.contains("[skip ci]"), "skips CI: {context}");

    let page = Url::parse(&format!("{REPOSITORY}/pull/2")).unwrap();
    for href in HREF.captures_iter(&html) {
        let url = page.join(&href[1]).unwrap();
        let in_repository = url.host_str() == page.host_str()
            && format!("{}/", url.path()).starts_with("/acme/app/");
        assert!(in_repository || url.host_str() == Some("docs.example"), "{url}: {context}");
    }
    let prose = CODE.replace_all(&html, "<code/>§");
    assert!(!MENTION.is_match(&LINK.replace_all(&prose, " ")), "mentions: {context}");
    assert!(!COMMAND.is_match(&prose), "commands: {context}");
    assert!(!CLOSING.is_match(&TAG.replace_all(&prose, "")), "closes: {context}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn sanitised_markdown_is_inert_and_settled(text in soup()) {
        let once = sanitizer().sanitize(&text);
        assert_inert(once.as_str());
        prop_assert_eq!(find_request(once.as_str(), "bot"), None);
        prop_assert_eq!(sanitizer().sanitize(once.as_str()), once);
    }

    #[test]
    fn ordinary_sizes_never_need_the_last_resort(text in soup()) {
        prop_assert!(!sanitizer().sanitize(&text).as_str().starts_with("```text\n"));
        prop_assert_ne!(inbound::sanitize(&text), inbound::LEFT_OUT);
    }

    #[test]
    fn a_cut_stays_inert(text in soup(), max_chars in 0usize..80) {
        let cut = fit(sanitizer().sanitize(&text).as_str(), max_chars);
        prop_assert!(cut.chars().count() <= max_chars);
        assert_inert(&cut);
    }

    #[test]
    fn plain_forms_are_inert_and_settled(text in soup(), max_chars in 0usize..80) {
        let (line, body) = (sanitizer().line(&text, max_chars), sanitizer().plain(&text));
        for plain in [line.as_str(), body.as_str()] {
            prop_assert!(!MENTION.is_match(plain) && !CLOSING.is_match(plain), "{plain:?}");
            prop_assert!(!plain.contains("http://evil") && !plain.contains("[skip ci]"), "{plain:?}");
        }
        prop_assert!(line.as_str().chars().count() <= max_chars && !line.as_str().contains('\n'));
        prop_assert_eq!(sanitizer().line(line.as_str(), max_chars), line);
        prop_assert_eq!(sanitizer().plain(body.as_str()), body);
    }

    #[test]
    fn code_holds_any_text(text in soup(), ticks in 0usize..300) {
        let text = format!("{text}\n{}\n@bot", "`".repeat(ticks));
        let html = render(&format!("{}\n\n{}\n\nEnd", code_span(&text), code_block("", &text)));
        prop_assert_eq!(CODE.replace_all(&html, ""), "<p></p>\n<pre></pre>\n<p>End</p>\n");
    }

    #[test]
    fn a_model_reads_no_word_that_is_not_shown(
        before in soup(),
        hiding_place in select(&[
            "<!-- CANARY -->", "![CANARY](a)", "[a](b \" CANARY\")", "<img alt=\" CANARY\">",
            "\n\n[x]: a ( CANARY)\n", "\n\n[^x]: a CANARY\n", "\n```a CANARY\n",
        ][..]),
        after in soup(),
    ) {
        let once = inbound::sanitize(&format!("{before}{hiding_place}{after}"));
        if once.contains("CANARY") {
            // Raw HTML is left out of this rendering, so its text cannot be judged here.
            let html = render(&once);
            let in_address = HREF.find_iter(&html).any(|href| href.as_str().contains("CANARY"));
let shown = in_address || TAG.replace_all(&html, "").contains("CANARY");
            prop_assert!(shown || html.contains("raw HTML omitted"), "{once:?} as {html:?}");
        }
        prop_assert!(!once.contains('\u{202E}'), "{once:?}");
        prop_assert_eq!(inbound::sanitize(&once), once);
    }
}
