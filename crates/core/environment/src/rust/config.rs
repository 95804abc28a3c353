//! Cargo's configuration. The repository's own can start programs, so a fetch sandbox never gets it:
//! only the addresses of its registries are taken over.

use airlock_domain::registry::{Ecosystem, PLACEHOLDER};
use toml::{Table, Value};

use super::Workspace;
use crate::document::Document;
use crate::{Context, Draft, paths};

const NAMES: [&str; 2] = [".cargo/config", ".cargo/config.toml"];

pub(super) fn plan(cx: &Context, workspaces: &[Workspace], draft: &mut Draft) {
    let mut config = Table::new();
    let is_https = |url: &&str| url.trim_start_matches("sparse+").starts_with("https://");
    for path in workspaces.iter().filter_map(|it| paths::nearest(&cx.tree, &it.folder, &NAMES)) {
        let own = Document::read(&cx.tree, &path, &mut draft.problems);
        for (table, key) in [("registries", "index"), ("source", "registry")] {
            for (name, entry) in own.at(table).entries() {
                let Some(url) = entry.at(key).text().filter(is_https) else { continue };
                set(&mut config, &[table, name, key], url);
                if own.at("source.crates-io.replace-with").text() == Some(name) {
                    set(&mut config, &["source", "crates-io", "replace-with"], name);
                }
            }
        }
        let text = cx.tree.text(&path).unwrap_or_default();
        let linkers =
            ["mold", "lld"].into_iter().filter(|it| text.contains(&format!("-fuse-ld={it}")));
        draft.compiler_with(linkers);
        if text.contains("linker") {
            let platform = cx.settings.platform.to_uppercase();
            draft.set(&format!("CARGO_TARGET_{platform}_UNKNOWN_LINUX_GNU_LINKER"), "cc");
        }
        if own.at("build.rustc-wrapper").text().is_some_and(|it| it.ends_with("sccache")) {
            draft.set("RUSTC_WRAPPER", "");
        }
    }
    for registry in cx.settings.registries_of(Ecosystem::Rust) {
        let index = format!("sparse+{}", registry.url);
        // Cargo sends no token to an index that has two names, so the repository's name is kept.
        let name = name_of(&config, &index).unwrap_or_else(|| registry.name.clone());
        let name = name.as_str();
        set(&mut config, &["registries", name, "index"], index);
        if registry.has_credential {
            set(&mut config, &["registries", name, "token"], PLACEHOLDER);
            set(&mut config, &["registries", name, "credential-provider"], "cargo:token");
        }
        if registry.replaces_default {
            set(&mut config, &["source", "crates-io", "replace-with"], name);
        }
    }
    draft.give(".airlock/cargo.toml", config.to_string());
}

/// Whether the repository holds its dependencies itself, so that nothing is to be fetched.
pub(super) fn is_vendored(cx: &Context, folder: &str) -> bool {
    paths::nearest(&cx.tree, folder, &NAMES).is_some_and(|path| {
        let own = Document::read(&cx.tree, &path, &mut Vec::new());
        let replacement = own.at("source.crates-io.replace-with").text();
        let mut sources = own.at("source").entries();
        sources.any(|(name, source)| Some(name) == replacement && source.at("directory").exists())
    })
}

fn name_of(config: &Table, index: &str) -> Option<String> {
    config.get("registries")?.as_table()?.iter().find_map(|(name, registry)| {
        let url = registry.get("index")?.as_str()?;
        (url.trim_end_matches('/') == index.trim_end_matches('/')).then(|| name.clone())
    })
}

fn set(table: &mut Table, keys: &[&str], value: impl Into<Value>) {
    match keys {
        [] => {}
        [key] => drop(table.insert((*key).to_owned(), value.into())),
        [key, rest @ ..] => {
            if let Value::Table(inner) = table.entry(*key).or_insert_with(|| Table::new().into()) {
                set(inner, rest, value);
            }
        }
    }
}
