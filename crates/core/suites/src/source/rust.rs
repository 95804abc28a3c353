//! Rust's tests, which may share a file with the code that they test.

use std::ops::Range;

use tree_sitter::Node;

use super::outline::{Definition, MAX_DEPTH, children, field, parse, text};
use crate::paths;

const TEST_ATTRIBUTES: [&str; 5] = ["test", "rstest", "test_case", "quickcheck", "proptest"];

/// An item, with the attributes and doc comments in front of it.
struct Item<'a> {
    node: Node<'a>,
    bytes: Range<usize>,
    is_test: bool,
    /// It is compiled only for tests.
    is_for_tests: bool,
}

impl<'a> Item<'a> {
    /// Of an inline module, an `impl` or a trait.
    fn body(&self) -> Option<Node<'a>> {
        self.node.child_by_field_name("body").filter(|body| body.kind() == "declaration_list")
    }

    /// Such as `mod parser` or `impl Display for Version`.
    fn heading<'s>(&self, source: &'s str) -> Option<&'s str> {
        source.get(self.node.start_byte()..self.body()?.start_byte()).map(str::trim)
    }

    fn text<'s>(&self, source: &'s str) -> &'s str {
        source.get(self.bytes.clone()).unwrap_or_default()
    }
}

fn items<'a>(parent: Node<'a>, source: &str) -> Vec<Item<'a>> {
    let (mut items, mut attributes, mut start) = (Vec::new(), Vec::<String>::new(), None);
    let mut all_for_tests = false;
    for node in children(parent) {
        let compact = || text(node, source).replace(char::is_whitespace, "");
        match node.kind() {
            "inner_attribute_item" => all_for_tests |= compact() == "#![cfg(test)]",
            "attribute_item" => {
                attributes.push(compact());
                start.get_or_insert(node.start_byte());
            }
            "line_comment" | "block_comment" => {
                if node.child_by_field_name("outer").is_some() {
                    start.get_or_insert(node.start_byte());
                }
            }
            kind => {
                let is_test =
                    kind == "function_item" && attributes.iter().any(|it| marks_a_test(it));
                let is_for_tests =
                    all_for_tests || is_test || attributes.iter().any(|it| requires_test(it));
                let bytes = start.take().unwrap_or(node.start_byte())..node.end_byte();
                items.push(Item { node, bytes, is_test, is_for_tests });
                attributes.clear();
            }
        }
    }
    items
}

fn marks_a_test(attribute: &str) -> bool {
    let path = attribute.trim_start_matches("#[").split(['(', ']']).next().unwrap_or_default();
    path.rsplit("::").next().is_some_and(|name| TEST_ATTRIBUTES.contains(&name))
}

/// True of `cfg(test)` and `cfg(all(unix, test))`, and not of `cfg(any(test, fuzzing))`.
fn requires_test(attribute: &str) -> bool {
    let Some(conditions) = attribute.strip_prefix("#[cfg(all(") else {
        return attribute == "#[cfg(test)]";
    };
    let mut depth = 0;
    conditions.split_inclusive(['(', ')', ',']).any(|part| {
        let is_required = depth == 0 && matches!(part, "test," | "test)");
        depth += i32::from(part.ends_with('(')) - i32::from(part.ends_with(')'));
        is_required
    })
}

/// Calls `see` on each item with the modules around it, and goes into those for which it says true.
fn walk(
    parent: Node<'_>,
    source: &str,
    scope: &[String],
    see: &mut dyn FnMut(&Item<'_>, &[String]) -> bool,
) {
    for item in items(parent, source) {
        if see(&item, scope)
            && scope.len() < MAX_DEPTH
            && let Some(body) = item.body()
        {
            let name = field(item.node, "name", source).unwrap_or_default().to_owned();
            walk(body, source, &[scope, &[name]].concat(), see);
        }
    }
}

pub(super) fn definitions(root: Node<'_>, source: &str) -> Vec<Definition> {
    let mut found = Vec::new();
    walk(root, source, &[], &mut |item, scope| {
        let name = field(item.node, "name", source).filter(|_| item.is_test);
        found.extend(name.map(|name| Definition::new(scope, name, item.bytes.clone())));
        true
    });
    found
}

pub(super) fn ranges_for_tests(root: Node<'_>, source: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    walk(root, source, &[], &mut |item, _| {
        found.extend(item.is_for_tests.then(|| item.bytes.clone()));
        !item.is_for_tests
    });
    found
}

/// Where the modules may lie that the file at `path` declares with `#[cfg(test)] mod name;`.
pub(super) fn files_for_tests(path: &str, source: &str) -> Vec<String> {
    let Some(tree) = parse(path, source) else { return Vec::new() };
    let folder = match paths::stem(path) {
        "lib" | "main" | "mod" => paths::folder(path),
        _ => path.trim_end_matches(".rs"),
    };
    let is_declared = |item: &Item<'_>| {
        item.is_for_tests && item.node.kind() == "mod_item" && item.body().is_none()
    };
    let declared = items(tree.root_node(), source).into_iter().filter(is_declared);
    let names = declared.filter_map(|item| field(item.node, "name", source));
    let files = names.flat_map(|name| [format!("{name}.rs"), format!("{name}/mod.rs")]);
    files.map(|file| paths::join(folder, &file)).collect()
}

/// The Rust file `code`, with its `#[cfg(test)]` items and `#[test]` functions replaced by those of
/// `tests`. Tests in a module that `code` lacks are left out. `None` if either cannot be parsed.
pub fn with_tests_of(code: &str, tests: &str) -> Option<String> {
    let (ours, theirs) = (parse("code.rs", code)?, parse("tests.rs", tests)?);
    let (ours, theirs) = (ours.root_node(), theirs.root_node());
    if ours.has_error() || theirs.has_error() {
        return None;
    }
    let mut splices = Vec::new();
    Transplant { code, tests, splices: &mut splices }.plan(
        ours,
        Some(theirs),
        code.len(),
        MAX_DEPTH,
    );
    let mut result = code.to_owned();
    for (bytes, replacement) in splices.into_iter().rev() {
        result.get(bytes.clone())?;
        result.replace_range(bytes, &replacement);
    }
    Some(result)
}

struct Transplant<'a> {
    code: &'a str,
    tests: &'a str,
    /// Ranges of `code` with their replacements, in order.
    splices: &'a mut Vec<(Range<usize>, String)>,
}

impl Transplant<'_> {
    /// An item that both have stays where it is, since the order of macros matters. New ones go to `end`.
    fn plan(&mut self, ours: Node<'_>, theirs: Option<Node<'_>>, end: usize, depth: usize) {
        let (code, tests) = (self.code, self.tests);
        let theirs = theirs.map(|parent| items(parent, tests)).unwrap_or_default();
        let (mut wanted, mut others): (Vec<_>, Vec<_>) =
            theirs.into_iter().partition(|item| item.is_for_tests);
        for item in items(ours, code) {
            if item.is_for_tests {
                match wanted.iter().position(|other| other.text(tests) == item.text(code)) {
                    Some(same) => drop(wanted.remove(same)),
                    None => self.splices.push((item.bytes, String::new())),
                }
            } else if let Some(body) = item.body().filter(|_| depth > 0) {
                let twin =
                    others.iter().position(|other| other.heading(tests) == item.heading(code));
                let twin = twin.and_then(|index| others.remove(index).body());
                self.plan(body, twin, body.end_byte().saturating_sub(1), depth - 1);
            }
        }
        let added = wanted.iter().map(|item| ["\n", item.text(tests), "\n"].concat());
        self.splices.push((end..end, added.collect()));
    }
}
