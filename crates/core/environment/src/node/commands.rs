//! The commands with which a Node project is tested and formatted.

use serde_json::Value;

use super::package::manifest_in;
use super::{Manager, Root};
use crate::{Command, Context, Formatter, paths};

const CODE: [&str; 8] = ["js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"];
/// `test` often adds a linter or a browser to what these run.
const TEST_SCRIPTS: [&str; 5] = ["test", "test:unit", "test-unit", "unit", "test:node"];

fn script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    manifest["scripts"][name].as_str().filter(|script| !script.contains("no test specified"))
}

/// The script that makes the files which the project's packages are imported from, if the repository
/// lacks those.
pub(super) fn build_script(cx: &Context, root: &Root) -> Option<&'static str> {
    let is_built = |folder: &String| {
        let manifest = manifest_in(cx, folder);
        let is_missing = |entry: &str| {
            let Some(path) = paths::join(folder, entry) else { return false };
            let is_there = cx.tree.has(&path)
                || cx.tree.has(&format!("{path}.js"))
                || cx.tree.under(&path).next().is_some();
            !is_there && !entry.contains('*')
        };
        ["main", "exports", "bin"].iter().any(|key| any_text(&manifest[key], &is_missing))
    };
    let name = ["build", "compile", "prepare"].into_iter().find(|name| {
        script(&root.manifest, name)
            .is_some_and(|it| !it.contains("husky") && !it.contains("hooks"))
    })?;
    [&root.folder].into_iter().chain(&root.members).any(is_built).then_some(name)
}

fn any_text(value: &Value, test: &dyn Fn(&str) -> bool) -> bool {
    match value {
        Value::String(text) => test(text),
        Value::Object(fields) => fields.values().any(|value| any_text(value, test)),
        _ => false,
    }
}

/// Whether it has files that `node --test` finds by their names.
pub(super) fn has_test_files(cx: &Context, folder: &str) -> bool {
    let endings = [".test.js", ".test.mjs", ".test.cjs"];
    cx.tree.under(folder).any(|path| endings.iter().any(|ending| path.ends_with(ending)))
}

pub(super) fn verify(cx: &Context, root: &Root) -> Vec<Command> {
    let (program, manifest) = (root.manager.program(), &root.manifest);
    let line = |name: &str| {
        // These wait for edits, unless they are told otherwise.
        let waits = ["react-scripts", "craco"]
            .iter()
            .any(|it| script(manifest, name).is_some_and(|s| s.contains(it)));
        let (env, run) =
            (if waits { "env CI=true " } else { "" }, if name == "test" { "" } else { "run " });
        format!("{env}{program} {run}{name}")
    };
    let is_there = |name: &&str| script(manifest, name).is_some_and(|it| !watches(it));
    let mut lines: Vec<_> = TEST_SCRIPTS.into_iter().filter(is_there).take(2).map(line).collect();
    let has_tests = |member: &String| script(&manifest_in(cx, member), "test").is_some();
    if lines.is_empty() && root.members.iter().any(has_tests) {
        let each = match root.manager {
            Manager::Npm => "npm test --workspaces --if-present",
            Manager::Pnpm => "pnpm --recursive test",
            Manager::Yarn => "yarn workspaces run test",
            Manager::YarnBerry => "yarn workspaces foreach --all run test",
        };
        lines.push(each.to_owned());
    } else if lines.is_empty() && has_test_files(cx, &root.folder) {
        lines.push("node --test".to_owned());
    }

    let paths = [paths::glob(&root.folder, "**")];
    let plain = lines.iter().map(|line| Command::new(line.split(' '), &root.folder, &paths));
    // What the warm step built is from an older commit, and must not be what is tested.
    let rebuilding = build_script(cx, root).into_iter().flat_map(|build| {
        let both = move |line| format!("{program} run {build} && {line}");
        lines.iter().map(both).map(|both| Command::new(["sh", "-c", &both], &root.folder, &paths))
    });
    rebuilding.chain(plain).collect()
}

fn watches(script: &str) -> bool {
    script.split_whitespace().any(|word| matches!(word, "--watch" | "--watchAll"))
}

pub(super) fn format(cx: &Context, root: &Root) -> Vec<Formatter> {
    let uses = |name: &str| {
        ["dependencies", "devDependencies"].iter().any(|it| root.manifest[it][name].is_string())
    };
    let (program, write, check) = if uses("prettier") {
        ("prettier", "--write", "--check")
    } else if uses("@biomejs/biome") {
        ("biome", "format --no-errors-on-unmatched --write", "format --no-errors-on-unmatched")
    } else {
        return Vec::new();
    };
    let yarn = super::settings::yaml(cx, &paths::inside(&root.folder, ".yarnrc.yml"));
    let has_no_modules = root.manager == Manager::YarnBerry
        && yarn["nodeLinker"].as_str().is_none_or(|linker| linker == "pnp");
    let start = match has_no_modules {
        true if root.folder != "." => return Vec::new(),
        true => vec!["yarn".to_owned(), program.to_owned()],
        false => vec![paths::inside(&root.folder, &format!("node_modules/.bin/{program}"))],
    };
    let start = || start.iter().map(String::as_str);
    let paths = [paths::glob(&root.folder, &format!("**/*.{{{}}}", CODE.join(",")))];
    let endings = CODE.map(|ending| format!("\"$0/*.{ending}\"")).join(" ");
    let each_file = format!("git ls-files -z -- {endings} | xargs -0 \"$@\"");
    let trial =
        ["sh", "-c", &each_file, &root.folder].into_iter().chain(start()).chain(check.split(' '));
    let command = start().chain(write.split(' ')).chain(["{files}"]);
    vec![Formatter {
        command: Command::new(command, ".", &paths),
        trial: Command::new(trial, ".", &paths),
    }]
}
