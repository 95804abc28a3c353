//! `airlock doctor`: the checklist before `auto`, carried out.

mod confinement;
mod custody;
mod images;
mod sandboxes;
mod services;
mod settings;

use airlock_proto::v1::CheckupLine as Line;
use airlock_proto::v1::checkup_line::Standing;
use serde_json::json;

use crate::checkup::{self, has_failed};
use crate::context::Context;
use crate::deployment::Deployment;
use crate::exit::{Outcome, Status};
use crate::output::{bad, good, plain};
use crate::words::count;

pub(super) async fn run(context: &Context) -> Outcome {
    let deployment = Deployment::of(context)?;
    let config = &deployment.config;
    let mut lines = services::check(&deployment).await;
    lines.extend(confinement::check(&deployment).await);
    lines.extend(custody::check(config, context.config_path()));
    lines.extend(deployment.mistake.as_ref().map(|mistake| {
        Line::fail("configuration", mistake, "Mend it. Until then, the last good one holds.")
    }));
    lines.extend(settings::check(config));

    let failed = lines.iter().filter(|line| has_failed(line)).count();
    let open = lines.iter().filter(|line| line.standing() == Standing::Confirm).count();
    let document = json!({ "passed": failed == 0, "checks": checkup::json(&lines) });
    context.output.result(&document, |page| {
        lines.iter().for_each(|line| checkup::write(page, line));
        page.gap();
        let verdict = match failed {
            0 => good("Nothing failed."),
            _ => bad(format!("{} failed.", count(failed, "check"))),
        };
        page.line([verdict, plain(format!("{open} left for a person to confirm."))]);
    })?;
    Ok(Status::fine_if(failed == 0))
}
