//! `Cargo.toml`.

use super::{Manifest, Pin, Unreadable, add_toml_table, entries_at, parse_toml};

const TABLES: [&str; 5] = [
    "dependencies",
    "dev-dependencies",
    "build-dependencies",
    "dev_dependencies",
    "build_dependencies",
];

pub(super) fn read(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let root = parse_toml(text)?;
    for section in TABLES.into_iter().chain(["workspace.dependencies", "replace"]) {
        add_toml_table(manifest, section, entries_at(&root, section), Pin::of_caret_range);
    }
    for (platform, target) in entries_at(&root, "target") {
        for table in TABLES {
            let section = format!("target.{platform}.{table}");
            add_toml_table(manifest, &section, entries_at(target, table), Pin::of_caret_range);
        }
    }
    for (source, patches) in entries_at(&root, "patch") {
        let patches = patches.as_table().into_iter().flatten();
        add_toml_table(manifest, &format!("patch.{source}"), patches, Pin::of_caret_range);
    }
    Ok(())
}
