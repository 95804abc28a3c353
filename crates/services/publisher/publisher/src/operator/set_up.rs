//! `airlock-publisher set-up`: one request from `airlock` on stdin, and one answer on stdout.

use std::io::{self, Read as _, Write as _};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use airlock_config::{Config, Role, Secret};
use airlock_domain::causes;
use airlock_github::{App, AppInfo, Mirror, Unthrottled};
use airlock_proto::v1::set_up_request::Export;
use airlock_proto::v1::set_up_request::{LookUp, Step};
use airlock_proto::v1::set_up_response::Found;
use airlock_proto::v1::{SetUpRequest, SetUpResponse};
use anyhow::{Context as _, Result, bail, ensure};
use prost::Message as _;
use secrecy::ExposeSecret as _;

use crate::context::ConfiguredRepo;
use crate::context::github_settings;
use crate::operator::doctor::default_head;
use crate::operator::doctor::doctor;
use crate::source::Supply;

const MAX_REQUEST_BYTES: u64 = 1 << 20;

pub fn set_up(config: &Path) -> ExitCode {
    let run = || {
        airlock_runtime::prepare_process()?;
        let config = Arc::new(Config::load(config)?);
        let mut request = Vec::new();
        io::stdin().take(MAX_REQUEST_BYTES).read_to_end(&mut request)?;
        let step = SetUpRequest::decode(request.as_slice()).ok().and_then(|request| request.step);
        let step = step.context("this mode is for `airlock init` of the same release")?;
        let answer = tokio::runtime::Runtime::new()?.block_on(run_step(step, &config))?;
        io::stdout().write_all(&answer.encode_to_vec())?;
        anyhow::Ok(io::stdout().flush()?)
    };
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{}", causes(error.as_ref()));
            ExitCode::FAILURE
        }
    }
}

async fn run_step(step: Step, config: &Arc<Config>) -> Result<SetUpResponse> {
    match step {
        Step::Register(code) => register(config, &code).await,
        Step::LookUp(names) => as_app(config, async |app| look_up(app, config, names).await).await,
        Step::Survey(_) => as_app(config, async |app| survey(app, config).await).await,
        Step::Export(to) => as_app(config, async |app| export(app, config, to).await).await,
    }
}

/// No token outlives the step.
async fn as_app(
    config: &Config,
    work: impl AsyncFnOnce(&App) -> Result<SetUpResponse>,
) -> Result<SetUpResponse> {
    let id = config.github.app_id.context("set `github.app_id` to the App's id")?;
    let app = App::new(github_settings(config, id), Arc::new(Unthrottled))?;
    let outcome = work(&app).await;
    app.revoke_all_tokens().await;
    outcome
}

async fn register(config: &Config, code: &str) -> Result<SetUpResponse> {
    let secrets = config.secrets(Role::Publisher);
    ensure!(secrets.read_optional(Secret::AppKey)?.is_none(), "publisher has an App's key already");
    let new = match airlock_github::register(&github_settings(config, 0), code).await {
        Err(airlock_github::Error::NotFound { .. }) => {
            bail!("GitHub does not know that code. Each works once, within an hour")
        }
        outcome => outcome?,
    };
    secrets.write(Secret::AppKey, &new.pem)?;
    let webhook_secret = new.webhook_secret.map(|secret| secret.expose_secret().to_owned());
    Ok(SetUpResponse { webhook_secret, ..about(new.app)? })
}

fn about(app: AppInfo) -> Result<SetUpResponse> {
    let app_id = app.id.try_into()?;
    Ok(SetUpResponse { app_id, slug: app.slug, url: app.html_url, ..Default::default() })
}

async fn look_up(app: &App, config: &Config, names: LookUp) -> Result<SetUpResponse> {
    let mut answer = about(app.info().await?)?;
    let mut reachable = None;
    for full_name in names.repositories {
        let (owner, name) = full_name
            .split_once('/')
            .with_context(|| format!("write {full_name} as owner/name"))?;
        match app.find_repo(owner, name).await? {
            Some(repo) => {
                reachable = Some(repo.id);
                answer.repositories.push(Found { id: repo.id.number(), name: repo.full_name });
            }
            None => answer.out_of_reach.push(full_name),
        }
    }
    if !answer.out_of_reach.is_empty() {
        return Ok(answer);
    }
    for login in names.logins {
        let repo = reachable.or(config.repos.first().map(|repo| repo.id));
        let repo = repo.context("name a repository too: looking up a login takes its token")?;
        let account = app.repo(repo).account(&login).await?;
        let account = account.with_context(|| format!("GitHub has nobody called {login}"))?;
        ensure!(account.kind == "User", "{login} is not a person, and only people may ask");
        answer.people.push(Found { id: account.id.number(), name: account.login });
    }
    Ok(answer)
}

async fn survey(app: &App, config: &Arc<Config>) -> Result<SetUpResponse> {
    // `paths.cache` may be a folder that only the deployed service has.
    let cache = tempfile::tempdir()?;
    let found = doctor(app, &Mirror::open(cache.path())?, config).await;
    let (lines, jobs, dependency_files) = (found.lines, found.jobs, found.dependency_files);
    Ok(SetUpResponse { lines, jobs, dependency_files, ..Default::default() })
}

async fn export(app: &App, config: &Arc<Config>, to: Export) -> Result<SetUpResponse> {
    let id = to.repository_id.parse()?;
    let repo =
        ConfiguredRepo::find(app, config, id).context("that repository is not in [[repos]]")?;
    let cache = tempfile::tempdir()?;
    let (mirror, head) = (Mirror::open(cache.path())?, default_head(&repo).await?);
    Supply::gather(&mirror, &repo, &head, None).await?.export(Path::new(&to.folder)).await?;
    Ok(SetUpResponse { commit: head.to_string(), ..Default::default() })
}
