//! Finds the images that the author of a comment put in it.

use comrak::nodes::NodeValue;

use crate::authored::AuthoredText;
use crate::document::{self, Document};
use crate::html::{self, Tag};
use crate::inbound;

/// The addresses of the images that a reader sees, in order: `![](…)` and `<img src>`.
///
/// Those in hidden markup, code, quotes and quoted e-mail are left out.
pub fn images(text: &str) -> Vec<String> {
    let found = document::read(&inbound::sanitize(text), |document| {
        let authored = AuthoredText::with_markup(document);
        let mut found = Vec::new();
        for node in document.nodes() {
            if let NodeValue::Image(image) = &node.data().value {
                found.push((document.span(node).start, image.url.clone()));
            }
            let tokens = html::tokens(document, node).into_iter();
            found
                .extend(tokens.filter_map(|it| Some((it.span.start, source(document, &it.tag?)?))));
        }
        found.retain(|(start, _)| authored.contains(*start));
        Some(found.into_iter().map(|(_, address)| address).collect())
    });
    found.unwrap_or_default()
}

fn source(document: &Document<'_>, tag: &Tag) -> Option<String> {
    let attribute = regex!(r#"(?i)^\s*src=["']?([^\s"']+)"#);
    let mut written = tag.attributes.iter().map(|span| &document.source[span.clone()]);
    let found = written.find_map(|text| attribute.captures(text)).filter(|_| tag.name == "img")?;
    Some(found[1].to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_are_found_in_order() {
        let text = "![The dialog](a.png)\r\n\r\n<img width=\"90\" alt=\"Image\" src=\"b.png\" />\r\n\r\n\
                    <details>\n\n[![][c]](page) <IMG SRC=d.png>\n\n</details>\n\n[c]: c.png";
        assert_eq!(images(text), ["a.png", "b.png", "c.png", "d.png"]);
    }

    #[test]
    fn what_is_hidden_or_quoted_is_not_the_authors() {
        for text in [
            "<!-- ![](a.png) <img src=a.png> -->",
            "<template>\n\n![](a.png)\n\n</template>",
            "> ![](a.png) <img src=a.png>",
            "<blockquote><img src=a.png></blockquote>",
            "`![](a.png)`\n\n```\n<img src=a.png>\n```",
            "[^unused]: ![](a.png)",
            "[a link](a.png) <video src=a.png>",
            "Yes.\n\n-----Original Message-----\n![](a.png)",
        ] {
            assert_eq!(images(text), [""; 0], "{text}");
        }
    }
}
