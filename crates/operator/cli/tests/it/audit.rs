//! The audit log, through the command, and through real Postgres with each service's own role.

mod exports;
mod offline;
mod roles;

use std::sync::Arc;

use airlock_audit::SigningKey;
use airlock_config::{Config, Role, Secret};
use airlock_local::{Durability, Postgres};
use airlock_store::audit::{self, Entry, Log};
use serde_json::{Value, json};
use sqlx::PgPool;
use tempfile::TempDir;

use crate::Workdir;

struct Installation {
    dir: Workdir,
    config: Arc<Config>,
    gate: PgPool,
    operator: PgPool,
    postgres: Postgres,
    _data: TempDir,
}

impl Installation {
    async fn start() -> Self {
        let (dir, data) = (Workdir::new(), airlock_local::scratch_folder().unwrap());
        let postgres = Postgres::start_with(data.path(), Durability::Off).await.unwrap();
        let config = keygen(&dir, &postgres);
        airlock_local::provision::secrets(&config.paths.secrets).unwrap();
        airlock_store::provision(&config, &postgres.admin_url("postgres")).await.unwrap();
        airlock_store::migrate(&config).await.unwrap();
        let gate = airlock_store::connect(&config, Role::Gate, 8).await.unwrap();
        let operator = airlock_store::connect(&config, Role::Operator, 2).await.unwrap();
        Self { dir, config, gate, operator, postgres, _data: data }
    }

    fn log(&self, role: Role) -> Log {
        let config = Arc::clone(&self.config);
        Log::open(role, move || Arc::clone(&config)).unwrap()
    }

    fn signing_key(&self) -> SigningKey {
        let text = self.config.secrets(Role::Gate).read(Secret::AuditSigningKey).unwrap();
        SigningKey::parse(&text).unwrap()
    }

    async fn seal(&self) -> usize {
        audit::seal(&self.gate, &self.signing_key()).await.unwrap()
    }

    async fn write(&self, who: &str) {
        self.log(Role::Gate).write(&self.gate, entry(who)).await.unwrap();
    }

    async fn sealed_batch(&self, people: &[&str]) {
        for who in people {
            self.write(who).await;
        }
        self.seal().await;
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    fn json(&self, line: &str) -> Value {
        let ran = self.dir.run(&format!("--json audit {line}"));
        assert_eq!(ran.status, 0, "{ran}");
        ran.json()
    }

    /// One field of each record that `show` gives.
    #[track_caller]
    fn shown(&self, arguments: &str, field: &str) -> Value {
        let shown = self.json(&format!("show {arguments}"));
        shown["records"].as_array().unwrap().iter().map(|record| record[field].clone()).collect()
    }
}

fn entry(who: &str) -> Entry {
    Entry::new(who, "decision", "accepted").details(json!({"about": who}))
}

/// Runs `audit keygen` and puts its table in the configuration.
fn keygen(dir: &Workdir, postgres: &Postgres) -> Arc<Config> {
    let wiring = format!("postgres.url = '{}'\n", postgres.address("airlock"));
    if !dir.path("airlock.toml").exists() {
        dir.write("airlock.toml", &wiring);
    }
    dir.write("airlock.toml", wiring + &dir.run("audit keygen").stdout);
    Arc::new(Config::load(&dir.path("airlock.toml")).unwrap())
}
