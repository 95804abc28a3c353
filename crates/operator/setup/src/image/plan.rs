//! What goes into an image: the tools, the downloads, and then, with no network, the warm caches.
//! The image itself holds none of the source.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;

use airlock_config::{Build, text_file};
use airlock_domain::Digest;
use airlock_toolchain::{Language, Project, Record, projects};
use anyhow::{Result, ensure};
use serde_json::json;

macro_rules! shipped {
    ($name:literal) => {
        include_str!(concat!("../../../../../sandbox-image/", $name))
    };
}

const RECIPES: [(&str, &str); 4] = [
    ("bake", shipped!("recipes/bake")),
    ("pyproject.py", shipped!("recipes/pyproject.py")),
    ("prepare", shipped!("recipes/prepare")),
    ("airlock-postgres", shipped!("recipes/airlock-postgres")),
];
pub(super) const NOBODY: u32 = 65534;
/// In the build's context, the archive of all that fetching and warming left in `/opt/airlock`.
pub(super) const BAKED: &str = "baked.tar";
/// Takes the step and the named packages, and then three arguments for each project.
const FOR_EACH_PROJECT: &str = r#"step=$1 scripts=$2; shift 2
while [ $# -gt 0 ]; do /opt/airlock-recipes/bake "$1" "$step" "$2" "$3" "$scripts"; shift 3; done"#;

pub(super) struct Plan {
    build: Build,
    pub(super) projects: Vec<Project>,
}

impl Plan {
    pub(super) fn new<'a>(build: Build, paths: impl IntoIterator<Item = &'a str>) -> Self {
        Self { projects: projects(paths, build.folders.as_deref()), build }
    }

    pub(super) fn summary(&self) -> Vec<String> {
        let about = |project: &Project| {
            let (language, folder) = (project.language.name(), &project.folder);
            match project.lock {
                Some(lock) => {
                    format!("Installing the {language} dependencies in {}.", project.path(lock))
                }
                None => format!(
                    "The {language} project in {folder} has no lock file. Installing the newest versions that {} \
                     allows. The image counts as stale only when that changes, so commit a lock file to \
                     test with the versions that you use.",
                    project.manifests.join(", ")
                ),
            }
        };
        let nothing =
            "No Python, Node, Rust or Go project was found, so no dependency is installed.";
        self.projects
            .iter()
            .map(about)
            .chain(self.projects.is_empty().then(|| nothing.into()))
            .collect()
    }

    /// Changes whenever the same lock files would give another image.
    pub(super) fn digest(&self) -> Digest {
        let stages =
            [self.tools(), self.builder(""), json!(self.step("")).to_string(), self.finish("")];
        Digest::of_fields(stages.iter().map(String::as_str).chain(RECIPES.map(|(_, text)| text)))
    }

    /// Puts all but the source into the build's context.
    pub(super) fn write(
        &self,
        context: &Path,
        record: &Record,
        ca_file: Option<&Path>,
    ) -> Result<()> {
        let folder = context.join("recipes");
        fs::create_dir_all(&folder)?;
        let authorities = ca_file.map(|file| text_file::read(file, 4 << 20)).transpose()?;
        ensure!(
            authorities
                .iter()
                .all(|pem| pem.contains("BEGIN CERTIFICATE") && !pem.contains("PRIVATE KEY")),
            "--ca-file must hold certificates as PEM, and no key"
        );
        let record = json!(record).to_string();
        let more = [("image.json", record.as_str())]
            .into_iter()
            .chain(authorities.iter().map(|pem| ("ca.pem", &**pem)));
        for (name, text) in RECIPES.into_iter().chain(more) {
            fs::write(folder.join(name), text)?;
            fs::set_permissions(folder.join(name), Permissions::from_mode(0o755))?;
        }
        Ok(())
    }

    pub(super) fn tools(&self) -> String {
        let mut text = match &self.build.from {
            Some(image) => format!("FROM {image}\nUSER root\n"),
            None => {
                let variants = self.languages().into_iter().flat_map(|it| variant(it).lines());
                let steps = variants.filter(|line| !line.starts_with("FROM "));
                shipped!("Dockerfile").lines().chain(steps).flat_map(|line| [line, "\n"]).collect()
            }
        };
        if !self.build.packages.is_empty() {
            text += &format!(
                "RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install --yes \
                 --no-install-recommends {} && rm -rf /var/lib/apt/lists/*\n",
                self.build.packages.join(" ")
            );
        }
        text + "RUN [\"git\", \"--version\"]\n"
    }

    /// The Dockerfile of the image that the steps run in. The source is copied in later.
    pub(super) fn builder(&self, tools: &str) -> String {
        let owner = format!("{NOBODY}:{NOBODY}");
        format!(
            "FROM {tools}\nCOPY --chown={owner} recipes /opt/airlock-recipes\n\
             RUN mkdir -p /opt/airlock /workspace && chown {owner} /opt/airlock /workspace\n\
             USER {owner}\n{}",
            self.environment()
        )
    }

    pub(super) fn finish(&self, tools: &str) -> String {
        format!(
            "FROM {tools}\nADD {BAKED} /opt/\n\
             COPY recipes/prepare recipes/image.json /etc/airlock/\n\
             COPY recipes/airlock-postgres /usr/local/bin/\n{}",
            self.environment()
        )
    }

    /// The arguments of a shell that takes this step. It reads no folder's name as code.
    pub(super) fn step(&self, step: &str) -> Vec<String> {
        let scripts = self.build.scripts.join(" ");
        let projects =
            self.projects.iter().flat_map(|Project { language, folder, lock, .. }| {
                [language.name(), folder, lock.unwrap_or_default()]
            });
        let fixed = ["-ec", FOR_EACH_PROJECT, "sh", step, &scripts];
        fixed.into_iter().chain(projects).map(String::from).collect()
    }

    fn environment(&self) -> String {
        let variables = |language| match language {
            Language::Python => "PATH=/opt/airlock/venv/bin:$PATH VIRTUAL_ENV=/opt/airlock/venv",
            Language::Node => "npm_config_update_notifier=false",
            Language::Rust => {
                "CARGO_HOME=/opt/airlock/cargo CARGO_NET_OFFLINE=true CARGO_TARGET_DIR=/tmp/target CARGO_INCREMENTAL=0"
            }
            Language::Go => {
                "GOMODCACHE=/opt/airlock/go GOCACHE=/tmp/go-cache GOPROXY=off GOTOOLCHAIN=local"
            }
        };
        self.languages()
            .into_iter()
            .map(|language| format!("ENV {}\n", variables(language)))
            .collect()
    }

    fn languages(&self) -> BTreeSet<Language> {
        self.projects.iter().map(|project| project.language).collect()
    }
}

fn variant(language: Language) -> &'static str {
    match language {
        Language::Python => shipped!("python.Dockerfile"),
        Language::Node => shipped!("node.Dockerfile"),
        Language::Rust => shipped!("rust.Dockerfile"),
        Language::Go => shipped!("go.Dockerfile"),
    }
}
