use airlock_markdown::{code_block, code_span, fit, word_count};

#[test]
fn words_are_counted_with_and_without_spaces() {
    for (text, words) in
        [("", 0), ("- It's a `well-known` bug .", 4), ("修复错误 in 設定", 4), ("ภาษาไทยง่าย", 3)]
    {
        assert_eq!(word_count(text), words, "{text}");
    }
}

#[test]
fn code_shows_everything_and_cannot_be_left() {
    assert_eq!(code_span("src/a.rs"), "`src/a.rs`");
    assert_eq!(code_span("`a\n\u{202E}"), "`` `a\\n\\u{202e} ``");
    assert_eq!(code_block("diff", "```\n\u{200B}"), "````diff\n```\n\\u{200b}\n````");
    assert_eq!(code_block("a\n@b", "c\n"), "```text\nc\n```");
    assert_eq!(code_block("mermaid", ""), "```text\n```");
}

#[test]
fn a_cut_leaves_nothing_open() {
    for (markdown, max_chars, expected) in [
        ("one two", 7, "one two"),
        ("one two three", 11, "one two\n\n…"),
        ("one `two @three four` five", 20, "one\n\n…"),
        ("see https://docs.example.org/a", 28, "see\n\n…"),
        ("```\none\ntwo\nthree\n```", 18, "```\none\ntwo\n```\n\n…"),
        ("日本語の文章です", 6, "日本語\n\n…"),
        ("one two", 2, "…"),
        ("one two", 0, ""),
    ] {
        assert_eq!(fit(markdown, max_chars), expected);
    }
}
