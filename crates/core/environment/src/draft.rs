//! A plan while the languages add to it, and the digests that name its layers.

use std::collections::{BTreeMap, BTreeSet};

use airlock_domain::Digest;

use crate::toolchain::{Toolchain, Toolchains};
use crate::tree::Reader;
use crate::{Fetch, Offline, Plan, Project, Settings, Step};

const MAX_PROBLEMS: usize = 20;

#[derive(Default)]
pub(crate) struct Draft {
    pub(crate) projects: Vec<Project>,
    pub(crate) discovery: Vec<Step>,
    /// The digests of the files that decide what `discovery` finds.
    pub(crate) discovery_inputs: Vec<Digest>,
    pub(crate) fetch: Vec<Step>,
    pub(crate) warm: Vec<Step>,
    pub(crate) prepare: Vec<Step>,
    /// These go in front of the toolchains' own folders.
    pub(crate) path: Vec<String>,
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) problems: Vec<String>,
    toolchains: Toolchains,
    files: BTreeMap<String, Vec<u8>>,
}

impl Draft {
    /// Of several with one name, the first is installed.
    pub(crate) fn toolchain(&mut self, toolchain: Toolchain) {
        self.toolchains.add(toolchain);
    }

    /// Asks for a C and a C++ compiler, `make` and `pkg-config`.
    pub(crate) fn compiler(&mut self) {
        self.toolchains.add_compiler([]);
    }

    /// The same, with these conda-forge packages where the compiler finds them.
    pub(crate) fn compiler_with(&mut self, packages: impl IntoIterator<Item = &'static str>) {
        self.toolchains.add_compiler(packages);
    }

    /// Puts a file into the fetch sandbox's workspace.
    pub(crate) fn give(&mut self, path: &str, content: impl Into<Vec<u8>>) {
        self.files.insert(path.to_owned(), content.into());
    }

    /// Gives the repository's own file, if it has one.
    pub(crate) fn copy(&mut self, tree: &Reader, path: &str) {
        if let Some(content) = tree.bytes(path) {
            self.give(path, content);
        }
    }

    pub(crate) fn set(&mut self, variable: &str, value: impl Into<String>) {
        self.variables.insert(variable.to_owned(), value.into());
    }

    pub(crate) fn finish(mut self, settings: &Settings) -> Plan {
        let install = self.toolchains.steps(settings);
        let tools = digest(&Digest::of(&settings.platform), &install, []);
        let files =
            self.files.iter().flat_map(|(path, content)| [path.as_bytes(), content.as_slice()]);
        let deps = digest(&tools, &self.fetch, files);
        let inputs = self.discovery_inputs.iter().map(|input| input.as_str().as_bytes());
        let discovery = digest(&tools, &self.discovery, inputs);

        self.path.extend(self.toolchains.path());
        self.variables.extend(self.toolchains.variables());
        let variables = self.variables.iter().flat_map(|(name, value)| [name, value]);
        let setting = variables.chain(&self.path).map(String::as_bytes);
        let warm = digest(&digest(&deps, &self.prepare, setting), &self.warm, []);

        let fetch = |digest, files, steps: Vec<Step>| {
            (!steps.is_empty()).then_some(Fetch { digest, files, steps })
        };
        let offline =
            |digest, steps: Vec<Step>| (!steps.is_empty()).then_some(Offline { digest, steps });
        Plan {
            projects: self.projects,
            tools: fetch(tools, BTreeMap::new(), install),
            discovery: offline(discovery, self.discovery),
            deps: fetch(deps, self.files, self.fetch),
            warm: offline(warm, self.warm),
            prepare: self.prepare,
            path: distinct(self.path).collect(),
            variables: self.variables,
            problems: distinct(self.problems).take(MAX_PROBLEMS).collect(),
        }
    }
}

fn digest<'a>(
    below: &Digest,
    steps: &[Step],
    inputs: impl IntoIterator<Item = &'a [u8]>,
) -> Digest {
    let steps =
        Digest::of_fields(steps.iter().map(|step| Digest::of_fields(step.argv()).to_string()));
    Digest::of_fields([below.as_str(), steps.as_str(), Digest::of_fields(inputs).as_str()])
}

fn distinct(items: Vec<String>) -> impl Iterator<Item = String> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter(move |item| seen.insert(item.clone()))
}
