//! Compilers and interpreters from conda-forge, each in a folder of its own in the tools layer.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Settings, Step, TOOLS};

pub(crate) struct Toolchain {
    /// Its folder, whose `bin` goes on `PATH`.
    pub(crate) name: String,
    pub(crate) package: &'static str,
    /// Constraints such as `=3.12.4`, tried in order. The empty one means the newest. If it is not
    /// the first that is installed, the step says so.
    pub(crate) versions: Vec<String>,
    /// Packages to install beside it, such as `pnpm=9`.
    pub(crate) with: Vec<String>,
}

#[derive(Default)]
pub(crate) struct Toolchains {
    wanted: Vec<Toolchain>,
    /// The libraries and programs that go with the C compiler, if there is to be one.
    compiler: Option<BTreeSet<&'static str>>,
}

impl Toolchains {
    pub(crate) fn add(&mut self, mut toolchain: Toolchain) {
        toolchain.versions.retain(|it| is_plain(it));
        toolchain.with.retain(|it| is_plain(it) && !it.starts_with('-'));
        if self.wanted.iter().all(|it| it.name != toolchain.name) {
            self.wanted.push(toolchain);
        }
    }

    pub(crate) fn add_compiler(&mut self, packages: impl IntoIterator<Item = &'static str>) {
        self.compiler.get_or_insert_default().extend(packages);
    }

    pub(crate) fn steps(&self, settings: &Settings) -> Vec<Step> {
        let compiler = compiler_packages(settings);
        let compiler = compiler.iter().map(String::as_str);
        let compiler: Vec<_> = compiler.chain(self.compiler.iter().flatten().copied()).collect();
        let mut steps = Vec::new();
        for Toolchain { name, package, versions, with } in &self.wanted {
            let has_compiler = self.compiler_folder() == Some(name.as_str());
            let shared = compiler.iter().copied().filter(|_| has_compiler);
            let with: Vec<_> = with.iter().map(String::as_str).chain(shared).collect();
            steps.push(install(settings, name, package, &with, versions));
        }
        if self.compiler_folder() == Some("cc") {
            steps.push(install(settings, "cc", "gcc", &compiler, &[String::new()]));
        }
        if !steps.is_empty() {
            let tidy = include_str!("recipes/tidy.sh");
            steps.push(Step::shell("tidy the toolchains", ".", tidy, [TOOLS]));
        }
        steps
    }

    pub(crate) fn path(&self) -> impl Iterator<Item = String> {
        let names = self.wanted.iter().map(|it| it.name.as_str()).chain(self.compiler_folder());
        names.map(|name| format!("{TOOLS}/{name}/bin"))
    }

    pub(crate) fn variables(&self) -> BTreeMap<String, String> {
        let found =
            |folder| ("PKG_CONFIG_PATH".to_owned(), format!("{TOOLS}/{folder}/lib/pkgconfig"));
        self.compiler_folder().map(found).into_iter().collect()
    }

    /// Rust's package depends on GCC, so the two share a folder.
    fn compiler_folder(&self) -> Option<&str> {
        let rust = self.wanted.iter().find(|it| it.package == "rust");
        self.compiler.as_ref().map(|_| rust.map_or("cc", |it| it.name.as_str()))
    }
}

/// GCC 15 reads C as C23, which many packages are not yet. What is linked against this old a C
/// library runs on any image.
pub(crate) fn compiler_packages(settings: &Settings) -> [String; 5] {
    let platform = if settings.platform == "aarch64" { "aarch64" } else { "64" };
    let sysroot = format!("sysroot_linux-{platform}=2.28");
    ["gxx=14", "binutils", "make", "pkg-config", &sysroot].map(str::to_owned)
}

fn install(
    settings: &Settings,
    name: &str,
    package: &str,
    with: &[&str],
    versions: &[String],
) -> Step {
    let version = versions.first().and_then(|it| it.strip_prefix('=')).unwrap_or_default();
    let title = format!("install {package} {version}");
    let with = with.join(" ");
    let arguments = [settings.channel(), name, package, &with]
        .into_iter()
        .chain(versions.iter().map(String::as_str));
    Step::shell(title.trim_end(), ".", include_str!("recipes/toolchain.sh"), arguments)
}

/// Versions come from the repository, and conda's syntax could also name a channel or a URL.
fn is_plain(spec: &str) -> bool {
    spec.chars().all(|c| c.is_ascii_alphanumeric() || ".<>=!,|*-_".contains(c))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_cannot_name_a_channel() {
        let specs = || {
            ["=3.12", "=3[channel=other]", "other::python", ">=3.9,<4"].map(String::from).to_vec()
        };
        let mut toolchains = Toolchains::default();
        toolchains.add(Toolchain {
            name: "p".into(),
            package: "python",
            versions: specs(),
            with: specs(),
        });
        assert_eq!(
            toolchains.steps(&Settings::default())[0].run[5..],
            ["p", "python", "=3.12 >=3.9,<4", "=3.12", ">=3.9,<4"]
        );
    }
}
