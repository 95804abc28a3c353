use serde_json::json;

use crate::context::Context;
use crate::exit::{Outcome, Status};

pub(super) async fn run(context: &Context) -> Outcome {
    airlock_store::migrate(&context.config()?).await?;
    context
        .output
        .result(&json!({ "migrated": true }), |page| page.text("The database is up to date."))?;
    Ok(Status::Fine)
}
