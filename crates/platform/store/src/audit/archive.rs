//! The operator's side of the log: reading, exporting and pruning it.

use airlock_audit::{Event, Head, Line, Record, Seal, Verified};
use chrono::{DateTime, Utc};
use futures::{Stream, StreamExt as _, TryStreamExt as _, stream};
use serde_json::json;
use sqlx::postgres::PgRow;
use sqlx::{PgConnection, PgPool, Postgres, Row as _, Transaction};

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
    let query = sqlx::query(
        "select a.*, c.seq from audit a left join audit_chain c on c.audit_id = a.id
         where ($1::text is null or task_id = $1) and ($2::text is null or what = $2)
         order by a.id desc limit $3",
    );
    let found = query.bind(filter.task).bind(filter.what).bind(i64::from(limit));
    let stored = |row: &PgRow| {
        Ok(Stored {
            seq: row.try_get::<Option<i64>, _>("seq")?.map(i64::cast_unsigned),
            at: rows::at(row)?,
            event: rows::event(row)?,
            details: row.try_get("details")?,
        })
    };
    found.fetch_all(pool).await?.iter().rev().map(stored).collect()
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
        let unsealed = sqlx::query_scalar(
            "select count(*) from audit a where not exists
                 (select from audit_chain c where c.audit_id = a.id and c.seq > $1)",
        );
        let unsealed = unsealed.bind(start.seq.cast_signed()).fetch_one(&mut *snapshot).await?;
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
        let query = sqlx::query(
            "select a.*, c.seq, c.hash, s.first_seq, s.hash as sealed_hash, s.signer, s.signature
             from audit_chain c join audit a on a.id = c.audit_id
             left join audit_seals s on s.seq = c.seq
             where c.seq > $1 order by c.seq",
        );
        let found = query.bind(self.after.seq.cast_signed()).fetch(&mut *self.snapshot);
        let body = found.map_ok(|row| {
            stream::iter([Some(record(&row)), seal(&row).transpose()].into_iter().flatten())
        });
        stream::iter([Ok(Line::header(self.after.clone()))]).chain(body.try_flatten())
    }
}

fn record(row: &PgRow) -> sqlx::Result<Line> {
    let Head { seq, hash } = rows::head(row)?;
    let (at, event, details) = (rows::at(row)?, rows::event(row)?, row.try_get("details")?);
    Ok(Line::Record(Record { seq, at, event, details, hash }))
}

fn seal(row: &PgRow) -> sqlx::Result<Option<Line>> {
    let Some(signature) = row.try_get("signature")? else { return Ok(None) };
    Ok(Some(Line::Seal(Seal {
        first: rows::number(row, "first_seq")?,
        head: Head { seq: rows::number(row, "seq")?, hash: rows::parsed(row, "sealed_hash")? },
        key: rows::parsed(row, "signer")?,
        signature,
    })))
}

/// What the oldest record follows: the seal that pruning left, or else the origin.
async fn start(db: &mut PgConnection) -> sqlx::Result<Head> {
    let left =
        sqlx::query("select seq, hash from audit_seals where pruned order by seq desc limit 1");
    left.fetch_optional(db).await?.as_ref().map_or(Ok(Head::origin()), rows::head)
}

async fn last_seal_before(
    db: &mut PgConnection,
    time: DateTime<Utc>,
) -> sqlx::Result<Option<Head>> {
    let query = sqlx::query(
        "select seq, hash from audit_seals where coalesce(seq <
             (select min(c.seq) from audit_chain c join audit a on a.id = c.audit_id where a.at >= $1), true)
         order by seq desc limit 1",
    );
    query.bind(time).fetch_optional(db).await?.as_ref().map(rows::head).transpose()
}

async fn has_seal(db: &mut PgConnection, head: &Head) -> sqlx::Result<bool> {
    let query = sqlx::query("select from audit_seals where seq = $1 and hash = $2");
    let found = query.bind(head.seq.cast_signed()).bind(head.hash.as_str()).fetch_optional(db);
    Ok(found.await?.is_some())
}

/// Removes the records that `exported` holds, and writes down that `by` did so. Unless they are
/// the oldest records of this very log, it removes nothing and gives `false`.
pub async fn prune(pool: &PgPool, log: &Log, by: &str, exported: &Verified) -> sqlx::Result<bool> {
    let (after, head) = (exported.after(), exported.head());
    let mut tx = pool.begin().await?;
    // One pruning at a time. Neither writers nor the sealer wait for this mode.
    sqlx::query("lock table audit_seals in share update exclusive mode").execute(&mut *tx).await?;
    if start(&mut tx).await? != *after || !has_seal(&mut tx, head).await? {
        return Ok(false);
    }
    sqlx::query(
        "with records as (delete from audit a using audit_chain c
                          where c.audit_id = a.id and c.seq > $1 and c.seq <= $2),
              seals as (delete from audit_seals where seq < $2)
         update audit_seals set pruned = true where seq = $2",
    )
    .bind(after.seq.cast_signed())
    .bind(head.seq.cast_signed())
    .execute(&mut *tx)
    .await?;
    let outcome = format!("records {} to {}", after.next_seq(), head.seq);
    let entry = Entry::new(by, "prune", outcome).details(json!({"after": after, "head": head}));
    log.write(&mut *tx, entry).await?;
    tx.commit().await?;
    Ok(true)
}
