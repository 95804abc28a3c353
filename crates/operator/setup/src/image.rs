//! `airlock image build`: a sandbox image with one repository's dependencies in it.

mod docker;
mod dockerfile;
mod source;
mod stages;

use std::path::PathBuf;
use std::sync::Arc;

use airlock_command::context::Context;
use airlock_command::exit::{Failure, OrBadInput as _, Outcome, Status};
use airlock_command::output::{good, plain, warn};
use airlock_command::repos;
use airlock_config::{Config, Profile, Repo, text_file};
use airlock_environment::{Discovered, Plan, Project, Record, Settings, plan};
use serde::Serialize;
use serde_json::json;

use self::stages::Stages;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add the toolchains, the dependencies and a warm build cache of the default branch
    Build(Arguments),
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The repository [default: each whose profile has a `build` table, or the only one]
    #[arg(long = "for", value_name = "OWNER/NAME")]
    repo: Option<String>,
    /// Build only if a lock file, a version pin or the `build` table has changed since the last build
    #[arg(long)]
    if_stale: bool,
    /// Take the source from this clone's default branch, and not from GitHub with the App's key
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// The Docker network on which Debian packages are installed, such as `host`
    #[arg(long, value_name = "NAME")]
    network: Option<String>,
    /// More certificate authorities for the downloads, as PEM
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
    /// What this build could not provide.
    problems: Vec<String>,
}

pub async fn run(Command::Build(arguments): Command, context: &Context) -> Outcome {
    let config = Arc::new(trusting(context.config()?, &arguments)?);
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
        for Image { repository, profile, tag, digest, built, problems, .. } in &images {
            let state = match (built, problems.is_empty()) {
                (false, _) => good(format!("{tag} is up to date")),
                (true, true) => good(format!("{tag} is built")),
                (true, false) => warn(format!("{tag} can be used, but is incomplete")),
            };
            page.line([state, plain(format!("for {repository}."))]);
            problems.iter().for_each(|problem| page.text(format!("- {problem}")));
            page.text(format!("To pin it, set in [profiles.{profile}]: image = \"{digest}\""));
        }
    })?;
    Ok(Status::fine_if(failures.is_empty()))
}

fn trusting(mut config: Config, arguments: &Arguments) -> Result<Config, Failure> {
    if let Some(file) = &arguments.ca_file {
        let pem = text_file::read(file, 4 << 20).or_bad_input()?;
        if !pem.contains("BEGIN CERTIFICATE") || pem.contains("PRIVATE KEY") {
            return Err(Failure::bad_input("--ca-file must hold certificates as PEM, and no key"));
        }
        config.broker.ca_file = Some(file.clone());
    }
    Ok(config)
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
    config: &Arc<Config>,
    repo: &Repo,
    arguments: &Arguments,
    context: &Context,
) -> Result<Image, Failure> {
    let (name, output) = (&repo.policy.profile, &context.output);
    let profile = config.profile_of(repo.id).cloned().unwrap_or_default();
    let tag = tag(name, &profile);
    require_unshared(config, repo, &tag)?;
    let folder = tempfile::tempdir()?;
    let source = folder.path().join("source");
    let commit = match &arguments.from {
        Some(clone) => source::from_clone(clone, &source, &profile.source).await.or_bad_input()?,
        None => source::from_github(context.config_path(), repo.id, &source).await?,
    };
    let table = profile.build.clone().unwrap_or_default();
    let settings = Settings {
        folders: table.folders.clone(),
        scripts: table.scripts.clone(),
        platform: std::env::consts::ARCH.to_owned(),
        registries: config.registries_of(repo.id),
    };
    let (tree, files) = source::manifests(&source, &settings)?;
    let planned = plan(&tree, &settings, &Discovered::default());
    let record = Record {
        repository: repo.id,
        commit,
        recipe: dockerfile::digest(&table, &planned),
        files,
        withheld: profile.source.withhold.patterns().to_vec(),
        supplied: Some(profile.source.supply.patterns().to_vec()),
    };

    let engine = docker::Engine::new(config, arguments.network.clone());
    let is_fresh = |old: &Record| Record { commit: record.commit.clone(), ..old.clone() } == record;
    let kept = match arguments.if_stale {
        true => engine.inspect(&tag).await?.filter(|(_, old)| old.as_ref().is_some_and(is_fresh)),
        false => None,
    };
    let built = kept.is_none();
    let (digest, built_from, problems) = match kept {
        Some((digest, old)) => (digest, old.unwrap_or(record).commit, Vec::new()),
        None => {
            summary(&planned).iter().for_each(|sentence| output.note(sentence));
            let base = engine.build_base(&dockerfile::base(&table)).await?;
            let (store, context) = (folder.path().join("layers"), tempfile::tempdir()?);
            let mut stages =
                Stages::new(Arc::clone(config), repo.id, &profile, &base, &store, output).await?;
            let made = async {
                let planned = stages.build(&tree, &settings, &source).await?;
                let (layers, context) = (stages.layers(), context.path());
                let text = dockerfile::finish(&base, &planned, layers, &record, context).await?;
                let digest = engine.build(&text, context, &record, &tag).await?;
                anyhow::Ok((digest, [&planned.problems[..], &stages.report.problems].concat()))
            };
            let made = made.await;
            stages.clean_up().await;
            let (digest, problems) = made?;
            (digest, record.commit, problems)
        }
    };
    if ![&tag, &digest].contains(&&profile.image) {
        output.note(format!(
            "The profile still names {}. Set its `image` to use this one.",
            profile.image
        ));
    }
    let unlocked = planned.projects.iter().filter(|project| project.lock.is_none());
    Ok(Image {
        repository: repos::name(config, repo.id),
        profile: name.clone(),
        unlocked: unlocked.map(|project| project.folder.clone()).collect(),
        commit: built_from.to_string(),
        tag,
        digest,
        built,
        problems,
    })
}

fn require_unshared(config: &Config, repo: &Repo, tag: &str) -> Result<(), Failure> {
    let shares = |other: &&Repo| {
        other.id != repo.id
            && (other.policy.profile == repo.policy.profile
                || config.profile_of(other.id).is_some_and(|it| it.image == tag))
    };
    config.repos.iter().find(shares).map_or(Ok(()), |other| {
        Err(Failure::bad_input(format!(
            "{} uses the same profile or image, and must not see what is built from {}: give each its own",
            repos::name(config, other.id),
            repos::name(config, repo.id)
        )))
    })
}

fn summary(plan: &Plan) -> Vec<String> {
    let about = |Project { language, folder, lock, .. }: &Project| match lock {
        Some(lock) => format!("Installing the {} dependencies in {lock}.", language.name()),
        None => format!(
            "The {} project in {folder} has no lock file. Installing the newest versions that its \
             manifests allow. The image counts as stale only when those change.",
            language.name()
        ),
    };
    let nothing = "No project was found, so no dependency is installed.";
    plan.projects
        .iter()
        .map(about)
        .chain(plan.projects.is_empty().then(|| nothing.into()))
        .collect()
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
