//! What a plan needs to know of one POM, without its parents.

use roxmltree::{Document, Node};

/// The elements that name the version of Java which the code is written for.
const LEVELS: [&str; 11] = [
    "maven.compiler.release",
    "maven.compiler.source",
    "maven.compiler.target",
    "maven.compiler.testRelease",
    "java.version",
    "release",
    "testRelease",
    "source",
    "target",
    "testSource",
    "jdk.version",
];

pub(crate) struct Pom {
    pub(crate) text: String,
    /// Its modules and its parent, as relative paths of folders or files.
    pub(super) related: Vec<String>,
    pub(super) properties: Vec<(String, String)>,
    /// Such as `1.8`, `17` or `${java.version}`.
    pub(super) levels: Vec<String>,
    /// The enforcer's `requireJavaVersion`, such as `[17,22)`.
    pub(super) enforced: Vec<String>,
}

impl Pom {
    pub(super) fn parse(text: String) -> Result<Self, roxmltree::Error> {
        let document = Document::parse(text.trim_start())?;
        let project = document.root_element();
        let value = |node: Node| node.text().unwrap_or_default().trim().to_owned();
        let modules = project.descendants().filter(|it| is(*it, "module") && is_in(*it, "modules"));
        let parent = child(project, "parent")
            .map(|parent| child(parent, "relativePath").map_or("../pom.xml".to_owned(), value));
        // A profile commonly adds what only a newer JDK can build.
        let always = project.descendants().filter(|it| !it.ancestors().any(|it| is(it, "profile")));
        let levels = always.clone().filter(|it| LEVELS.contains(&it.tag_name().name()));
        let enforced = always.filter(|it| is(*it, "version") && is_in(*it, "requireJavaVersion"));
        let properties = child(project, "properties").into_iter().flat_map(|it| it.children());
        Ok(Self {
            related: modules.map(value).chain(parent).filter(|it| !it.is_empty()).collect(),
            properties: properties.map(|it| (it.tag_name().name().to_owned(), value(it))).collect(),
            levels: levels.map(value).collect(),
            enforced: enforced.map(value).collect(),
            text: text.clone(),
        })
    }
}

pub(crate) fn child<'a, 'input>(parent: Node<'a, 'input>, name: &str) -> Option<Node<'a, 'input>> {
    parent.children().find(|it| is(*it, name))
}

fn is(node: Node, name: &str) -> bool {
    node.tag_name().name() == name
}

fn is_in(node: Node, name: &str) -> bool {
    node.parent().is_some_and(|parent| is(parent, name))
}
