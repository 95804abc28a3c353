//! `airlock image build`: a sandbox image with one repository's dependencies in it.

mod docker;
mod plan;
mod source;

use std::path::PathBuf;

use airlock_command::context::Context;
use airlock_command::exit::{Failure, OrBadInput as _, Outcome, Status};
use airlock_command::output::{good, plain};
use airlock_command::repos;
use airlock_config::{Config, Profile, Repo};
use airlock_toolchain::Record;
use serde::Serialize;
use serde_json::json;

use self::plan::Plan;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Bake in the locked dependencies and a warm build cache from the default branch
    Build(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The repository [default: each whose profile has a `build` table, or the only one]
    #[arg(long = "for", value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Build only if a lock file or the `build` table has changed since the last build
    #[arg(long)]
    if_stale: bool,
    /// Take the source from this clone's default branch, and not from GitHub with the App's key
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// The Docker network for the steps that download, such as `host`
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// More certificate authorities for those steps, as PEM
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

#[derive(Serialize)]
struct Image {
    repository: String,
    profile: String,
    tag: String,
    digest: String,
    commit: String,
    built: bool,
    /// The projects that have no lock file.
    unlocked: Vec<String>,
}

pub async fn run(Command::Build(arguments): Command, context: &Context) -> Outcome {
    let config = context.config()?;
    let mut images = Vec::new();
    let (chosen, mut failures) = (chosen(&config, &arguments)?, Vec::new());
    for repo in &chosen {
        match build(&config, repo, &arguments, context).await {
            Ok(image) => images.push(image),
            // One repository's broken branch must not leave the others stale.
            Err(failure) if chosen.len() > 1 => {
                failures.push(json!({"repository": repo.name, "error": failure.message()}));
                context.output.error(&format!("{}: {}", repo.name, failure.message()));
            }
            Err(failure) => return Err(failure),
        }
    }
    context.output.result(&json!({"images": images, "failures": failures}), |page| {
        for Image { repository, profile, tag, digest, built, .. } in &images {
            let state = if *built { "is built" } else { "is up to date" };
            page.line([good(format!("{tag} {state}")), plain(format!("for {repository}."))]);
            page.text(format!("To pin it, set in [profiles.{profile}]: image = \"{digest}\""));
        }
    })?;
    Ok(Status::fine_if(failures.is_empty()))
}

fn chosen<'c>(config: &'c Config, arguments: &Arguments) -> Result<Vec<&'c Repo>, Failure> {
    let has_table = |repo: &&Repo| config.profile_of(repo.id).is_some_and(|it| it.build.is_some());
    let chosen = match (&arguments.repo, repos::only(config)) {
        (Some(name), _) => vec![repos::find(config, name)?],
        (None, Some(only)) => vec![only],
        (None, None) => config.repos.iter().filter(has_table).collect(),
    };
    if chosen.is_empty() || (chosen.len() > 1 && arguments.from.is_some()) {
        return Err(Failure::bad_input("name one of the [[repos]] with --for OWNER/NAME"));
    }
    Ok(chosen)
}

async fn build(
    config: &Config,
    repo: &Repo,
    arguments: &Arguments,
    context: &Context,
) -> Result<Image, Failure> {
    let (name, output) = (&repo.policy.profile, &context.output);
    let profile = config.profile_of(repo.id).cloned().unwrap_or_default();
    let tag = tag(name, &profile);
    let shares = |other: &&Repo| {
        other.id != repo.id
            && (other.policy.profile == *name
                || config.profile_of(other.id).is_some_and(|it| it.image == tag))
    };
    if let Some(other) = config.repos.iter().find(shares) {
        return Err(Failure::bad_input(format!(
            "{} uses the same profile or image, and must not see what is built from {}: give each its own",
            repos::name(config, other.id),
            repos::name(config, repo.id)
        )));
    }
    let folder = tempfile::tempdir()?;
    let (tree, stage) = (folder.path().join("source"), folder.path().join("context"));
    let commit = match &arguments.from {
        Some(clone) => source::from_clone(clone, &tree, &profile.source).await.or_bad_input()?,
        None => source::from_github(context.config_path(), repo.id, &tree).await?,
    };
    let digests = source::dependency_files(&tree)?;
    let plan =
        Plan::new(profile.build.clone().unwrap_or_default(), digests.keys().map(String::as_str));
    let watched = plan.projects.iter().flat_map(|project| project.watched());
    let files = watched.map(|path| (path.clone(), digests.get(&path).cloned())).collect();
    let withheld = profile.source.withhold.patterns().to_vec();
    let supplied = Some(profile.source.supply.patterns().to_vec());
    let record =
        Record { repository: repo.id, commit, recipe: plan.digest(), files, withheld, supplied };

    let engine = docker::Engine::new(config, arguments.network.clone());
    let is_fresh = |old: &Record| Record { commit: record.commit.clone(), ..old.clone() } == record;
    let kept = match arguments.if_stale {
        true => engine.inspect(&tag).await?.filter(|(_, old)| old.as_ref().is_some_and(is_fresh)),
        false => None,
    };
    let (digest, built_from, built) = match kept {
        Some((digest, old)) => (digest, old.unwrap_or(record).commit, false),
        None => {
            plan.summary().iter().for_each(|sentence| output.note(sentence));
            plan.write(&stage, &record, arguments.ca_file.as_deref()).or_bad_input()?;
            (engine.build(&plan, &stage, &tree, &record, &tag).await?, record.commit, true)
        }
    };
    if ![&tag, &digest].contains(&&profile.image) {
        output.note(format!(
            "The profile still names {}. Set its `image` to use this one.",
            profile.image
        ));
    }
    let unlocked = plan.projects.iter().filter(|project| project.lock.is_none());
    Ok(Image {
        repository: repos::name(config, repo.id),
        profile: name.clone(),
        unlocked: unlocked.map(|project| project.folder.clone()).collect(),
        commit: built_from.to_string(),
        tag,
        digest,
        built,
    })
}

/// The profile's image, unless that is pinned or may be one that this command did not make.
fn tag(name: &str, profile: &Profile) -> String {
    let image = &profile.image;
    let is_shipped = ["base", "python", "node", "rust", "go"]
        .iter()
        .any(|it| *image == format!("airlock-sandbox:{it}"));
    let is_foreign = profile.build.as_ref().is_none_or(|build| build.from.as_ref() == Some(image));
    match is_shipped || is_foreign || image.contains("sha256:") {
        true => format!(
            "airlock-sandbox:profile-{}",
            name.replace(|c: char| !c.is_ascii_alphanumeric(), "-")
        ),
        false => image.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_image_that_is_ours_to_build_is_replaced() {
        let tag = |text: &str| tag("web", &toml::from_str(text).unwrap());
        assert_eq!(tag("image = 'ours:1'\nbuild = {}"), "ours:1");
        for text in [
            "build = {}",
            "image = 'python:3.12'",
            "image = 'rust:1'\nbuild.from = 'rust:1'",
            "image = 'sha256:ab'\nbuild = {}",
        ] {
            assert_eq!(tag(text), "airlock-sandbox:profile-web", "{text}");
        }
    }
}
