//! Proposes a sandbox profile for each repository, from the names of its files.

use std::collections::BTreeMap;

use airlock_command::exit::Failure;
use airlock_command::output::Output;
use airlock_command::{prompt, repos};
use airlock_config::{Backend, Profile};
use airlock_domain::RepoId;
use airlock_proto::v1::DependencyFiles;
use airlock_toolchain::{Language, Project, projects};

use super::Arguments;
use super::draft::Draft;

/// Gives the proposals that were not taken, as TOML, by repository.
pub(super) fn propose(
    arguments: &Arguments,
    surveyed: &[DependencyFiles],
    draft: &mut Draft,
    output: &Output,
) -> Result<BTreeMap<String, String>, Failure> {
    let mut left = BTreeMap::new();
    for files in surveyed {
        let (config, id) = (draft.config()?, airlock_proto::parse::<RepoId>(&files.repository_id)?);
        let found = projects(files.digests.keys().map(String::as_str), None);
        let repo = repos::name(&config, id);
        let name = repo.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let is_set_up = config.profile_of(id) != Some(&Profile::default());
        if found.is_empty() || is_set_up || config.profiles.contains_key(&name) {
            continue;
        }
        let has_images = config.sandbox.backend != Backend::Bubblewrap;
        let text = profile(&name, &found, has_images);
        output.live(|page| {
            page.heading(format!("A profile in which the tests of {repo} could run"));
            page.indented(|page| text.lines().for_each(|line| page.text(line)));
        })?;
        if arguments.accept_profiles
            || (arguments.interactive && prompt::confirm(output, "Use this profile?")?)
        {
            draft.adopt_profile(id, &name, &text)?;
            draft.save()?;
            output.note(match has_images {
                true => "Written. Run `airlock image build` before you start Airlock.",
                false => "Written. bubblewrap runs this machine's programs, so install them here.",
            });
        } else {
            output.note("To use it, run `airlock init --accept-profiles`.");
            left.insert(repo, text);
        }
    }
    Ok(left)
}

fn profile(name: &str, projects: &[Project], has_images: bool) -> String {
    let list = |words: &[String]| toml_edit::Array::from_iter(words).to_string();
    let mut text = format!("[profiles.{name}]\n");
    if has_images {
        text += &format!(
            "image = \"airlock-sandbox:{name}\"\nbuild = {{ packages = [], scripts = [] }}\n"
        );
    }
    for project in projects {
        let Commands { verify, format, extensions } = Commands::of(project.language);
        let inside = |argv: &[&str]| {
            let enter =
                ["env", "-C", &project.folder].into_iter().filter(|_| project.folder != ".");
            list(&enter.chain(argv.iter().copied()).map(str::to_owned).collect::<Vec<_>>())
        };
        let sources: Vec<_> =
            extensions.iter().map(|it| project.path(&format!("**/*.{it}"))).collect();
        let dependencies = project.manifests.iter().map(String::as_str).chain(project.lock);
        let paths: Vec<_> =
            sources.iter().cloned().chain(dependencies.map(|it| project.path(it))).collect();
        if !format.is_empty() {
            let run = list(&format.iter().map(|&word| word.to_owned()).collect::<Vec<_>>());
            let run = if format.contains(&"{files}") { run } else { inside(format) };
            text +=
                &format!("\n[[profiles.{name}.format]]\nrun = {run}\npaths = {}\n", list(&sources));
        }
        text += &format!(
            "\n[[profiles.{name}.verify]]\nrun = {}\npaths = {}\n",
            inside(verify),
            list(&paths)
        );
    }
    text
}

struct Commands {
    verify: &'static [&'static str],
    /// Only where the language has one formatter that everyone uses.
    format: &'static [&'static str],
    extensions: &'static [&'static str],
}

impl Commands {
    fn of(language: Language) -> Self {
        let (verify, format, extensions): (&[_], &[_], &[_]) = match language {
            Language::Python => (&["python3", "-m", "pytest"], &[], &["py"]),
            Language::Node => (&["npm", "test"], &[], &["js", "jsx", "mjs", "cjs", "ts", "tsx"]),
            Language::Rust => {
                (&["cargo", "test", "--workspace"], &["cargo", "fmt", "--all"], &["rs"])
            }
            Language::Go => (&["go", "test", "./..."], &["gofmt", "-w", "{files}"], &["go"]),
        };
        Self { verify, format, extensions }
    }
}

#[cfg(test)]
mod tests {
    use airlock_config::Config;

    use super::*;

    #[test]
    fn a_proposal_is_a_valid_profile_that_runs_each_suite_for_its_own_files() {
        let found = projects(["Cargo.toml", "Cargo.lock", "my \"app\"/package.json"], None);
        let config = Config::parse(&profile("p", &found, true), "airlock.toml".as_ref()).unwrap();
        let due = |path: &str| -> Vec<_> {
            let all = config.profiles["p"].verify.iter().flatten();
            let due = all.filter(|it| it.paths.as_ref().unwrap().contains(&path.into()));
            due.map(|verify| verify.run.join(" ")).collect()
        };
        assert_eq!(due("src/lib.rs"), ["cargo test --workspace"]);
        assert_eq!(due("my \"app\"/a.ts"), ["env -C my \"app\" npm test"]);
        assert_eq!(due("README.md"), [""; 0]);
        assert!(
            config.profiles["p"].build.is_some() && !profile("p", &found, false).contains("image")
        );
    }
}
