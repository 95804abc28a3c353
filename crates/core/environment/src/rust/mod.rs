//! Rust: crates are fetched for manifests whose targets are empty stubs, and compiled when warming.

mod config;
#[cfg(test)]
mod tests;
mod version;
mod workspace;

use self::version::Version;
use self::workspace::Workspace;
use crate::toolchain::Toolchain;
use crate::{
    Command, Context, DEPS, Draft, Formatter, Language, Project, STATE, Step, paths, workflows,
};

const MAX_PROJECTS: usize = 8;
/// Crates whose build scripts look for a library or a program, and conda-forge's package of it.
const NATIVE: [(&str, &str); 9] = [
    ("alsa-sys", "alsa-lib"),
    ("bindgen", "libclang"),
    ("cmake", "cmake"),
    ("libdbus-sys", "dbus"),
    ("libsqlite3-sys", "sqlite"),
    ("openssl-src", "perl"),
    ("openssl-sys", "openssl"),
    ("pq-sys", "libpq"),
    ("prost-build", "libprotobuf"),
];
/// Crates that bring one of those with them, for a project with no lock file to show it.
const BRINGS: [(&str, &str); 6] = [
    ("curl", "openssl-sys"),
    ("git2", "openssl-sys"),
    ("native-tls", "openssl-sys"),
    ("openssl", "openssl-sys"),
    ("reqwest", "openssl-sys"),
    ("tonic-build", "prost-build"),
];

pub(crate) fn plan(cx: &Context, draft: &mut Draft) {
    let mut workspaces: Vec<Workspace> = Vec::new();
    for folder in cx.folders(|name| name == "Cargo.toml") {
        let is_inner = |outer: &Workspace| {
            outer.has(&folder)
                || cx.settings.folders.is_none() && paths::contains(&outer.folder, &folder)
        };
        if workspaces.iter().any(is_inner) {
            continue;
        }
        if workspaces.len() == MAX_PROJECTS {
            draft.problems.push(crate::too_many_projects("Rust", MAX_PROJECTS));
            break;
        }
        workspaces.push(Workspace::read(cx, &folder, &mut draft.problems));
    }
    if workspaces.is_empty() {
        return;
    }
    let version = Version::of(cx, &workspaces, &mut draft.problems);
    let (name, versions) = ("rust".to_owned(), version.versions);
    draft.toolchain(Toolchain { name, package: "rust", versions, with: Vec::new() });
    draft.compiler();
    config::plan(cx, &workspaces, draft);
    for workspace in &workspaces {
        project(cx, workspace, version.is_pinned, draft);
    }
    let folders = workspaces.iter().map(|it| it.folder.as_str());
    let crates = workspaces.iter().flat_map(Workspace::crates).collect::<Vec<_>>().join(" ");
    let arguments = [crates.as_str()].into_iter().chain(folders);
    draft.warm.push(Step::shell(
        "keep the compiled crates",
        ".",
        include_str!("keep.sh"),
        arguments,
    ));

    draft.set("CARGO_HOME", format!("{DEPS}/cargo"));
    draft.set("CARGO_TARGET_DIR", format!("{STATE}/target"));
    draft.set("CARGO_NET_OFFLINE", "true");
    // The target folder is held in memory, and these would make it several times as large.
    draft.set("CARGO_INCREMENTAL", "0");
    draft.set("CARGO_PROFILE_DEV_DEBUG", "false");
    if version.is_nightly {
        draft.set("RUSTC_BOOTSTRAP", "1");
    }
}

fn project(cx: &Context, workspace: &Workspace, is_pinned: bool, draft: &mut Draft) {
    let folder = workspace.folder.as_str();
    let lock = Some(paths::inside(folder, "Cargo.lock")).filter(|path| cx.tree.has(path));
    let locked = lock.as_ref().and_then(|path| cx.tree.text(path));
    let uses = |name: &str| match &locked {
        Some(text) => text.contains(&format!("\nname = \"{name}\"")),
        None => {
            let brings = |(user, used): &(&str, &str)| *used == name && workspace.depends_on(user);
            workspace.depends_on(name) || BRINGS.iter().any(brings)
        }
    };
    draft.compiler_with(NATIVE.iter().filter(|(name, _)| uses(name)).map(|(_, package)| *package));
    if uses("bindgen") {
        draft.set("LIBCLANG_PATH", format!("{}/rust/lib", crate::TOOLS));
    }

    let slug = paths::slug(folder);
    if !config::is_vendored(cx, folder) {
        workspace.give(cx, draft);
        lock.iter().for_each(|path| draft.copy(&cx.tree, path));
        let resolver = if is_pinned { "fallback" } else { "allow" };
        let name = crate::step_name("fetch the crates", folder);
        draft.fetch.push(Step::shell(
            name,
            folder,
            include_str!("fetch.sh"),
            [slug.as_str(), resolver],
        ));
    }
    let name = crate::step_name("restore Cargo's files", folder);
    draft.prepare.push(Step::shell(name, folder, include_str!("prepare.sh"), [&slug]));

    let candidates = test_options(cx, workspace);
    let name = crate::step_name("compile the tests", folder);
    let options = candidates.iter().map(|options| options.join(" "));
    draft.warm.push(Step::shell(name, folder, include_str!("warm.sh"), options));

    let outside = workspace.folders().filter(|it| !paths::contains(folder, it));
    let all: Vec<_> = [folder].into_iter().chain(outside).map(|it| paths::glob(it, "**")).collect();
    let test = |options: &Vec<&'static str>| {
        Command::new([&["cargo", "test"], &options[..]].concat(), folder, &all)
    };
    let sources = [paths::glob(folder, "**/*.rs")];
    let format = Formatter {
        command: Command::new(["cargo", "fmt", "--all"], folder, &sources),
        trial: Command::new(["cargo", "fmt", "--all", "--check"], folder, &sources),
    };
    draft.projects.push(Project {
        language: Language::Rust,
        manager: "cargo",
        folder: folder.to_owned(),
        lock,
        verify: candidates.iter().map(test).collect(),
        format: vec![format],
    });
}

/// The options of `cargo test`, from the one that covers most to the one likeliest to compile.
fn test_options(cx: &Context, workspace: &Workspace) -> Vec<Vec<&'static str>> {
    let whole = if workspace.has_other_members() { vec!["--workspace"] } else { Vec::new() };
    let workflows = workflows::mentioning(&cx.tree, &["cargo"]);
    let tests_all_features = workflows.iter().flat_map(|text| text.lines()).any(|line| {
        line.contains("--all-features")
            && (line.contains("cargo test") || line.contains("nextest run"))
    });
    let every_feature = tests_all_features.then(|| [&whole[..], &["--all-features"]].concat());
    let mut options: Vec<_> = every_feature.into_iter().chain([whole, Vec::new()]).collect();
    options.dedup();
    options
}
