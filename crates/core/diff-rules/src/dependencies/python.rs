//! `pyproject.toml`, `Pipfile` and pip's requirements files.

use super::{
    Manifest, Pin, Unreadable, add_toml_table, entries_at, parse_toml, pin::split_where, value_at,
};

pub(super) fn read_pyproject(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let root = parse_toml(text)?;
    let mut add_list = |section: &str, list: Option<&toml::Value>| {
        let items = list.and_then(toml::Value::as_array).into_iter().flatten();
        for requirement in items.filter_map(toml::Value::as_str) {
            add_requirement(manifest, section, requirement);
        }
    };
    for section in ["project.dependencies", "build-system.requires", "tool.uv.dev-dependencies"] {
        add_list(section, value_at(&root, section));
    }
    for groups in
        ["project.optional-dependencies", "dependency-groups", "tool.pdm.dev-dependencies"]
    {
        for (group, list) in entries_at(&root, groups) {
            add_list(&format!("{groups}.{group}"), Some(list));
        }
    }

    for section in ["tool.poetry.dependencies", "tool.poetry.dev-dependencies"] {
        let packages = entries_at(&root, section).filter(|(name, _)| *name != "python");
        add_toml_table(manifest, section, packages, Pin::of_range);
    }
    for (name, group) in entries_at(&root, "tool.poetry.group") {
        let section = format!("tool.poetry.group.{name}");
        add_toml_table(manifest, &section, entries_at(group, "dependencies"), Pin::of_range);
    }
    let sources = "tool.uv.sources";
    add_toml_table(manifest, sources, entries_at(&root, sources), |_| Pin::Elsewhere);
    Ok(())
}

pub(super) fn read_pipfile(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let root = parse_toml(text)?;
    for section in ["packages", "dev-packages"] {
        add_toml_table(manifest, section, entries_at(&root, section), Pin::of_range);
    }
    Ok(())
}

pub(super) fn read_requirements(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    // A comment ends at its line, even if that ends in a backslash.
    let code: Vec<&str> = text.lines().map(without_comment).collect();
    for line in code.join("\n").replace("\\\n", "").lines().map(str::trim) {
        let editable = line.strip_prefix("--editable").or(line.strip_prefix("-e"));
        let line = editable.map_or(line, |target| target.trim_start_matches([' ', '\t', '=']));
        if line.starts_with('-') {
            // Another index or another file changes what is installed, so the reviewer sees it.
            let (option, value) = split_where(line, |c| c == '=' || c.is_whitespace());
            manifest.add("options", option, value.trim_start_matches(['=', ' ']), Pin::Elsewhere);
        } else if !line.is_empty() {
            let requirement = line.split_once(" --").map_or(line, |(requirement, _)| requirement);
            add_requirement(manifest, "requirements", requirement);
        }
    }
    Ok(())
}

fn without_comment(line: &str) -> &str {
    let starts_word = |&at: &usize| line[..at].chars().next_back().is_none_or(char::is_whitespace);
    line.match_indices('#').map(|(at, _)| at).find(starts_word).map_or(line, |at| &line[..at])
}

/// Adds a PEP 508 requirement, `name[extras] range ; marker`, or a bare URL or path.
fn add_requirement(manifest: &mut Manifest, section: &str, text: &str) {
    let text = text.trim();
    let (name, written) = split_where(text, |c| !c.is_ascii_alphanumeric() && !"-_.".contains(c));
    if text.starts_with(['.', '/']) || written.starts_with('/') {
        return manifest.add(section, text, "local path", Pin::Elsewhere);
    }
    if written.starts_with([':', '+']) {
        let address = text.rsplit_once('@').filter(|(_, name)| !name.contains('/'));
        let address = address.map_or(text, |(address, _)| address);
        return manifest.add(section, address, text, Pin::of_url(text));
    }
    let (range, _marker) = split_where(written.trim_start(), |c| c == ';');
    let after_extras = range.strip_prefix('[').and_then(|extras| extras.split_once(']'));
    let range = after_extras.map_or(range, |(_, range)| range).trim();
    let pin = match range.strip_prefix('@') {
        Some(url) => Pin::of_url(url.trim()),
        None => Pin::of_range(range.trim_matches(['(', ')'])),
    };
    let canonical = name.to_ascii_lowercase().replace(['_', '.'], "-");
    manifest.add(section, &canonical, written.trim(), pin);
}
