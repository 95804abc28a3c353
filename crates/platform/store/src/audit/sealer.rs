//! Chains and signs committed rows. It takes no lock that a writer needs.

use airlock_audit::{Head, SigningKey};
use sqlx::{PgExecutor, PgPool, Row as _};

use super::rows;

/// The most rows under one seal.
pub const BATCH: usize = 1000;

/// The first half of the advisory lock's key, next to the fence's.
const SEALING: i32 = 0x4149_0003;

/// The newest sealed record, if there is one.
pub async fn head(db: impl PgExecutor<'_>) -> sqlx::Result<Option<Head>> {
    let newest = sqlx::query("select seq, hash from audit_seals order by seq desc limit 1");
    newest.fetch_optional(db).await?.as_ref().map(rows::head).transpose()
}

/// Seals one batch and gives its size, which is 0 if no row waits or another sealer is at work.
pub async fn seal(pool: &PgPool, key: &SigningKey) -> sqlx::Result<usize> {
    if sqlx::query("select from audit_unsealed limit 1").fetch_optional(pool).await?.is_none() {
        return Ok(0);
    }
    let mut tx = pool.begin().await?;
    // The timeout takes the lock away from a sealer that freezes.
    let lock = "select pg_try_advisory_xact_lock($1, 0),
                       set_config('idle_in_transaction_session_timeout', '10s', true)";
    if !sqlx::query_scalar::<_, bool>(lock).bind(SEALING).fetch_one(&mut *tx).await? {
        return Ok(0);
    }
    let waiting = sqlx::query(
        "select id, at, writer, who, what, outcome, task_id, run_id, details_digest from audit
         where id = any (array(select audit_id from audit_unsealed order by audit_id limit $1))
         order by id",
    );
    let waiting = waiting.bind(BATCH as i64).fetch_all(&mut *tx).await?;
    if waiting.is_empty() {
        return Ok(0);
    }

    let mut head = head(&mut *tx).await?.unwrap_or_else(Head::origin);
    let first = head.next_seq();
    let (mut ids, mut hashes) = (Vec::<i64>::new(), Vec::new());
    for row in &waiting {
        head =
            head.next(&rows::at(row)?, &rows::event(row)?, &rows::parsed(row, "details_digest")?);
        ids.push(row.try_get("id")?);
        hashes.push(head.hash.to_string());
    }
    let seal = key.seal(first, head);
    sqlx::query(
        "with links as (
             insert into audit_chain (seq, audit_id, hash)
             select $1 + place - 1, id, hash
             from unnest($2::bigint[], $3::text[]) with ordinality as batch (id, hash, place))
         insert into audit_seals (first_seq, seq, hash, signer, signature) values ($1, $4, $5, $6, $7)",
    )
    .bind(first.cast_signed())
    .bind(ids)
    .bind(hashes)
    .bind(seal.head.seq.cast_signed())
    .bind(seal.head.hash.as_str())
    .bind(seal.key.to_string())
    .bind(seal.signature)
    .execute(&mut *tx)
    .await?;
    tx.commit().await?;
    Ok(waiting.len())
}
