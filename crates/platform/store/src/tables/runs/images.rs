//! The images in a run's briefing. Gate freezes the list, and publisher fetches what it names.

use airlock_domain::{ImageRef, RunId};
use sqlx::PgExecutor;

use crate::column::Versioned;

pub async fn set_images(
    db: impl PgExecutor<'_>,
    run: RunId,
    images: &[ImageRef],
) -> sqlx::Result<()> {
    sqlx::query!("update runs set images = $2 where id = $1", run as _, Versioned(images) as _)
        .execute(db)
        .await
        .map(drop)
}

pub async fn images(db: impl PgExecutor<'_>, run: RunId) -> sqlx::Result<Vec<ImageRef>> {
    let stored = sqlx::query_scalar!(
        r#"select images as "images: Versioned<Vec<ImageRef>>" from runs where id = $1"#,
        run as _,
    );
    Ok(stored.fetch_one(db).await?.map(|images| images.0).unwrap_or_default())
}
