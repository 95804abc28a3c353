//! Finds the definitions in source code, with tree-sitter.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use airlock_domain::text;
use tree_sitter::{Language, Node, ParseOptions, ParseState, Parser};

use super::Definition;

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_DEPTH: usize = 8;
const MAX_NAME_BYTES: usize = 200;

/// The kinds of node are separated by spaces.
pub(super) struct Grammar {
    language: Language,
    /// Definitions wherever they stand.
    items: &'static str,
    /// Definitions outside a function.
    values: &'static str,
    /// How a line starts that belongs to the definition below it.
    preludes: &'static [&'static str],
}

/// A node that waits to be looked at.
struct Visit<'tree> {
    node: Node<'tree>,
    /// The index of the definition around it.
    outer: Option<usize>,
    is_local: bool,
    /// Where its decorators start.
    first_row: Option<usize>,
}

impl Grammar {
    pub(super) fn of(extension: &str) -> Option<Self> {
        const LIKE_C: &[&str] = &["//", "/*", "*", "@", "#["];
        const SCRIPT: &str = "function_declaration generator_function_declaration \
            function_signature class_declaration abstract_class_declaration method_definition \
            interface_declaration type_alias_declaration enum_declaration internal_module \
            call_expression";
        const SCRIPT_VALUES: &str =
            "variable_declarator public_field_definition assignment_expression";
        let (language, items, values, preludes) = match extension {
            "py" | "pyi" => (
                tree_sitter_python::LANGUAGE,
                "function_definition class_definition",
                "assignment",
                &["#"][..],
            ),
            "rs" => (
                tree_sitter_rust::LANGUAGE,
                "function_item function_signature_item struct_item enum_item union_item \
                 trait_item impl_item mod_item macro_definition",
                "const_item static_item type_item",
                LIKE_C,
            ),
            "go" => (
                tree_sitter_go::LANGUAGE,
                "function_declaration method_declaration type_spec type_alias",
                "const_spec var_spec",
                LIKE_C,
            ),
            "java" => (
                tree_sitter_java::LANGUAGE,
                "class_declaration interface_declaration enum_declaration record_declaration \
                 annotation_type_declaration method_declaration constructor_declaration",
                "variable_declarator",
                LIKE_C,
            ),
            "ts" | "mts" | "cts" => {
                (tree_sitter_typescript::LANGUAGE_TYPESCRIPT, SCRIPT, SCRIPT_VALUES, LIKE_C)
            }
            // TSX's grammar also reads JavaScript.
            "tsx" | "js" | "jsx" | "mjs" | "cjs" => {
                (tree_sitter_typescript::LANGUAGE_TSX, SCRIPT, SCRIPT_VALUES, LIKE_C)
            }
            _ => return None,
        };
        Some(Self { language: language.into(), items, values, preludes })
    }

    /// `None` if the time runs out. A syntax error hides only the definitions next to it.
    pub(super) fn definitions(&self, source: &str) -> Option<Vec<Definition>> {
        let (mut parser, started) = (Parser::new(), Instant::now());
        parser.set_language(&self.language).ok()?;
        let mut in_time = |_: &ParseState| match started.elapsed() < TIMEOUT {
            true => ControlFlow::Continue(()),
            false => ControlFlow::Break(()),
        };
        let options = ParseOptions::new().progress_callback(&mut in_time);
        let mut read = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
        let tree = parser.parse_with_options(&mut read, None, Some(options))?;

        let lines: Vec<_> = source.lines().collect();
        let root = Visit { node: tree.root_node(), outer: None, is_local: false, first_row: None };
        let (mut found, mut waiting, mut cursor) = (Vec::new(), vec![root], tree.walk());
        while let Some(visit) = waiting.pop() {
            let (node, mut outer) = (visit.node, visit.outer);
            if let Some(definition) = self.definition(&visit, &found, source, &lines) {
                outer = Some(found.len());
                found.push(definition);
            }
            let kind = node.kind();
            let is_local = visit.is_local
                || ["func", "method", "constructor"].iter().any(|it| kind.contains(it));
            let first_row = (kind == "decorated_definition").then(|| node.start_position().row);
            let children: Vec<_> = node.named_children(&mut cursor).collect();
            waiting.extend(children.into_iter().rev().map(|node| Visit {
                node,
                outer,
                is_local,
                first_row,
            }));
        }
        Some(found)
    }

    fn definition(
        &self,
        &Visit { node, outer, is_local, first_row }: &Visit<'_>,
        found: &[Definition],
        source: &str,
        lines: &[&str],
    ) -> Option<Definition> {
        let is_among = |kinds: &str| kinds.split(' ').any(|kind| kind == node.kind());
        let outer = outer.map(|index| &found[index]);
        let depth = outer.map_or(0, |outer| outer.depth + 1);
        if depth > MAX_DEPTH || !(is_among(self.items) || !is_local && is_among(self.values)) {
            return None;
        }
        let name = name_of(node, source)?;
        let mut names = outer.map_or(Vec::new(), |outer| outer.names.clone());
        for part in
            node.child_by_field_name("receiver").and_then(type_name).into_iter().chain([name])
        {
            let written = text::head(source.get(part.byte_range())?, MAX_NAME_BYTES);
            match written.strip_prefix(['"', '\'', '`']) {
                Some(title) => names.push(title.trim_end_matches(['"', '\'', '`']).to_owned()),
                None => names.extend(written.split('.').map(str::to_owned)),
            }
        }
        let start = first_row.unwrap_or(node.start_position().row);
        let is_prelude =
            |line: &&&str| self.preludes.iter().any(|mark| line.trim_start().starts_with(mark));
        let prelude = lines.get(..start)?.iter().rev().take_while(is_prelude).count();
        let (header, rows) = (name.start_position().row, start - prelude..=node.end_position().row);
        Some(Definition { names, depth, header, rows })
    }
}

fn name_of<'tree>(node: Node<'tree>, source: &str) -> Option<Node<'tree>> {
    let field = |name| node.child_by_field_name(name);
    match node.kind() {
        "impl_item" => type_name(field("type")?).or_else(|| field("type")),
        "assignment" | "assignment_expression" => field("left"),
        // JavaScript's tests are calls, and go by their titles.
        "call_expression" => {
            let function = source.get(field("function")?.byte_range())?.split('.').next()?;
            let title =
                field("arguments")?.named_child(0).filter(|it| it.kind().ends_with("string"));
            title.filter(|_| matches!(function, "describe" | "it" | "test" | "suite"))
        }
        _ => field("name"),
    }
}

/// `Tree` in `&'a Tree<T>`, or in `(t *Tree[T])`.
fn type_name(node: Node<'_>) -> Option<Node<'_>> {
    std::iter::successors(Some(node), |node| {
        let field = |name| node.child_by_field_name(name);
        field("type").or_else(|| field("name")).or_else(|| node.named_child(0))
    })
    .find(|node| node.kind() == "type_identifier")
}
