//! Which Node and which package manager a project asks for.

use node_semver::{Range, Version};

use super::{Manager, Root, settings};
use crate::toolchain::Toolchain;
use crate::{Context, paths, pins};

/// The long-term releases, in the order in which they are chosen.
const RELEASES: [(u64, &str); 8] = [
    (24, "krypton"),
    (22, "jod"),
    (20, "iron"),
    (18, "hydrogen"),
    (16, "gallium"),
    (14, "fermium"),
    (12, "erbium"),
    (10, "dubnium"),
];

pub(super) fn toolchains(cx: &Context, root: &Root, problems: &mut Vec<String>) -> Vec<Toolchain> {
    let node = node(cx, root, problems);
    let mut versions = pins::widening(&node);
    // The long-term release at or above an odd one, and then any.
    versions.extend(node.first().map(|major| format!(">={major},<{}", major.saturating_add(2))));
    versions.push(String::new());
    let toolchain = |name: &str, package, versions| Toolchain {
        name: name.to_owned(),
        package,
        versions,
        with: Vec::new(),
    };
    let mut toolchains = vec![toolchain("node", "nodejs", versions)];
    // In a folder of its own, since conda-forge builds pnpm for only a few versions of Node.
    if root.manager != Manager::Npm {
        let (program, version) = (root.manager.program(), manager(cx, root));
        let mut versions = pins::widening(&version);
        versions.extend(match root.manager {
            Manager::Yarn => vec!["=1".to_owned()],
            Manager::YarnBerry => vec!["=3".to_owned(), ">=2".to_owned()],
            _ => vec!["=10".to_owned(), String::new()],
        });
        versions.dedup();
        toolchains.push(toolchain(program, program, versions));
    }
    toolchains
}

fn node(cx: &Context, root: &Root, problems: &mut Vec<String>) -> Vec<u64> {
    let manifest = &root.manifest;
    let pin = pins::pinned(cx, &root.folder, &[".nvmrc", ".node-version"], &["nodejs", "node"]);
    let pin = pin.or_else(|| manifest["volta"]["node"].as_str().map(str::to_owned));
    if let Some(pin) = pin.map(|pin| pin.to_ascii_lowercase()) {
        let named = RELEASES.iter().find(|(_, name)| pin.strip_prefix("lts/") == Some(name));
        let numbers = named.map_or_else(|| pins::numbers(&pin), |(major, _)| vec![*major]);
        if !numbers.is_empty() {
            return numbers;
        }
        if !["lts/*", "lts", "node", "latest", "stable", "current"].contains(&pin.as_str()) {
            problems
                .push(format!("The Node version {pin:?} is not understood, and is passed over."));
        }
    }
    let range = manifest["devEngines"]["runtime"]["version"].as_str();
    let majors = RELEASES.map(|(major, _)| major);
    let in_range =
        range.or(manifest["engines"]["node"].as_str()).and_then(|it| within(it, &majors));
    in_range.unwrap_or_else(|| vec![majors[0]])
}

fn manager(cx: &Context, root: &Root) -> Vec<u64> {
    let lock = root.lock.as_ref().and_then(|lock| cx.tree.text(lock)).unwrap_or_default();
    let number_after = |key: &str| {
        let rest = lock.split_once(key)?.1.trim_start_matches([' ', '\'', '"']);
        pins::numbers(rest).first().copied()
    };
    let majors: &[u64] = match root.manager {
        Manager::Pnpm => match number_after("lockfileVersion:") {
            Some(..=5) => &[7],
            Some(6) => &[8],
            _ => &[10, 9, 11],
        },
        Manager::YarnBerry if number_after("version:").is_some_and(|it| it < 7) => &[3],
        Manager::YarnBerry => &[4],
        Manager::Yarn | Manager::Npm => &[1],
    };
    // Such as `.yarn/releases/yarn-4.4.1.cjs`.
    let released = || {
        let settings = settings::yaml(cx, &paths::inside(&root.folder, ".yarnrc.yml"));
        Some(pins::numbers(settings["yarnPath"].as_str()?.rsplit_once("yarn-")?.1))
    };
    let in_range = || within(root.manifest["engines"][root.manager.program()].as_str()?, majors);
    let is_given = |numbers: &Vec<u64>| !numbers.is_empty();
    (Some(root.manager_version()).filter(is_given))
        .or_else(|| released().filter(is_given))
        .or_else(in_range)
        .unwrap_or_else(|| vec![majors[0]])
}

/// The first of `majors` whose newest release the range allows, or else as much of the range's
/// lowest version as it insists on.
fn within(range: &str, majors: &[u64]) -> Option<Vec<u64>> {
    const NEWEST: u64 = 9_999;
    let range = Range::parse(range).ok()?;
    let allows = |major, minor| range.satisfies(&Version::from((major, minor, NEWEST)));
    if let Some(major) = majors.iter().find(|major| allows(**major, NEWEST)) {
        return Some(vec![*major]);
    }
    let Version { major, minor, patch, .. } = range.min_version()?;
    Some(match (allows(major, NEWEST), allows(major, minor)) {
        (true, _) => vec![major],
        (false, true) => vec![major, minor],
        (false, false) => vec![major, minor, patch],
    })
}
