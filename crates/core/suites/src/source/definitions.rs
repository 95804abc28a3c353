//! Finds the tests in a syntax tree, by how each language's common frameworks spell them.

use tree_sitter::Node;

use super::outline::{Definition, MAX_DEPTH, children, field, text};
use super::rust;
use crate::language::Language;

enum Kind {
    Test(String),
    /// A class or a group, whose name is a part of its tests' names.
    Scope(String),
    /// Tests may lie further down.
    Other,
    /// Nothing in it is a test with a name.
    Opaque,
}

/// In the order of the file.
pub(super) fn find(language: Language, root: Node<'_>, source: &str) -> Vec<Definition> {
    let kind_of = match language {
        Language::Rust => return rust::definitions(root, source),
        Language::Python => python,
        Language::Go => go,
        Language::JavaScript => javascript,
        Language::Java => java,
    };
    let mut found = Vec::new();
    visit(root, &|node| kind_of(node, source), &[], MAX_DEPTH, &mut found);
    found
}

fn visit(
    parent: Node<'_>,
    kind_of: &dyn Fn(Node<'_>) -> Kind,
    scope: &[String],
    depth: usize,
    found: &mut Vec<Definition>,
) {
    let Some(depth) = depth.checked_sub(1) else { return };
    for node in children(parent) {
        match kind_of(node) {
            Kind::Test(name) => found.push(Definition::new(scope, &name, node.byte_range())),
            Kind::Scope(name) => visit(node, kind_of, &[scope, &[name]].concat(), depth, found),
            Kind::Other => visit(node, kind_of, scope, depth, found),
            Kind::Opaque => {}
        }
    }
}

fn python(node: Node<'_>, source: &str) -> Kind {
    let definition = node.child_by_field_name("definition").unwrap_or(node);
    let name = field(definition, "name", source).unwrap_or_default();
    let is_fixture = |part: &Node<'_>| {
        let decorator = text(*part, source).split('(').next().unwrap_or_default();
        part.kind() == "decorator" && decorator.trim_end().ends_with("fixture")
    };
    match definition.kind() {
        "function_definition"
            if name.starts_with("test") && !children(node).iter().any(is_fixture) =>
        {
            Kind::Test(name.to_owned())
        }
        "function_definition" => Kind::Opaque,
        "class_definition" if definition == node => Kind::Scope(name.to_owned()),
        _ => Kind::Other,
    }
}

fn go(node: Node<'_>, source: &str) -> Kind {
    let name = field(node, "name", source).unwrap_or_default();
    let is_test = ["Test", "Example", "Fuzz"].iter().any(|start| name.starts_with(start));
    match node.kind() {
        "function_declaration" if is_test && name != "TestMain" => Kind::Test(name.to_owned()),
        _ => Kind::Opaque,
    }
}

fn java(node: Node<'_>, source: &str) -> Kind {
    let name = field(node, "name", source).unwrap_or_default();
    let marks_a_test = |annotation: Node<'_>| {
        field(annotation, "name", source)
            .is_some_and(|it| it.ends_with("Test") || it == "TestFactory")
    };
    let is_annotated = || {
        let modifiers = children(node).into_iter().filter(|part| part.kind() == "modifiers");
        modifiers.flat_map(children).any(marks_a_test)
    };
    let is_junit_3 = || name.starts_with("test") && field(node, "parameters", source) == Some("()");
    match node.kind() {
        "method_declaration" if is_annotated() || is_junit_3() => Kind::Test(name.to_owned()),
        "class_declaration" => Kind::Scope(name.to_owned()),
        "class_body" => Kind::Other,
        _ => Kind::Opaque,
    }
}

fn javascript(node: Node<'_>, source: &str) -> Kind {
    if node.kind() != "call_expression" {
        return Kind::Other;
    }
    let callee = field(node, "function", source).unwrap_or_default();
    let arguments = node.child_by_field_name("arguments").map(children).unwrap_or_default();
    let title = arguments.first().and_then(|first| literal(*first, source));
    // The title of `test.each(rows)(…)` is a pattern.
    let title = title.filter(|_| !callee.contains(['(', '`']));
    match (callee.split('.').next().unwrap_or_default(), title) {
        ("it" | "test" | "xit" | "xtest" | "specify", Some(title)) => Kind::Test(title),
        ("describe" | "xdescribe" | "suite" | "context", Some(title)) => Kind::Scope(title),
        _ => Kind::Other,
    }
}

/// The value of a string that has no substitution, and no escape but of a quote or a backslash.
fn literal(node: Node<'_>, source: &str) -> Option<String> {
    let part = |part: Node<'_>| match (part.kind(), text(part, source)) {
        ("string_fragment", fragment) => Some(fragment),
        ("escape_sequence", escape @ (r"\'" | r#"\""# | r"\`" | r"\\")) => escape.get(1..),
        _ => None,
    };
    let is_string = matches!(node.kind(), "string" | "template_string");
    let value: String = children(node).into_iter().map(part).collect::<Option<_>>()?;
    (is_string && !value.is_empty()).then_some(value)
}
