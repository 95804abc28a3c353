//! The operator's side of the log: reading, exporting and pruning it.

use airlock_audit::{Event, Head, Line, Record, Seal, Verified};
use chrono::{DateTime, Utc};
use futures::{Stream, StreamExt as _, TryStreamExt as _, stream};
use serde_json::json;
use sqlx::{PgConnection, PgPool, Postgres, Transaction};

use super::{Entry, Log, rows, sealer};

/// Which records to show. `None` matches any.
#[derive(Debug, Clone, Copy, Default)]
pub struct Filter<'a> {
    pub task: Option<&'a str>,
    pub what: Option<&'a str>,
}

impl Filter<'_> {
    pub fn matches(&self, event: &Event) -> bool {
        self.task.is_none_or(|task| event.task.as_deref() == Some(task))
            && self.what.is_none_or(|what| event.what == what)
    }
}

/// A row, sealed or not.
#[derive(Debug, Clone)]
pub struct Stored {
    /// `None` until it is sealed.
    pub seq: Option<u64>,
    pub at: String,
    pub event: Event,
    pub details: Vec<u8>,
}

impl From<Record> for Stored {
    fn from(Record { seq, at, event, details, .. }: Record) -> Self {
        Self { seq: Some(seq), at, event, details }
    }
}

/// The last `limit` rows that match, oldest first.
pub async fn newest(pool: &PgPool, filter: Filter<'_>, limit: u32) -> sqlx::Result<Vec<Stored>> {
    let found = sqlx::query!(
        r#"select c.seq as "seq?", at, writer, who, what, outcome, task_id, run_id, details
           from audit a left join audit_chain c on c.audit_id = a.id
           where ($1::text is null or task_id = $1) and ($2::text is null or what = $2)
           order by a.id desc limit $3"#,
        filter.task,
        filter.what,
        i64::from(limit),
    )
    .map(|row| Stored {
        seq: row.seq.map(i64::cast_unsigned),
        at: rows::at(row.at),
        event: rows::event!(row),
        details: row.details,
    });
    Ok(found.fetch_all(pool).await?.into_iter().rev().collect())
}

/// Where an export starts. It always starts with a whole batch.
#[derive(Debug, Clone)]
pub enum Since {
    /// With the oldest record that has not been pruned.
    Start,
    /// With the first batch that has a record from this time or later.
    Time(DateTime<Utc>),
    /// With the record after this head.
    Head(Head),
}

/// The sealed log as it stood at one moment.
pub struct Export {
    snapshot: Transaction<'static, Postgres>,
    pub after: Head,
    pub head: Head,
    /// How many rows no export can hold yet.
    pub unsealed: i64,
}

impl Export {
    /// `None` if `since` is a head that no seal in the database has.
    pub async fn begin(pool: &PgPool, since: Since) -> sqlx::Result<Option<Self>> {
        let mut snapshot =
            pool.begin_with("begin isolation level repeatable read read only").await?;
        let start = start(&mut snapshot).await?;
        let head = sealer::head(&mut *snapshot).await?.unwrap_or_else(Head::origin);
        // Counted from the rows themselves, so that a sealer cannot hide one.
        let unsealed = sqlx::query_scalar!(
            r#"select count(*) as "unsealed!" from audit a where not exists
                   (select from audit_chain c where c.audit_id = a.id and c.seq > $1)"#,
            start.seq.cast_signed(),
        );
        let unsealed = unsealed.fetch_one(&mut *snapshot).await?;
        let after = match since {
            Since::Start => start,
            Since::Time(time) => last_seal_before(&mut snapshot, time).await?.unwrap_or(start),
            Since::Head(head) if head == start || has_seal(&mut snapshot, &head).await? => head,
            Since::Head(_) => return Ok(None),
        };
        Ok(Some(Self { snapshot, after, head, unsealed }))
    }

    /// What the tables hold, whether or not it verifies.
    pub fn lines(&mut self) -> impl Stream<Item = sqlx::Result<Line>> {
        let found = sqlx::query!(
            r#"select c.seq, c.hash, at, writer, who, what, outcome, task_id, run_id, details,
                   s.first_seq as "first_seq?", s.hash as "sealed_hash?", s.signer as "signer?",
                   s.signature as "signature?"
               from audit_chain c join audit a on a.id = c.audit_id
               left join audit_seals s on s.seq = c.seq
               where c.seq > $1 order by c.seq"#,
            self.after.seq.cast_signed(),
        )
        .map(|row| {
            let (at, event, details) = (rows::at(row.at), rows::event!(row), row.details);
            let record = rows::head(row.seq, &row.hash)
                .map(|Head { seq, hash }| Line::Record(Record { seq, at, event, details, hash }));
            let seal = match (row.first_seq, row.sealed_hash, row.signer, row.signature) {
                (Some(first), Some(hash), Some(signer), Some(signature)) => {
                    Some(seal(first, row.seq, &hash, &signer, signature))
                }
                _ => None,
            };
            stream::iter(std::iter::once(record).chain(seal))
        });
        let body = found.fetch(&mut *self.snapshot).try_flatten();
        stream::iter([Ok(Line::header(self.after.clone()))]).chain(body)
    }
}

fn seal(first: i64, seq: i64, hash: &str, signer: &str, signature: String) -> sqlx::Result<Line> {
    let (head, key) = (rows::head(seq, hash)?, rows::parsed(signer)?);
    Ok(Line::Seal(Seal { first: first.cast_unsigned(), head, key, signature }))
}

/// What the oldest record follows: the seal that pruning left, or else the origin.
async fn start(db: &mut PgConnection) -> sqlx::Result<Head> {
    let left = sqlx::query_as!(
        rows::Seal,
        "select seq, hash from audit_seals where pruned order by seq desc limit 1"
    );
    left.fetch_optional(db).await?.map_or(Ok(Head::origin()), rows::Seal::head)
}

async fn last_seal_before(
    db: &mut PgConnection,
    time: DateTime<Utc>,
) -> sqlx::Result<Option<Head>> {
    sqlx::query_as!(
        rows::Seal,
        "select seq, hash from audit_seals
         where coalesce(seq < (select min(c.seq) from audit_chain c
                               join audit a on a.id = c.audit_id where a.at >= $1), true)
         order by seq desc limit 1",
        time,
    )
    .try_map(rows::Seal::head)
    .fetch_optional(db)
    .await
}

async fn has_seal(db: &mut PgConnection, head: &Head) -> sqlx::Result<bool> {
    let found = sqlx::query_scalar!(
        "select seq from audit_seals where seq = $1 and hash = $2",
        head.seq.cast_signed(),
        head.hash.as_str(),
    );
    Ok(found.fetch_optional(db).await?.is_some())
}

/// Removes the records that `exported` holds, and writes down that `by` did so. Unless they are
/// the oldest records of this very log, it removes nothing and gives `false`.
pub async fn prune(pool: &PgPool, log: &Log, by: &str, exported: &Verified) -> sqlx::Result<bool> {
    let (after, head) = (exported.after(), exported.head());
    let mut tx = pool.begin().await?;
    // One pruning at a time. Neither writers nor the sealer wait for this mode.
    sqlx::query!("lock table audit_seals in share update exclusive mode").execute(&mut *tx).await?;
    if start(&mut tx).await? != *after || !has_seal(&mut tx, head).await? {
        return Ok(false);
    }
    sqlx::query!(
        "with records as (delete from audit a using audit_chain c
                          where c.audit_id = a.id and c.seq > $1 and c.seq <= $2),
              seals as (delete from audit_seals where seq < $2)
         update audit_seals set pruned = true where seq = $2",
        after.seq.cast_signed(),
        head.seq.cast_signed(),
    )
    .execute(&mut *tx)
    .await?;
    let outcome = format!("records {} to {}", after.next_seq(), head.seq);
    let entry = Entry::new(by, "prune", outcome).details(json!({"after": after, "head": head}));
    log.write(&mut *tx, entry).await?;
    tx.commit().await?;
    Ok(true)
}
