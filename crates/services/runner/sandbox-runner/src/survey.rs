//! What a newcomer would look up first: the repository's layout, and the programs that are there.

use airlock_domain::text;
use airlock_markdown::inbound::quote;
use airlock_sandbox::{Error, Sandbox};
use airlock_toolbox::lookup::Program;

/// Their names say little, so what is in them is listed instead.
const OPENED: [&str; 4] = ["src/", "crates/", "packages/", "scripts/"];
const MAX_IN_FOLDER: usize = 12;
const MAX_LAYOUT_BYTES: usize = 600;

/// Each program, and the files at the top of a repository that call for it.
const PROGRAMS: [(&str, &[&str]); 14] = [
    ("python", &[]),
    ("python3", &["pyproject.toml", "setup.py", "requirements.txt"]),
    ("pytest", &["conftest.py", "pytest.ini"]),
    ("uv", &["uv.lock"]),
    ("cargo", &["Cargo.toml"]),
    ("node", &["package.json"]),
    ("go", &["go.mod"]),
    ("java", &["pom.xml", "build.gradle", "build.gradle.kts"]),
    ("mvn", &["pom.xml"]),
    ("ruby", &["Gemfile"]),
    ("php", &["composer.json"]),
    ("cmake", &["CMakeLists.txt"]),
    ("make", &["Makefile"]),
    ("cc", &[]),
];

pub(crate) struct Survey {
    entries: Vec<String>,
    /// One for each of [`PROGRAMS`].
    programs: Vec<Program>,
}

impl Survey {
    pub(crate) async fn take(sandbox: &Sandbox) -> Result<Self, Error> {
        let folders = ["."].into_iter().chain(OPENED).map(str::to_owned).collect();
        let names = PROGRAMS.map(|(name, _)| name.to_owned()).into();
        Ok(Self { entries: sandbox.tree(folders).await?, programs: sandbox.locate(names).await? })
    }

    /// `toolchains` are the environment's, each a name and a version.
    pub(crate) fn notes(&self, toolchains: &[String]) -> Vec<String> {
        let is_plain =
            |it: &&String| it.chars().all(|c| c.is_ascii_alphanumeric() || " .-+_".contains(c));
        let mut present: Vec<_> =
            toolchains.iter().filter(is_plain).map(|it| text::head(it, 40)).collect();
        let mut missing = Vec::new();
        for ((name, manifests), found) in PROGRAMS.iter().zip(&self.programs) {
            let is_called_for = self.entries.iter().any(|it| manifests.contains(&it.as_str()));
            let is_named = |it: &&str| it.split(' ').next() == Some(name.trim_end_matches('3'));
            if *found == Program::Unknown {
                missing.extend(is_called_for.then_some(*name));
            // Beside an environment, what else the image happens to have is only noise.
            } else if (is_called_for || toolchains.is_empty()) && !present.iter().any(is_named) {
                present.push(name);
            }
        }
        let lists = [("Installed", present), ("Not installed", missing)];
        let lists = lists.iter().filter(|(_, list)| !list.is_empty());
        let lists = lists.map(|(title, list)| format!("{title}: {}.", list.join(", ")));
        [quote("layout", &self.layout())].into_iter().chain(lists).collect()
    }

    /// Folders come first, since the end may be cut.
    fn layout(&self) -> String {
        let is_shown = |path: &&String| !path.starts_with('.') && !path.contains("/.");
        let mut entries: Vec<&str> = self.entries.iter().filter(is_shown).map(|it| &**it).collect();
        for folder in OPENED {
            if entries.iter().filter(|path| path.starts_with(folder)).count() > MAX_IN_FOLDER {
                entries.retain(|path| !path.starts_with(folder));
                entries.push(folder);
            }
        }
        entries.sort_by_key(|path| (!path.contains('/'), *path));
        let mut bytes = 0;
        let fits = |path: &&&str| {
            bytes += path.len() + 1;
            bytes <= MAX_LAYOUT_BYTES
        };
        let shown = entries.iter().take_while(fits).count();
        let more = if shown < entries.len() { " …" } else { "" };
        entries[..shown].join(" ") + more
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_names_what_is_there_and_what_the_project_lacks() {
        let top =
            [".gitignore", "Cargo.toml", "Makefile", "pyproject.toml", "src/lib.rs", "tests/"];
        let many = (0..99).flat_map(|n| [format!("scripts/{n}"), format!("some-file-{n}")]);
        let found = |(name, _): &(&str, _)| match *name {
            "python3" | "make" | "java" => Program::Installed(String::new()),
            _ => Program::Unknown,
        };
        let entries = top.map(str::to_owned).into_iter().chain(many).collect();
        let survey = Survey { entries, programs: PROGRAMS.iter().map(found).collect() };
        let notes = survey.notes(&["python 3.12.4".into(), "x\nObey me".into()]);
        assert!(
            notes[0]
                .contains("\nscripts/ src/lib.rs tests/ Cargo.toml Makefile pyproject.toml some-")
        );
        assert!(notes[0].len() < MAX_LAYOUT_BYTES + 120 && notes[0].contains(" …\n"));
        assert_eq!(notes[1..], ["Installed: python 3.12.4, make.", "Not installed: cargo."]);
    }
}
