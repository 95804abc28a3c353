//! A profile that fixes a repository's test commands, for an operator who wants them in the file.
//! Without one, each repository's environment finds them.

use std::collections::BTreeMap;

use airlock_command::exit::Failure;
use airlock_command::output::Output;
use airlock_command::repos;
use airlock_config::Profile;
use airlock_domain::{RepoId, text};
use airlock_proto::v1::DependencyFiles;
use airlock_proto::v1::dependency_files::Suite;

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
        let repo = repos::name(&config, id);
        let name = repo.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let is_set_up = config.profile_of(id) != Some(&Profile::default());
        if files.suites.is_empty() || is_set_up || config.profiles.contains_key(&name) {
            continue;
        }
        let text = profile(&name, &files.suites);
        if arguments.accept_profiles {
            draft.adopt_profile(id, &name, &text)?;
            draft.save()?;
            output.note(format_args!("The test commands of {repo} are now in [profiles.{name}]."));
        } else {
            output.note(format_args!(
                "{repo} needs no profile: its first task installs its dependencies and tries {}.",
                commands(&files.suites)
            ));
            left.insert(repo, text);
        }
    }
    Ok(left)
}

fn commands(suites: &[Suite]) -> String {
    let lines = suites.iter().map(|suite| text::command_line(suite.run.iter().map(String::as_str)));
    format!("`{}`", Vec::from_iter(lines).join("` and `"))
}

fn profile(name: &str, suites: &[Suite]) -> String {
    let list = |words: &[String]| toml_edit::Array::from_iter(words).to_string();
    let mut text = format!("[profiles.{name}]\n");
    for Suite { run, paths } in suites {
        text += &format!("\n[[profiles.{name}.verify]]\nrun = {}\n", list(run));
        if !paths.is_empty() {
            text += &format!("paths = {}\n", list(paths));
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use airlock_config::{Backend, Config};

    use super::*;

    #[test]
    fn a_proposal_is_a_valid_profile_that_keeps_the_environment() {
        let run = Vec::from(["env", "-C", "my \"app\"", "npm", "test"].map(str::to_owned));
        let suites = [Suite { run: run.clone(), paths: vec!["my \"app\"/**".into()] }];
        let config = Config::parse(&profile("p", &suites), "airlock.toml".as_ref()).unwrap();
        let verify = &config.profiles["p"].verify.as_ref().unwrap()[0];
        assert_eq!(verify.run, run);
        assert!(!verify.paths.as_ref().unwrap().contains(&"README.md".into()));
        assert!(config.profiles["p"].has_environment(Backend::Docker));
    }

    #[test]
    fn commands_are_shown_as_one_would_type_them() {
        let suite = |word: &str| Suite { run: vec!["make".into(), word.into()], paths: vec![] };
        assert_eq!(commands(&[suite("a b"), suite("c")]), "`make 'a b'` and `make c`");
    }
}
