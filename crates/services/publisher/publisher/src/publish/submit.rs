//! agent-loop's two calls: have a change judged, and submit it.

use airlock_grant::{Action, Grant};
use airlock_proto::{Fault, required, v1};
use airlock_store::audit::{self, Entry};
use serde_json::json;

use crate::context::Context;
use crate::error::Result;
use crate::publish::examine::{Examined, Examiner, examine};
use crate::guards::grants;
use crate::publish::proposals;

pub(crate) async fn check(cx: &Context, examiner: &Examiner, request: v1::CheckRequest) -> Result<v1::CheckResponse> {
    let (grant, repo) = grants::verify(cx, &request.grant, Action::Check)?;
    grants::require_lease(cx, &grant).await?;
    let examined = examine(cx, examiner, &repo, &grant, &required(request.change, "change")?).await?;
    cx.audit.write(&cx.pool, entry(&grant, "check", &examined)).await?;
    let diff = examined.accepted.map(|change| change.diff.for_a_model()).unwrap_or_default();
    Ok(v1::CheckResponse { judgement: Some(examined.judgement), diff })
}

pub(crate) async fn submit(
    cx: &Context, examiner: &Examiner,
    mut request: v1::SubmitRequest,
) -> Result<v1::SubmitResponse> {
    let (grant, repo) = grants::verify(cx, &std::mem::take(&mut request.grant), Action::Submit)?;
    let answer = |judgement| Ok(v1::SubmitResponse { judgement: Some(judgement) });
    let earlier = proposals::submitted(&cx.pool, grant.run).await?;
    // The worker that submitted may ask again even if the run has ended since.
    if earlier.as_ref().is_none_or(|(epoch, _)| *epoch != grant.epoch) {
        grants::require_lease(cx, &grant).await?;
    }
    if let Some((_, judgement)) = earlier {
        return answer(judgement);
    }

    let examined = examine(cx, examiner, &repo, &grant, required(request.change.as_ref(), "change")?).await?;
    let mut tx = cx.pool.begin().await?;
    if let Some(change) = &examined.accepted
        && !proposals::insert(&mut tx, &grant, &request, &examined.judgement, change).await?
    {
        // A repeat of this call was quicker, or the lease went while the checks ran.
        let earlier = proposals::submitted(&mut *tx, grant.run).await?;
        return answer(earlier.ok_or_else(Fault::stale_epoch)?.1);
    }
    cx.audit.write(&mut *tx, entry(&grant, "submit", &examined)).await?;
    tx.commit().await?;
    answer(examined.judgement)
}

/// Names rules and paths, never content.
pub(crate) fn entry(grant: &Grant, what: &'static str, examined: &Examined) -> Entry {
    let verdict = match examined.judgement.verdict() {
        v1::Verdict::Pass => "pass",
        v1::Verdict::Hold => "hold",
        v1::Verdict::Refuse | v1::Verdict::Unspecified => "refuse",
    };
    let findings = examined.judgement.findings.iter().take(100);
    let findings: Vec<_> = findings.map(|f| json!({"rule": f.rule, "path": f.path})).collect();
    let tree = examined.accepted.as_ref().map(|change| &change.tree);
    Entry::new(audit::person(&grant.requester), what, verdict)
        .run(&grant.task, grant.run)
        .details(json!({"base": grant.base_commit, "tree": tree, "findings": findings}))
}
