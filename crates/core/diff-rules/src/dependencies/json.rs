//! `package.json` and `composer.json`.

use serde_json::Value;

use super::{Manifest, Pin, Unreadable};

const NPM_SECTIONS: [&str; 6] = [
    "dependencies",
    "devDependencies",
    "optionalDependencies",
    "overrides",
    "resolutions",
    "pnpm/overrides",
];

pub(super) fn read_npm(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let root: Value = serde_json::from_str(text).map_err(|_| Unreadable)?;
    for section in NPM_SECTIONS {
        for (name, spec) in requirements(&root, section) {
            manifest.add(section, name, spec, npm_pin(spec));
        }
    }
    // A peer's range says what a package works with; its user chooses the version.
    for (name, spec) in requirements(&root, "peerDependencies") {
        let pin = if npm_pin(spec) == Pin::Moving { Pin::Moving } else { Pin::Elsewhere };
        manifest.add("peerDependencies", name, spec, pin);
    }
    Ok(())
}

fn npm_pin(spec: &str) -> Pin {
    let local = ["workspace:", "catalog:", "file:", "link:", "portal:", "./", "../", "$"];
    if local.iter().any(|prefix| spec.starts_with(prefix)) {
        Pin::Elsewhere
    } else if let Some(alias) = spec.strip_prefix("npm:").or(spec.strip_prefix("jsr:")) {
        let range = alias.trim_start_matches('@').split_once('@').map(|(_, range)| range);
        Pin::of_range(range.unwrap_or_default())
    } else if spec.contains(['/', ':']) {
        Pin::of_url(spec)
    } else {
        Pin::of_range(spec)
    }
}

pub(super) fn read_composer(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let root: Value = serde_json::from_str(text).map_err(|_| Unreadable)?;
    for section in ["require", "require-dev"] {
        for (name, spec) in requirements(&root, section) {
            let pin = if !name.contains('/') {
                // PHP itself or an extension, which Composer does not download.
                Pin::Elsewhere
            } else if spec.contains("dev-") || spec.ends_with("-dev") {
                Pin::of_git_ref(spec.split_once('#').map(|(_, commit)| commit))
            } else {
                Pin::of_range(spec)
            };
            manifest.add(section, name, spec, pin);
        }
    }
    Ok(())
}

/// The pairs of name and requirement in a section, with those of nested overrides.
fn requirements<'a>(root: &'a Value, section: &str) -> Vec<(&'a str, &'a str)> {
    let mut found = Vec::new();
    let mut objects = Vec::from_iter(root.pointer(&format!("/{section}")));
    while let Some(object) = objects.pop() {
        for (name, value) in object.as_object().into_iter().flatten() {
            match value.as_str() {
                Some(spec) => found.push((name.as_str(), spec)),
                None => objects.push(value),
            }
        }
    }
    found
}
