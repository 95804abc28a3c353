//! Manifests that are scanned for their usual forms instead of parsed. Several of them are
//! programs, which can declare a dependency in ways that no scan sees.

use std::sync::LazyLock;

use regex::Regex;

use super::{Manifest, Pin, Unreadable, pin::is_version};

macro_rules! pattern {
    ($pattern:literal) => {{
        static PATTERN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new($pattern).expect("the pattern is a constant"));
        &*PATTERN
    }};
}

pub(super) fn read_go(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let pin = |version: &str| match version {
        _ if version.starts_with(['.', '/']) => Pin::Elsewhere,
        _ if is_version(version) => Pin::of_range(version),
        _ => Pin::of_git_ref(Some(version)),
    };
    let mut block = None;
    for line in text.lines() {
        let code = line.split_once("//").map_or(line, |(code, _)| code);
        if let Some(directive) = code.trim_end().strip_suffix('(') {
            block = Some(directive.trim());
        } else if code.trim() == ")" {
            block = None;
        } else {
            let words = code.split_whitespace().map(|word| word.trim_matches('"'));
            match block.into_iter().chain(words).collect::<Vec<_>>()[..] {
                ["require", name, version] => manifest.add("require", name, version, pin(version)),
                ["replace", name, ref rest @ ..] => {
                    let target = rest.last().copied().unwrap_or_default();
                    manifest.add("replace", name, &rest.join(" "), pin(target));
                }
                _ => {}
            }
        }
    }
    Ok(())
}

pub(super) fn read_gemfile(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let gem = pattern!(r#"(?m)^[ \t]*gem[ \t(]+["']([^"'\n]+)["']((?:,\s*|[^#\n])*)"#);
    for (_, [name, arguments]) in gem.captures_iter(text).map(|found| found.extract()) {
        let pin = if pattern!(r"\b(?:git|github)(?::|\s*=>)").is_match(arguments) {
            let fixed = pattern!(r#"\b(?:ref|tag)(?::|\s*=>)\s*["']([^"']+)"#);
            Pin::of_git_ref(first_group(fixed, arguments))
        } else if pattern!(r"\bpath(?::|\s*=>)").is_match(arguments) {
            Pin::Elsewhere
        } else {
            let ranges = pattern!(r#",\s*["']([^"']+)["']"#).captures_iter(arguments);
            ranges.map(|range| Pin::of_range(&range[1])).min().unwrap_or(Pin::Unbounded)
        };
        manifest.add("gems", name, arguments.trim_start_matches(',').trim(), pin);
    }
    Ok(())
}

pub(super) fn read_maven(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let text = without_xml_comments(text);
    let opening = pattern!(r"<(dependency|plugin|parent|extension)>((?:\s*<\w+>[^<]*</\w+>)+)");
    for (_, [section, fields]) in opening.captures_iter(&text).map(|found| found.extract()) {
        let field = |pattern| first_group(pattern, fields).unwrap_or_default().trim();
        let group = field(pattern!(r"<groupId>([^<]*)"));
        let artifact = field(pattern!(r"<artifactId>([^<]*)"));
        let version = field(pattern!(r"<version>([^<]*)"));
        add_interval(manifest, section, &format!("{group}:{artifact}"), version);
    }
    Ok(())
}

pub(super) fn read_gradle(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let declaration =
        pattern!(r#"(?m)^[ \t]*(\w+)[ \t(]+(?:\w+\()?["']([\w.-]+:[\w.-]+):([^"':@\n]+)"#);
    for found in declaration.captures_iter(text) {
        let (_, [section, name, version]) = found.extract();
        add_interval(manifest, section, name, version);
    }
    Ok(())
}

pub(super) fn read_nuget(text: &str, manifest: &mut Manifest) -> Result<(), Unreadable> {
    let text = without_xml_comments(text);
    let element = pattern!(r"<Package(?:Reference|Version)\s[^>]*>(?:\s*<Version>[^<]*)?");
    for element in element.find_iter(&text).map(|found| found.as_str()) {
        let name = first_group(pattern!(r#"(?:Include|Update)\s*=\s*["']([^"']*)"#), element);
        let version = pattern!(r#"[\s<]Version(?:Override)?(?:\s*=\s*["']|>)([^"'<]*)"#);
        if let Some(name) = name {
            let version = first_group(version, element).unwrap_or_default();
            add_interval(manifest, "packages", name, version);
        }
    }
    Ok(())
}

fn add_interval(manifest: &mut Manifest, section: &str, name: &str, version: &str) {
    let shown = if version.is_empty() { "set elsewhere" } else { version };
    manifest.add(section, name, shown, Pin::of_interval(version));
}

fn without_xml_comments(text: &str) -> std::borrow::Cow<'_, str> {
    pattern!(r"(?s)<!--.*?-->").replace_all(text, "")
}

fn first_group<'a>(pattern: &Regex, text: &'a str) -> Option<&'a str> {
    Some(pattern.captures(text)?.get(1)?.as_str())
}
