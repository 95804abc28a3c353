//! Inside publisher and gate, imports point one way.
//!
//! A folder counts as one module towards its siblings, so two folders cannot import each other
//! even through different files. Unit tests are left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// From the crate's root, which is the empty path.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// The code of each module, without comments and unit tests.
struct Crate {
    modules: BTreeMap<Module, String>,
    /// The top-level modules, as the table in the crate's documentation lists them.
    stated_order: Vec<String>,
}

impl Crate {
    fn on_disk(folder: &str) -> Self {
        let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("../crates").join(folder).join("src");
        Self::read(&|file| std::fs::read_to_string(src.join(file)).ok())
    }

    fn of(files: &[(&str, &str)]) -> Self {
        Self::read(&|file| files.iter().find(|it| it.0 == file).map(|it| it.1.to_owned()))
    }

    fn read(file: &dyn Fn(&str) -> Option<String>) -> Self {
        let root = file("lib.rs").unwrap();
        let row = |line: &str| Some(line.strip_prefix("//! | `")?.split_once('`')?.0.to_owned());
        let stated_order = root.lines().filter_map(row).collect();
        let (mut modules, mut unread) = (BTreeMap::new(), vec![(Module::new(), root)]);
        while let Some((module, text)) = unread.pop() {
            let code = product_code(&text);
            for name in code.lines().filter_map(declared_module) {
                let child = [&module[..], &[name.to_owned()]].concat();
                let path = child.join("/");
                let text = file(&format!("{path}.rs")).or_else(|| file(&format!("{path}/mod.rs")));
                unread.push((child, text.unwrap()));
            }
            modules.insert(module, code);
        }
        Self { modules, stated_order }
    }

    /// Each import is between two siblings, or between a parent and its child.
    fn imports(&self) -> Imports {
        let mut imports = Imports::new();
        for (from, code) in &self.modules {
            let targets = paths(code).into_iter().map(|path| self.resolve(from, &path));
            for to in targets.filter(|to| to != from) {
                let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
                let cut = |module: &Module| module.iter().take(shared + 1).cloned().collect();
                imports.entry(cut(from)).or_default().insert(cut(&to));
            }
        }
        imports
    }

    /// The deepest module that `path` names. A path into another crate gives `from`.
    fn resolve(&self, from: &Module, path: &str) -> Module {
        let mut module = from.clone();
        for segment in path.split("::") {
            match segment {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                name => {
                    module.push(name.to_owned());
                    if !self.modules.contains_key(&module) {
                        module.pop();
                        break;
                    }
                }
            }
        }
        module
    }

    /// Each import that is part of a cycle.
    fn cycles(&self) -> Vec<String> {
        let imports = self.imports();
        let closes_a_cycle = |(from, to): &(&Module, &Module)| reaches(&imports, to, from);
        edges(&imports).filter(closes_a_cycle).map(describe).collect()
    }

    /// Each import of a top-level module that is listed after the one that imports it.
    fn against_the_order(&self) -> Vec<String> {
        let top_level = self.modules.keys().filter(|module| module.len() == 1).flatten();
        let listed = BTreeSet::from_iter(&self.stated_order);
        assert_eq!(listed, top_level.collect(), "the table in lib.rs must list each module");

        let place = |module: &Module| self.stated_order.iter().position(|it| *module == [&**it]);
        let points_ahead = |(from, to): &(&Module, &Module)| {
            place(from).zip(place(to)).is_some_and(|(from, to)| from < to)
        };
        edges(&self.imports()).filter(points_ahead).map(describe).collect()
    }
}

fn product_code(text: &str) -> String {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let mut code = String::new();
    while let Some(line) = lines.next() {
        if line != "#[cfg(test)]" {
            code.extend([line, "\n"]);
        } else if lines.find(|line| !line.starts_with("#[")).is_some_and(|it| it.ends_with('{')) {
            lines.find(|line| *line == "}");
        }
    }
    code
}

fn declared_module(line: &str) -> Option<&str> {
    let (visibility, name) = line.strip_suffix(';')?.split_once("mod ")?;
    (visibility.is_empty() || visibility.starts_with("pub")).then_some(name)
}

fn is_in_a_path(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '_' | ':')
}

/// Every path in `code`, in a `use` or not, with each group in braces written out.
fn paths(code: &str) -> Vec<String> {
    // The path in a visibility is no import.
    let code = code.replace("pub(in ", "pub(in_");
    let (mut found, mut groups, mut previous) = (Vec::new(), Vec::<String>::new(), "");
    for piece in code.split_inclusive(|c| !is_in_a_path(c)) {
        let word = piece.trim_end_matches(|c| !is_in_a_path(c));
        let is_rename = [previous, word].contains(&"as");
        previous = word;
        let path = format!("{}{word}", groups.last().map_or("", String::as_str));
        if piece.ends_with("::{") {
            groups.push(path);
        } else if !word.is_empty() && !is_rename && path.contains("::") {
            found.push(path);
        }
        if piece.ends_with('}') {
            groups.pop();
        }
    }
    found
}

fn edges(imports: &Imports) -> impl Iterator<Item = (&Module, &Module)> {
    imports.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to)))
}

fn reaches(imports: &Imports, start: &Module, goal: &Module) -> bool {
    let (mut seen, mut next) = (BTreeSet::new(), vec![start]);
    while let Some(module) = next.pop() {
        if seen.insert(module) {
            next.extend(imports.get(module).into_iter().flatten());
        }
    }
    seen.contains(goal)
}

fn describe((from, to): (&Module, &Module)) -> String {
    format!("{} imports {}", from.join("::"), to.join("::"))
}

#[test]
fn imports_in_publisher_and_gate_point_one_way() {
    for folder in ["services/publisher/publisher", "services/gate"] {
        let service = Crate::on_disk(folder);
        assert!(service.imports().len() > 10, "the imports of {folder} were not understood");
        assert_eq!(service.cycles(), [""; 0], "{folder}");
        assert_eq!(service.against_the_order(), [""; 0], "{folder}");
    }
}

/// The compiler keeps a module without the writer from minting a write token. This keeps the list of
/// those that are given it from growing unnoticed.
#[test]
fn only_the_code_that_pushes_is_given_the_writer() {
    let publisher = Crate::on_disk("services/publisher/publisher");
    let names_it = |code: &str| code.split(|c: char| !c.is_alphanumeric()).any(|it| it == "Writer");
    let holders = publisher.modules.iter().filter(|(_, code)| names_it(code));
    assert_eq!(
        Vec::from_iter(holders.map(|(module, _)| module.join("::"))),
        [
            "",
            "forges",
            "operator::probe",
            "operator::purge",
            "publish::ci",
            "publish::ci::draft",
            "publish::outbox",
            "publish::outbox::attempt",
            "publish::outbox::push",
            "rpc",
        ]
    );
}

#[test]
fn a_cycle_is_caught_between_folders_and_inside_one() {
    let tangled = Crate::of(&[
        ("lib.rs", "mod a;\nmod b;\nmod c;"),
        ("a/mod.rs", "mod x;\npub(crate) mod y;\nuse x::X;"),
        ("a/x.rs", "use super::Shared;"),
        ("a/y.rs", "use crate::{\n    b::{self, B},\n    c as d,\n};"),
        ("b.rs", "fn f() {\n    crate::a::x::g();\n}"),
        ("c.rs", "// crate::a\n#[cfg(test)]\nmod tests {\n    use crate::a;\n}"),
    ]);
    assert_eq!(
        tangled.cycles(),
        ["a imports a::x", "a imports b", "a::x imports a", "b imports a"]
    );
}

#[test]
fn an_import_against_the_stated_order_is_caught() {
    let root = "//! | `low` | |\n//! | `high` | |\nmod high;\nmod low;";
    let upward = Crate::of(&[("lib.rs", root), ("low.rs", "use crate::high;"), ("high.rs", "")]);
    assert_eq!(upward.against_the_order(), ["low imports high"]);
    let downward = Crate::of(&[("lib.rs", root), ("low.rs", ""), ("high.rs", "use crate::low;")]);
    assert_eq!(downward.against_the_order(), [""; 0]);
}
