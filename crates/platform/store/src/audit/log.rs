//! The writer: it redacts, encrypts and inserts.

use std::sync::Arc;

use airlock_audit::{Event, Recipient};
use airlock_config::{Config, Role, Secret};
use airlock_domain::text;
use airlock_redact::Redactor;
use secrecy::ExposeSecret as _;
use serde_json::{Value, json};
use sqlx::PgExecutor;

use super::Entry;
use crate::column;

const MAX_FIELD_BYTES: usize = 256;
const MAX_DETAILS_BYTES: usize = 128 << 10;

#[derive(Debug, thiserror::Error)]
#[error(
    "the audit log has no key to encrypt to: run `airlock audit keygen`, and put the [audit] table \
     that it prints in the configuration"
)]
pub struct NoKey;

#[derive(Clone)]
pub struct Log {
    writer: &'static str,
    redactor: Arc<Redactor>,
    recipient: Arc<dyn Fn() -> Option<Recipient> + Send + Sync>,
}

impl Log {
    /// For a service. It follows `audit.encrypt_to` as `config` changes, and falls back on the
    /// first key if an edit removes the setting.
    pub fn open(
        role: Role,
        config: impl Fn() -> Arc<Config> + Send + Sync + 'static,
    ) -> Result<Self, NoKey> {
        let at_start = config();
        let first = at_start.audit.encrypt_to.clone().ok_or(NoKey)?;
        let recipient = move || config().audit.encrypt_to.clone().or_else(|| Some(first.clone()));
        Ok(Self::new(role, &at_start, recipient))
    }

    /// For the command line. With no key it leaves the details out: nothing may hold up a halt.
    pub fn of_operator(config: &Config) -> Self {
        let recipient = config.audit.encrypt_to.clone();
        Self::new(Role::Operator, config, move || recipient.clone())
    }

    fn new(
        role: Role,
        config: &Config,
        recipient: impl Fn() -> Option<Recipient> + Send + Sync + 'static,
    ) -> Self {
        // The redactor's patterns do not match these secrets, so it is given their exact values.
        let own = [Secret::PostgresPassword, Secret::NatsSeed, Secret::AuditSigningKey];
        let own: Vec<_> =
            own.iter().flat_map(|&secret| config.secrets(role).read(secret)).collect();
        Self {
            writer: role.database_user().unwrap_or_default(),
            redactor: Arc::new(Redactor::new(own.iter().map(|secret| secret.expose_secret()))),
            recipient: Arc::new(recipient),
        }
    }

    pub async fn write(&self, db: impl PgExecutor<'_>, entry: Entry) -> sqlx::Result<()> {
        self.write_all(db, [entry]).await
    }

    /// In one statement, and in order.
    pub async fn write_all(
        &self,
        db: impl PgExecutor<'_>,
        entries: impl IntoIterator<Item = Entry>,
    ) -> sqlx::Result<()> {
        let rows = entries.into_iter().map(|entry| self.row(entry));
        let (events, details): (Vec<_>, Vec<_>) = rows.collect::<sqlx::Result<_>>()?;
        let texts = |field: fn(&Event) -> &str| events.iter().map(field).collect::<Vec<_>>();
        sqlx::query!(
            "insert into audit (who, what, outcome, task_id, run_id, details) select *
             from unnest($1::text[], $2::text[], $3::text[], $4::text[], $5::bigint[], $6::bytea[])",
            texts(|event| &event.who) as _,
            texts(|event| &event.what) as _,
            texts(|event| &event.outcome) as _,
            events.iter().map(|event| event.task.as_deref()).collect::<Vec<_>>() as _,
            events.iter().map(|event| event.run).collect::<Vec<_>>() as _,
            &details,
        )
            .execute(db)
            .await
            .map(drop)
    }

    /// The readable fields, and the encrypted details.
    fn row(&self, entry: Entry) -> sqlx::Result<(Event, Vec<u8>)> {
        let event = Event {
            writer: self.writer.to_owned(),
            who: self.field(&entry.who),
            what: entry.what.to_owned(),
            outcome: self.field(&entry.outcome),
            task: entry.task.map(|task| task.to_string()),
            run: entry.run.map(|run| run.0),
        };
        let details = match (self.recipient)().filter(|_| !entry.details.is_null()) {
            Some(recipient) => recipient
                .encrypt(&event, self.plaintext(entry.details).as_bytes())
                .map_err(|error| sqlx::Error::Encode(error.into()))?,
            None => Vec::new(),
        };
        Ok((event, details))
    }

    fn field(&self, value: &str) -> String {
        text::head(&column::text(&self.redactor.redact(value)), MAX_FIELD_BYTES).to_owned()
    }

    fn plaintext(&self, details: Value) -> String {
        let json = self.redacted(details).to_string();
        if json.len() <= MAX_DETAILS_BYTES {
            return json;
        }
        json!({"cut_from_bytes": json.len(), "start": text::head(&json, MAX_DETAILS_BYTES)})
            .to_string()
    }

    /// String by string, since JSON's escapes would hide a secret from the redactor.
    fn redacted(&self, value: Value) -> Value {
        let clean = |text: String| self.redactor.redact(&text).into_owned();
        match value {
            Value::String(text) => clean(text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.redacted(item)).collect(),
            Value::Object(fields) => {
                fields.into_iter().map(|(name, item)| (clean(name), self.redacted(item))).collect()
            }
            other => other,
        }
    }
}
