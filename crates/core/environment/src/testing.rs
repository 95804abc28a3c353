//! Makes plans for tests, the way that publisher and the runner do.

use crate::{Discovered, Plan, Settings, Tree};

pub(crate) fn plan(files: &[(&str, &str)]) -> Plan {
    plan_with(files, &Settings::default(), &Discovered::default())
}

/// Only what is wanted is read. The plan must be the same for files that Windows has saved.
pub(crate) fn plan_with(files: &[(&str, &str)], settings: &Settings, found: &Discovered) -> Plan {
    let plan = crate::plan(&tree(files, settings, |text| text.into()), settings, found);
    let on_windows = |text: &str| format!("\u{feff}{}", text.replace('\n', " \r\n")).into_bytes();
    let other = crate::plan(&tree(files, settings, on_windows), settings, found);
    assert_eq!(
        (&other.projects, &other.tools, &other.problems),
        (&plan.projects, &plan.tools, &plan.problems)
    );
    plan
}

pub(crate) fn tree(files: &[(&str, &str)], settings: &Settings, save: fn(&str) -> Vec<u8>) -> Tree {
    let mut tree = Tree::new(files.iter().map(|(path, _)| (*path).to_owned()));
    loop {
        let wanted = crate::wanted(&tree, settings);
        if wanted.is_empty() {
            return tree;
        }
        for (path, text) in files.iter().filter(|(path, _)| wanted.iter().any(|it| it == path)) {
            tree.insert(path, save(text));
        }
    }
}

/// The versions that the first toolchain is tried in.
pub(crate) fn versions(plan: &Plan) -> &[String] {
    &plan.tools.as_ref().unwrap().steps[0].run[8..]
}

/// The paths of all that the fetch sandbox is given, but for Airlock's own.
pub(crate) fn given(plan: &Plan) -> Vec<&str> {
    let paths = plan.deps.as_ref().unwrap().files.keys().map(String::as_str);
    paths.filter(|path| !path.starts_with(".airlock/")).collect()
}

pub(crate) fn verify(plan: &Plan) -> Vec<String> {
    plan.projects.iter().flat_map(|it| &it.verify).map(|it| it.argv().join(" ")).collect()
}
