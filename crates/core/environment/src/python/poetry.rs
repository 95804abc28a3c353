//! Writes the tables of Poetry, Pipenv and uv's sources as lines of a requirements file.

use crate::document::Node;

/// The lines for a table of dependencies. Optional ones are left to the extras that name them.
pub(super) fn lines(table: Node) -> Vec<String> {
    let wanted = table.entries().filter(|(name, _)| *name != "python");
    let variants = wanted.flat_map(|(name, it)| it.items().map(move |variant| (name, variant)));
    let required = variants.filter(|(_, it)| it.at("optional").flag() != Some(true));
    required.map(|(name, variant)| line(name, variant)).collect()
}

pub(super) fn line(name: &str, dependency: Node) -> String {
    let text = |key| dependency.at(key).text();
    let extras = match dependency.at("extras").strings().join(",") {
        extras if extras.is_empty() => extras,
        extras => format!("[{extras}]"),
    };
    if let Some(path) = text("path") {
        return format!("./{path}{extras}");
    }
    let version = match (text("git"), text("url").or(text("file"))) {
        (Some(git), _) => {
            let revision = ["rev", "tag", "branch", "ref"].into_iter().find_map(text);
            let revision = revision.map(|it| format!("@{it}")).unwrap_or_default();
            let folder = text("subdirectory").map(|it| format!("#subdirectory={it}"));
            format!(
                " @ git+{}{revision}{}",
                git.trim_start_matches("git+"),
                folder.unwrap_or_default()
            )
        }
        (None, Some(url)) => format!(" @ {url}"),
        // PEP 440 has no "or", so the last alternative, which is the newest, stands for all.
        (None, None) => {
            ranges(dependency.text().or(text("version")).unwrap_or("*")).pop().unwrap_or_default()
        }
    };
    let platform = text("platform").map(|it| format!("sys_platform == '{it}'"));
    let markers = [text("markers").map(str::to_owned), text("python").map(python_marker), platform];
    let markers: Vec<_> = markers.into_iter().flatten().filter(|it| !it.is_empty()).collect();
    match markers.is_empty() {
        true => format!("{name}{extras}{version}"),
        false => format!("{name}{extras}{version} ; ({})", markers.join(") and (")),
    }
}

/// A constraint such as `^1.2 || ~2.0` as PEP 440's ranges, of which one must hold.
pub(super) fn ranges(constraint: &str) -> Vec<String> {
    let alternatives = constraint.split('|').filter(|it| !it.trim().is_empty());
    alternatives.map(|it| bounds(it).join(",")).collect()
}

fn python_marker(constraint: &str) -> String {
    let comparison = |bound: &String| {
        let (operator, version) = split(bound);
        let is_minor =
            version.matches('.').count() < 2 && matches!(operator, "==" | "!=" | "<=" | ">");
        format!(
            "{} {operator} '{version}'",
            if is_minor { "python_version" } else { "python_full_version" }
        )
    };
    let all = |it: &str| bounds(it).iter().map(comparison).collect::<Vec<_>>().join(" and ");
    constraint.split('|').map(all).filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" or ")
}

fn bounds(constraint: &str) -> Vec<String> {
    let mut bounds = Vec::new();
    // An operator may stand apart from its version.
    let mut pending = "";
    for word in constraint.split([',', ' ']).filter(|it| !it.is_empty() && *it != "*") {
        let (operator, version) = split(word);
        if version.is_empty() {
            pending = operator;
            continue;
        }
        let numbers: Vec<u64> = version.split('.').map_while(|it| it.parse().ok()).collect();
        let last = numbers.len().saturating_sub(1);
        let raised = match if operator.is_empty() { std::mem::take(&mut pending) } else { operator }
        {
            "^" => numbers.iter().position(|&it| it != 0).unwrap_or(last),
            "~" => last.min(1),
            operator => {
                bounds.push(format!(
                    "{}{version}",
                    if matches!(operator, "" | "=") { "==" } else { operator }
                ));
                continue;
            }
        };
        bounds.push(format!(">={version}"));
        if let Some(number) = numbers.get(raised) {
            let kept = numbers[..raised].iter().map(|it| format!("{it}.")).collect::<String>();
            bounds.push(format!("<{kept}{}", number.saturating_add(1)));
        }
    }
    bounds
}

fn split(bound: &str) -> (&str, &str) {
    bound.split_at(bound.find(|c| !"^~<>=!".contains(c)).unwrap_or(bound.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn poetrys_constraints_become_ranges() {
        for (constraint, expected) in [
            ("^1.2.3", ">=1.2.3,<2"),
            ("^0.2", ">=0.2,<0.3"),
            ("^0.0.3", ">=0.0.3,<0.0.4"),
            ("~1.2.3", ">=1.2.3,<1.3"),
            ("~=1.2", "~=1.2"),
            (">= 1.2 < 2", ">=1.2,<2"),
            ("1.2.*", "==1.2.*"),
            ("*", ""),
            ("~2.7 || ^3.6", ">=2.7,<2.8 >=3.6,<4"),
        ] {
            assert_eq!(ranges(constraint).join(" "), expected);
        }
    }
}
