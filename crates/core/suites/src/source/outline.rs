//! A source file as tokens, sorted into its tests, what only they use, and the rest.

use std::ops::Range;

use tree_sitter::{Node, Parser, Tree};

use super::{TestName, definitions, rust};
use crate::language::Language;
use crate::{Role, paths};

/// Below this depth of a syntax tree no test is looked for, so that no file can exhaust the stack.
pub(super) const MAX_DEPTH: usize = 64;

pub(super) struct Outline<'a> {
    pub(super) tests: Vec<(TestName, Vec<&'a str>)>,
    pub(super) test_code: Vec<&'a str>,
    pub(super) code: Vec<&'a str>,
    /// It may have tests that have no name before they run, as from a macro or a loop.
    pub(super) may_generate_tests: bool,
    pub(super) has_errors: bool,
}

/// A test, with its decorators or attributes.
pub(super) struct Definition {
    pub(super) name: TestName,
    pub(super) bytes: Range<usize>,
}

impl Definition {
    pub(super) fn new(scope: &[String], name: &str, bytes: Range<usize>) -> Self {
        Self { name: TestName([scope, &[name.to_owned()]].concat()), bytes }
    }
}

impl<'a> Outline<'a> {
    pub(super) fn of(path: &str, source: &'a str, role: Role) -> Option<Self> {
        let language = Language::of(path)?;
        let tree = parse(path, source)?;
        let root = tree.root_node();
        let found = definitions::find(language, root, source);
        let for_tests = match role {
            Role::Code => rust::ranges_for_tests(root, source),
            _ => vec![root.byte_range()],
        };

        let mut tests: Vec<_> = found.iter().map(|test| (test.name.clone(), Vec::new())).collect();
        let (mut test_code, mut code) = (Vec::new(), Vec::new());
        for token in tokens(root) {
            // Definitions are in the order of the file, and do not overlap.
            let next = found.partition_point(|test| test.bytes.end <= token.start_byte());
            let is_in = |range: &Range<usize>| range.contains(&token.start_byte());
            let list = match tests.get_mut(next) {
                Some((_, tokens)) if is_in(&found[next].bytes) => tokens,
                _ if for_tests.iter().any(is_in) => &mut test_code,
                _ => &mut code,
            };
            list.push(text(token, source));
        }
        let may_generate_tests = match language {
            Language::Rust => test_code.contains(&"!"),
            Language::JavaScript => {
                ["it", "test", "describe"].iter().any(|it| test_code.contains(it))
            }
            Language::Python | Language::Go | Language::Java => true,
        };
        Some(Self { tests, test_code, code, may_generate_tests, has_errors: root.has_error() })
    }
}

pub(super) fn parse(path: &str, source: &str) -> Option<Tree> {
    let grammar = match Language::of(path)? {
        Language::Python => tree_sitter_python::LANGUAGE,
        Language::Rust => tree_sitter_rust::LANGUAGE,
        Language::Go => tree_sitter_go::LANGUAGE,
        Language::Java => tree_sitter_java::LANGUAGE,
        Language::JavaScript if paths::extension(path).ends_with("ts") => {
            tree_sitter_typescript::LANGUAGE_TYPESCRIPT
        }
        Language::JavaScript => tree_sitter_typescript::LANGUAGE_TSX,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar.into()).ok()?;
    parser.parse(source, None)
}

pub(super) fn text<'a>(node: Node<'_>, source: &'a str) -> &'a str {
    source.get(node.byte_range()).unwrap_or_default()
}

pub(super) fn field<'a>(node: Node<'_>, name: &str, source: &'a str) -> Option<&'a str> {
    node.child_by_field_name(name).map(|child| text(child, source))
}

pub(super) fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).collect()
}

/// The leaves of the tree, but for comments. A string is one token.
fn tokens(root: Node<'_>) -> Vec<Node<'_>> {
    let (mut tokens, mut cursor) = (Vec::new(), root.walk());
    loop {
        let node = cursor.node();
        let is_comment = node.kind().ends_with("comment");
        if !is_comment && !node.kind().contains("string") && cursor.goto_first_child() {
            continue;
        }
        if !is_comment && !node.byte_range().is_empty() {
            tokens.push(node);
        }
        while !cursor.goto_next_sibling() {
            if !cursor.goto_parent() {
                return tokens;
            }
        }
    }
}
