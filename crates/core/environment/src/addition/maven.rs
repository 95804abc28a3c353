//! Maven has no command that adds a dependency, so the POM is edited here and the result is tried.

use std::ops::Range;

use airlock_domain::Dependency;
use roxmltree::{Document, Node};

use super::{Edit, exact_text, line_ending, title};
use crate::maven::pom::child;
use crate::{Context, Project, maven, paths};

pub(super) fn edit(cx: &Context, project: &Project, wanted: &Dependency) -> Result<Edit, String> {
    let manifest = paths::inside(wanted.folder(), "pom.xml");
    let reactors = maven::reactors(cx, &mut Vec::new());
    let is_it =
        |it: &&maven::Reactor| it.folder == project.folder && it.poms.contains_key(&manifest);
    let reactor = reactors.iter().find(is_it).ok_or_else(|| format!("{manifest} is no module."))?;
    let edited = with_dependency(exact_text(cx, &manifest)?, wanted)?;
    let step = maven::step(
        cx,
        reactor,
        &title(wanted),
        &format!("{}:{}", wanted.name(), wanted.version()),
    );
    Ok(Edit { files: [(manifest.clone(), edited.into_bytes())].into(), manifest, lock: None, step })
}

fn with_dependency(pom: &str, wanted: &Dependency) -> Result<String, String> {
    let document =
        Document::parse(pom).map_err(|error| format!("The POM is not valid XML: {error}."))?;
    let project = document.root_element();
    let (group, artifact) = wanted.name().split_once(':').unwrap_or_default();
    let list = child(project, "dependencies");
    let has = |node: Node, name, value| {
        child(node, name).and_then(|it| it.text()).map(str::trim) == Some(value)
    };
    let mut declared = list.into_iter().flat_map(|list| list.children());
    if let Some(found) =
        declared.find(|it| has(*it, "groupId", group) && has(*it, "artifactId", artifact))
    {
        let version = child(found, "version").and_then(|it| it.first_child());
        let version = version.filter(|it| it.text().is_some_and(|text| !text.contains("${")));
        let version =
            version.ok_or("The POM has it already, with a version that is set elsewhere.")?;
        return Ok(splice(pom, version.range(), wanted.version()));
    }

    let mut fields =
        vec![("groupId", group), ("artifactId", artifact), ("version", wanted.version())];
    fields.extend(wanted.group().map(|_| ("scope", "test")));
    let fields = fields.iter().map(|(name, value)| (3, format!("<{name}>{value}</{name}>")));
    let mut lines = vec![(2, "<dependency>".to_owned())];
    lines.extend(fields.chain([(2, "</dependency>".to_owned())]));
    let last = list.and_then(|list| list.last_element_child());
    if last.is_none() {
        lines.insert(0, (1, "<dependencies>".to_owned()));
        lines.push((1, "</dependencies>".to_owned()));
    }
    let first = project.first_element_child().ok_or("The POM is empty.")?;
    let before_first = &pom[..first.range().start];
    let indent = &before_first[before_first.trim_end_matches([' ', '\t']).len()..];
    let line =
        |(depth, line): &(usize, String)| [line_ending(pom), &indent.repeat(*depth), line].concat();
    let text: String = lines.iter().map(line).collect();
    let after = |node: Node| node.range().end..node.range().end;
    Ok(match (last, list) {
        (Some(last), _) => splice(pom, after(last), &text),
        (None, Some(empty)) => splice(pom, empty.range(), text.trim_start()),
        (None, None) => {
            let before_build = child(project, "build").and_then(|it| it.prev_sibling_element());
            splice(
                pom,
                after(before_build.or(project.last_element_child()).unwrap_or(first)),
                &text,
            )
        }
    })
}

fn splice(text: &str, range: Range<usize>, with: &str) -> String {
    [&text[..range.start], with, &text[range.end..]].concat()
}
