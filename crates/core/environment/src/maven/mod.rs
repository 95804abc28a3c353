//! Java projects that Maven builds.
//!
//! Maven loads a POM's extensions before it does anything else, and `dependency:go-offline` misses
//! what plugins resolve as they run. So Maven itself never runs with a network. `Fetch.java` uses its
//! libraries to read the POMs and to download.

mod jdk;
pub(crate) mod pom;

use std::collections::BTreeMap;

use airlock_domain::registry::Ecosystem;

use self::pom::Pom;
use crate::toolchain::Toolchain;
use crate::{
    Command, Context, DEPS, Draft, Formatter, Language, Project, STATE, Step, TOOLS, paths, pins,
};

const MAX_PROJECTS: usize = 4;
const MAVEN: &str = "3.9";
/// Each plugin that formats, with its goals to format and to check.
const FORMATTERS: [(&str, &str, &str); 3] = [
    ("spotless-maven-plugin", "spotless:apply", "spotless:check"),
    ("spring-javaformat-maven-plugin", "spring-javaformat:apply", "spring-javaformat:validate"),
    ("fmt-maven-plugin", "fmt:format", "fmt:check"),
];

/// A POM that no other lists as a module, with all that it leads to.
pub(crate) struct Reactor {
    pub(crate) folder: String,
    /// By path.
    pub(crate) poms: BTreeMap<String, Pom>,
}

pub(crate) fn plan(cx: &Context, draft: &mut Draft) {
    let reactors = reactors(cx, &mut draft.problems);
    if reactors.is_empty() {
        return;
    }
    draft.toolchain(Toolchain {
        name: "java".into(),
        package: "openjdk",
        versions: jdk::versions(cx, &reactors),
        with: vec![format!("maven={MAVEN}")],
    });
    // Maven writes to the first repository, and reads the second too.
    let repositories = format!("-Dmaven.repo.local={STATE}/m2 -Dmaven.repo.local.tail={DEPS}/m2");
    draft.set("MAVEN_ARGS", format!("--offline --batch-mode {repositories}"));
    draft.set("MAVEN_USER_HOME", format!("{STATE}/maven"));
    draft.prepare.push(Step::shell("set up Maven", ".", "mkdir -p \"$STATE/m2\"", [""; 0]));

    for reactor in &reactors {
        let folder = &reactor.folder;
        for (path, content) in reactor.files(cx) {
            draft.give(&path, content);
        }
        draft.fetch.push(step(
            cx,
            reactor,
            &crate::step_name("fetch the Maven artifacts", folder),
            "",
        ));
        stand_in_for_wrapper(cx, folder, draft);
        let inputs = [paths::glob(folder, "**")];
        let code = [paths::glob(folder, "**/*.java")];
        let is_used = |plugin: &str| reactor.poms.values().any(|pom| pom.text.contains(plugin));
        let formatter = |(_, apply, check): &(&str, &str, &str)| Formatter {
            command: Command::new(["mvn", "--quiet", apply], folder, &code),
            trial: Command::new(["mvn", "--quiet", check], folder, &code),
        };
        draft.projects.push(Project {
            language: Language::Java,
            manager: "maven",
            folder: folder.clone(),
            lock: None,
            // A module can need another's jar, which `test` does not make.
            verify: (["test", "package"].into_iter().take(reactor.poms.len()))
                .map(|phase| Command::new(["mvn", phase], folder, &inputs))
                .collect(),
            format: FORMATTERS.iter().filter(|it| is_used(it.0)).map(formatter).collect(),
        });
    }
    draft.set("JAVA_HOME", format!("{TOOLS}/java/lib/jvm"));
}

/// Downloads all that the reactor needs, or `only` that `group:artifact:version`.
pub(crate) fn step(cx: &Context, reactor: &Reactor, name: &str, only: &str) -> Step {
    let registries = cx.settings.registries_of(Ecosystem::Maven);
    let registries = registries.map(|registry| match registry.replaces_default {
        true => format!("central={}", registry.url),
        false => format!("{}={}", registry.name, registry.url),
    });
    let arguments = [include_str!("Fetch.java").to_owned(), only.to_owned()];
    Step::shell(
        name,
        &reactor.folder,
        include_str!("fetch.sh"),
        arguments.into_iter().chain(registries),
    )
}

pub(crate) fn reactors(cx: &Context, problems: &mut Vec<String>) -> Vec<Reactor> {
    let mut reactors: Vec<Reactor> = Vec::new();
    for folder in cx.folders(|name| name == "pom.xml") {
        let path = paths::inside(&folder, "pom.xml");
        let is_part =
            |it: &Reactor| it.poms.contains_key(&path) || paths::contains(&it.folder, &folder);
        if cx.settings.folders.is_none() && reactors.iter().any(is_part) {
            continue;
        }
        if reactors.len() == MAX_PROJECTS {
            problems.push(crate::too_many_projects("Maven", MAX_PROJECTS));
            break;
        }
        let (mut poms, mut unread) = (BTreeMap::new(), vec![path]);
        while let Some(path) = unread.pop() {
            match cx.tree.text(&path).filter(|_| !poms.contains_key(&path)).map(Pom::parse) {
                Some(Ok(pom)) => {
                    let related =
                        pom.related.iter().filter_map(|it| paths::join(paths::split(&path).0, it));
                    unread.extend(related.map(|it| {
                        if cx.tree.has(&it) { it } else { paths::inside(&it, "pom.xml") }
                    }));
                    poms.insert(path, pom);
                }
                Some(Err(error)) => problems.push(format!("{path} is not valid XML: {error}.")),
                None => {}
            }
        }
        if !poms.is_empty() {
            reactors.push(Reactor { folder, poms });
        }
    }
    reactors
}

impl Reactor {
    /// Of `.mvn` it has two files, which `Fetch.java` reads as data.
    pub(crate) fn files(&self, cx: &Context) -> BTreeMap<String, Vec<u8>> {
        let settings = [".mvn/maven.config", ".mvn/extensions.xml"];
        let settings = settings.map(|name| paths::inside(&self.folder, name));
        let read = |path: &String| Some((path.clone(), cx.tree.bytes(path)?.to_vec()));
        self.poms.keys().chain(&settings).filter_map(read).collect()
    }
}

/// `./mvnw` downloads Maven, unless it finds one in a folder that is named after the address.
fn stand_in_for_wrapper(cx: &Context, folder: &str, draft: &mut Draft) {
    let text = cx.tree.text(&paths::inside(folder, ".mvn/wrapper/maven-wrapper.properties"));
    let text = text.unwrap_or_default();
    let Some(url) = text.lines().find_map(|line| line.strip_prefix("distributionUrl=")) else {
        return;
    };
    let url = url.trim();
    let Some(version) = paths::split(url).1.strip_prefix("apache-maven-") else { return };
    let version = version.rsplit_once("-bin.").map_or(version, |(version, _)| version);
    if pins::numbers(version).get(..2) != Some(&pins::numbers(MAVEN)) {
        draft
            .problems
            .push(format!("The wrapper asks for Maven {version}, and {MAVEN} stands in."));
    }
    let hash = url.bytes().fold(0_u32, |hash, b| hash.wrapping_mul(31).wrapping_add(b.into()));
    let home = format!("{STATE}/maven/wrapper/dists/apache-maven-{version}");
    let link = "mkdir -p \"$1\" && ln -sfn \"$TOOLS/java/opt/maven\" \"$1/$2\"";
    draft.prepare.push(Step::shell("set up mvnw", ".", link, [home, format!("{hash:x}")]));
}

#[cfg(test)]
mod tests;
