use airlock_markdown::{Request, find_request, links};

#[test]
fn live_requests_are_found() {
    for text in [
        "@bot",
        "Please, @BOT, fix it",
        "\u{feff}@bot[bot] fix it",
        "thanks @bot.",
        "(@bot) **@bot**",
        "_@bot_",
        "请@bot修复",
        "- [ ] @bot fix it",
        "| a |\n|---|\n| @bot |",
        "> quoted\n\n@bot fix it",
        "<!-- template -->@bot fix it",
        "<img src=\"a.png\">\r\n@bot fix it",
        "<code>a</code> @bot",
        "text\r\n  /Airlock fix it",
        "@bot fix it\n\nOn Monday, A wrote:\nold",
        "On Monday, A wrote:\n> old\n\n@bot fix it",
        "```\n-----Original Message-----\n```\n@bot fix it",
    ] {
        assert!(find_request(text, "bot").is_some(), "{text:?}");
    }
}

#[test]
fn what_is_shown_quoted_or_hidden_is_no_request() {
    for text in [
        "@bot-2 @bots @bot_x @bot/team me@bot @bot.example \\@bot @bot[bot]x",
        "https://example.com/@bot https://example.com/?to=@bot a/@bot",
        "`@bot` and ``a\n/airlock b``",
        "```\n@bot\n```\n\n    /airlock",
        "> @bot\n/airlock lazily continued",
        "<!-- @bot -->\n\na <!--\n/airlock\n-->",
        "<div>\n<!--\n\n@bot",
        "a <code>@bot</code> <CODE><code></code>@bot</CODE>",
        "<pre>\n@bot\n</pre>",
        "<blockquote>\n\n@bot\n\n</blockquote>",
        "[a](@bot) [@bot](x) [a](x \"@bot\") ![@bot](x) <img alt=\"@bot\">",
        "[a]: x \"@bot\"\n\n[^unused]: @bot",
        "| a |\n|---|\n| b | @bot |",
        "see /airlock\n/airlocks\n/airlock/docs",
        "Thanks\n\nOn Mon, 1 Jan, A <a@example.com>\nwrote:\n\n@bot fix it",
        "Thanks\n-----Original Message-----\n@bot fix it",
        "Thanks\r\n________\r\nFrom: A\r\nSent: Monday\r\n\r\n@bot fix it",
    ] {
        assert_eq!(find_request(text, "bot"), None, "{text:?}");
    }
}

#[test]
fn a_request_tells_what_follows_it() {
    let request = |opens_line, rest_of_line: &str, rest: &str| {
        Some(Request { opens_line, rest_of_line: rest_of_line.into(), rest: rest.into() })
    };
    assert_eq!(
        find_request(
            "Sorry @bot\r\n@bot: reject a1 too\r\nlong\r\n\r\nOn 1 May A wrote:\r\nx",
            "bot"
        ),
        request(true, "reject a1 too", "reject a1 too\r\nlong")
    );
    assert_eq!(
        find_request("Say @bot approve a1", "bot"),
        request(false, "approve a1", "approve a1")
    );
}

#[test]
fn only_the_authors_own_links_count() {
    let text = "[a](http://a.example) <http://b.example> http://c.example/#x. [d]\n\
        `http://no.example` <!-- http://no.example --> ![](http://no.example)\n\n\
        > http://no.example\n\n[d]: http://d.example\n[unused]: http://no.example";
    let expected =
        ["http://a.example", "http://b.example", "http://c.example/#x", "http://d.example"];
    assert_eq!(links(text), expected);
}

#[test]
fn text_beyond_the_limits_asks_for_nothing() {
    for filler in
        [">".repeat(60_000), "*a ".repeat(5000) + &"a* ".repeat(5000), "a".repeat(300_000)]
    {
        let text = format!("@bot http://a.example\n\n{filler}");
        assert_eq!((find_request(&text, "bot"), links(&text)), (None, vec![]));
    }
    assert!(find_request(&format!("@bot\n\n{}", ">".repeat(20)), "bot").is_some());
}
