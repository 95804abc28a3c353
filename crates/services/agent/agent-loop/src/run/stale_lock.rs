//! A stale lock file only holds a change, so a submission would not come back for it. The model can
//! mend it, and is told once.

use airlock_diff_rules::Rule;
use airlock_domain::text;
use airlock_markdown::code_span;

use super::ActiveRun;
use crate::lease::Exit;
use crate::proposal::Proposal;

const MAX_FINDINGS: usize = 10;

impl ActiveRun<'_> {
    pub(super) async fn stale_lock_files(
        &mut self,
        proposal: &Proposal,
    ) -> Result<Option<String>, Exit> {
        if self.memory.heard_of_stale_lock {
            return Ok(None);
        }
        let findings = self.check(proposal).await?.judgement.unwrap_or_default().findings;
        let stale = findings.iter().filter(|finding| finding.rule == Rule::StaleLockFile.name());
        let mut lines = Vec::from_iter(stale.take(MAX_FINDINGS).map(|finding| {
            format!(
                "{} in {}: {}",
                finding.rule,
                code_span(text::head(&finding.path, 300)),
                finding.message
            )
        }));
        if lines.is_empty() {
            return Ok(None);
        }
        self.memory.heard_of_stale_lock = true;
        if !self.memory.can_add_dependencies {
            lines.push("This run does not have `add_dependency`.".to_owned());
        }
        lines.push(
            "If you cannot mend it, say so in the summary and call `finish` again.".to_owned(),
        );
        Ok(Some(lines.join("\n")))
    }
}
