//! Postgres, the only durable store: the schema, each role's connection, and the few mechanisms
//! that services share through it. Queries stay with the service that owns their tables.

pub mod audit;
pub mod column;
pub mod fence;
mod setup;
mod signals;
mod worker;

use std::time::Duration;

use airlock_config::{Config, Role, Secret, SecretError};
use airlock_proto::Fault;
use secrecy::ExposeSecret as _;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{ConnectOptions as _, PgPool};

pub use setup::{migrate, provision};
pub use signals::{Listener, Signal, Signals};
pub use worker::Worker;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} has no role in the database", .0.name())]
    NoRole(Role),
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error("cannot use Postgres; check `postgres.url` and that the server is up: {0}")]
    Database(#[from] sqlx::Error),
    #[error("cannot migrate the database: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
}

/// Connects as `role`, with the password in that role's folder of secrets.
pub async fn connect(config: &Config, role: Role, max_connections: u32) -> Result<PgPool, Error> {
    let user = role.database_user().ok_or(Error::NoRole(role))?;
    let password = config.secrets(role).read(Secret::PostgresPassword)?;
    let options = PgConnectOptions::from_url(&config.postgres.url)?
        .username(user)
        .password(password.expose_secret())
        .application_name(role.name())
        .disable_statement_logging();
    let pool = PgPoolOptions::new()
        .max_connections(max_connections)
        .acquire_timeout(Duration::from_secs(5));
    Ok(pool.connect_with(options).await?)
}

pub async fn answers(pool: PgPool) -> bool {
    sqlx::query("select 1").execute(&pool).await.is_ok()
}

/// A database error as a caller should see it.
pub fn fault(error: &sqlx::Error) -> Fault {
    // Classes 22 and 23 are about the data, so the same call would fail the same way.
    let code = error.as_database_error().and_then(|error| error.code());
    let about_the_data = code.is_some_and(|code| code.starts_with("22") || code.starts_with("23"));
    if about_the_data || matches!(error, sqlx::Error::ColumnDecode { .. } | sqlx::Error::Decode(_))
    {
        Fault::refused("store-refused", format!("Postgres refused the data: {error}."))
    } else {
        Fault::passing("store-unavailable", format!("Postgres did not answer: {error}."))
    }
}
