//! Node projects, with npm, pnpm or Yarn.
//!
//! The fetch step downloads the packages and runs no script. The warm step installs them beside the
//! source and runs them all. Each sandbox then gets a copy of `node_modules`.

mod commands;
mod package;
mod settings;
mod versions;

use airlock_domain::registry::PLACEHOLDER;

pub(crate) use self::package::{Manager, Root, roots};
use crate::{Context, DEPS, Draft, Language, Project, STATE, Step, TOOLS, paths};

/// In a lock file or a manifest, these tell of a package that compiles C or C++.
const NATIVE: [&str; 5] = ["node-gyp", "node-addon-api", "prebuild-install", "cmake-js", "\"nan\""];

pub(crate) fn plan(cx: &Context, draft: &mut Draft) {
    let roots = roots(cx, &mut draft.problems);
    let uses = |manager| roots.iter().any(|root| root.manager == manager);
    if uses(Manager::Yarn) && uses(Manager::YarnBerry) {
        draft.problems.push("Only one of Yarn 1 and a later Yarn can be installed.".to_owned());
    }
    for root in &roots {
        for toolchain in versions::toolchains(cx, root, &mut draft.problems) {
            draft.toolchain(toolchain);
        }
        if compiles(cx, root) {
            draft.compiler_with(["python=3.11"]);
        }
        for (path, content) in root.files(cx) {
            draft.give(&path, content);
        }
        set_variables(cx, root, draft);

        let (manager, slug) = (root.manager.program(), paths::slug(&root.folder));
        let named = cx.settings.scripts.join(" ");
        let build = commands::build_script(cx, root).unwrap_or_default();
        draft.fetch.push(step(
            cx,
            root,
            &crate::step_name("fetch the Node packages", &root.folder),
            include_str!("fetch.sh"),
            &[&named],
        ));
        draft.warm.push(step(
            cx,
            root,
            &crate::step_name("install the Node packages", &root.folder),
            include_str!("warm.sh"),
            &[&named, build],
        ));
        let copy = format!("unseed node-{slug}");
        draft.prepare.push(Step::shell("restore node_modules", ".", &copy, [""; 0]));
        draft.projects.push(Project {
            language: Language::Node,
            manager,
            folder: root.folder.clone(),
            lock: root.lock.clone(),
            verify: commands::verify(cx, root),
            format: commands::format(cx, root),
        });
    }
}

/// Runs `recipe` in the project's folder, after `manager.sh`.
pub(crate) fn step(cx: &Context, root: &Root, name: &str, recipe: &str, more: &[&str]) -> Step {
    let recipe = [include_str!("manager.sh"), recipe].concat();
    let lock = root.lock.as_deref().map_or("", |lock| paths::split(lock).1);
    let shared = [
        root.manager.kind(),
        &paths::slug(&root.folder),
        lock,
        &settings::user_npmrc(cx),
        &settings::user_yarnrc(cx),
        include_str!("no-scripts.js"),
    ];
    Step::shell(name, &root.folder, &recipe, shared.iter().chain(more).copied())
}

fn compiles(cx: &Context, root: &Root) -> bool {
    let manifest = paths::inside(&root.folder, "package.json");
    let mut texts = root.lock.iter().chain([&manifest]).filter_map(|path| cx.tree.text(path));
    // Yarn gives `fsevents`, which is for macOS, a dependency on `node-gyp`.
    let signs = &NATIVE[usize::from(root.manager == Manager::YarnBerry)..];
    cx.tree.has(&paths::inside(&root.folder, "binding.gyp"))
        || texts.any(|text| signs.iter().any(|sign| text.contains(sign)))
}

fn set_variables(cx: &Context, root: &Root, draft: &mut Draft) {
    draft.set("npm_config_offline", "true");
    draft.set("npm_config_update_notifier", "false");
    draft.set("npm_config_cache", format!("{STATE}/npm"));
    draft.set("npm_package_config_node_gyp_nodedir", format!("{TOOLS}/node"));
    match root.manager {
        Manager::Npm => {}
        Manager::Yarn => draft.set("YARN_CACHE_FOLDER", format!("{STATE}/yarn")),
        Manager::YarnBerry => {
            draft.set("YARN_GLOBAL_FOLDER", format!("{DEPS}/node/berry"));
            draft.set("YARN_ENABLE_NETWORK", "0");
            draft.set("YARN_ENABLE_TELEMETRY", "0");
        }
        // From version 11 on, pnpm reads only variables with its own name.
        Manager::Pnpm => {
            for prefix in ["npm_config", "pnpm_config"] {
                draft.set(&format!("{prefix}_manage_package_manager_versions"), "false");
                draft.set(&format!("{prefix}_verify_deps_before_run"), "false");
            }
            draft.set("pnpm_config_pm_on_fail", "ignore");
        }
    }
    // Yarn does not start while a variable in its settings is unset.
    for name in settings::token_variables(cx, &root.folder) {
        draft.set(&name, PLACEHOLDER);
    }
}

#[cfg(test)]
mod tests;
