//! JUnit's XML, as pytest and Surefire write it.

use roxmltree::{Document, Node};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Passed,
    Skipped,
    Failed,
}

pub(super) struct Testcase {
    pub(super) class: String,
    pub(super) name: String,
    pub(super) file: String,
    pub(super) outcome: Outcome,
    pub(super) message: String,
    pub(super) detail: String,
}

/// The parser recurses, so a hostile report must not be able to nest without end.
const MAX_DEPTH: usize = 32;

/// `None` if it is not whole. A report with a DTD is refused, so no entity is ever expanded.
pub(super) fn read(xml: &str) -> Option<Vec<Testcase>> {
    if !is_shallow(xml) {
        return None;
    }
    let document = Document::parse(xml).ok()?;
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    Some(cases.map(testcase).collect())
}

fn testcase(node: Node<'_, '_>) -> Testcase {
    let attribute = |node: Node<'_, '_>, name| node.attribute(name).unwrap_or_default().to_owned();
    let child = |names: &[&str]| node.children().find(|it| names.contains(&it.tag_name().name()));
    let failure = child(&["failure", "error"]);
    Testcase {
        class: attribute(node, "classname"),
        name: attribute(node, "name"),
        file: attribute(node, "file"),
        outcome: match (failure, child(&["skipped"])) {
            (Some(_), _) => Outcome::Failed,
            (None, Some(_)) => Outcome::Skipped,
            (None, None) => Outcome::Passed,
        },
        message: failure.map(|it| attribute(it, "message")).unwrap_or_default(),
        detail: failure.and_then(|it| it.text()).unwrap_or_default().to_owned(),
    }
}

fn is_shallow(mut xml: &str) -> bool {
    let mut depth = 0_usize;
    while let Some((_, tag)) = xml.split_once('<') {
        let skipped = [("![CDATA[", "]]>"), ("!--", "-->"), ("?", "?>")];
        let skipped = skipped.iter().find_map(|(start, end)| Some((tag.strip_prefix(start)?, end)));
        if let Some((inside, end)) = skipped {
            xml = inside.split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        let (inside, rest) = split_tag(tag);
        if inside.starts_with('/') {
            depth = depth.saturating_sub(1);
        } else if !inside.ends_with('/') {
            depth += 1;
        }
        if depth > MAX_DEPTH {
            return false;
        }
        xml = rest;
    }
    true
}

/// At the first `>` that is not within an attribute's value.
fn split_tag(tag: &str) -> (&str, &str) {
    let mut quote = None;
    let is_end = |character: char| {
        match quote {
            Some(open) if character == open => quote = None,
            None if matches!(character, '"' | '\'') => quote = Some(character),
            _ => {}
        }
        quote.is_none() && character == '>'
    };
    tag.split_once(is_end).unwrap_or((tag, ""))
}
