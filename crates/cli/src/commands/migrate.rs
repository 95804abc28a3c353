use std::path::PathBuf;

use airlock_config::{Config, text_file};
use airlock_stack::provision;
use secrecy::{ExposeSecret as _, SecretString};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Failure, OrBadInput as _, Outcome, Status};

const MAX_URL_BYTES: u64 = 8 << 10;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A file with a superuser's postgres:// URL, to create the roles and the database first
    /// [default: `postgres` with the operator's postgres.admin, if that file exists]
    #[arg(long, value_name = "FILE")]
    admin_url_file: Option<PathBuf>,
}

pub(super) async fn run(arguments: &Arguments, context: &Context) -> Outcome {
    let config = context.config()?;
    let admin = admin_url(arguments, &config)?;
    if let Some(url) = &admin {
        airlock_store::provision(&config, url.expose_secret()).await?;
    }
    airlock_store::migrate(&config).await?;
    let document = json!({ "migrated": true, "provisioned": admin.is_some() });
    context.output.result(&document, |page| page.text("The database is up to date."))?;
    Ok(Status::Fine)
}

fn admin_url(arguments: &Arguments, config: &Config) -> Result<Option<SecretString>, Failure> {
    match &arguments.admin_url_file {
        Some(file) => Ok(Some(text_file::read(file, MAX_URL_BYTES).or_bad_input()?.trim().into())),
        None => Ok(provision::admin_url(config)?),
    }
}
