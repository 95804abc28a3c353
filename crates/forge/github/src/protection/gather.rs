use std::collections::BTreeMap;

use airlock_domain::BranchName;
use serde::Deserialize;

use super::required::Requirements;
use super::{Bypass, Classic, Facts, ReviewRule, Ruleset};
use crate::error::{if_permitted, optional};
use crate::http::{MAX_PAGES, PAGE_SIZE, Request, segment};
use crate::{Error, Purpose, Repo, Result};

#[derive(Deserialize)]
pub(super) struct Rule {
    #[serde(rename = "type")]
    kind: String,
    ruleset_id: u64,
    #[serde(default)]
    pub(super) parameters: Option<Parameters>,
}

/// Those of each kind of rule that is read. Their names do not overlap.
#[derive(Deserialize, Default)]
pub(super) struct Parameters {
    #[serde(flatten)]
    reviews: Reviews,
    #[serde(flatten)]
    pub(super) requirements: Requirements,
}

/// The review settings of a ruleset or of classic protection, which differ in one name.
#[derive(Deserialize, Default)]
#[serde(default)]
struct Reviews {
    required_approving_review_count: u32,
    #[serde(alias = "dismiss_stale_reviews_on_push")]
    dismiss_stale_reviews: bool,
    require_last_push_approval: bool,
    bypass_pull_request_allowances: Allowances,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Allowances {
    apps: Vec<Option<AllowedApp>>,
}

#[derive(Deserialize)]
struct AllowedApp {
    id: u64,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct ClassicProtection {
    required_pull_request_reviews: Reviews,
    required_signatures: Switch,
}

#[derive(Deserialize, Default)]
struct Switch {
    enabled: bool,
}

impl Reviews {
    fn rule(&self) -> ReviewRule {
        ReviewRule {
            approvals: self.required_approving_review_count,
            dismisses_stale: self.dismiss_stale_reviews,
            last_push_approval: self.require_last_push_approval,
        }
    }
}

impl Repo {
    /// Reads what protects `branch` now, for [`super::judge`].
    pub async fn protection_facts(&self, branch: &BranchName) -> Result<Facts> {
        let facts =
            |rulesets, classic| Facts { repo: self.id, branch: branch.clone(), rulesets, classic };
        let rules = match self.rules(branch).await {
            Err(Error::PlanLacksFeature) => return Ok(facts(Vec::new(), Classic::NotInPlan)),
            rules => rules?,
        };
        let mut reviews = BTreeMap::<u64, ReviewRule>::new();
        for rule in rules.into_iter().filter(|rule| rule.kind == "pull_request") {
            let review = reviews.entry(rule.ruleset_id).or_default();
            *review = review.and(rule.parameters.unwrap_or_default().reviews.rule());
        }
        let mut rulesets = Vec::new();
        for (id, review) in reviews {
            rulesets.push(Ruleset { id, review, bypass: self.bypass(id).await? });
        }
        Ok(facts(rulesets, self.classic(branch).await?))
    }

    /// Whether `branch`, which need not exist, takes only signed commits. Classic protection shows
    /// only on an existing branch and with an optional permission; a push that it stops fails with
    /// [`crate::Violation::Signatures`].
    pub async fn requires_signed_commits(&self, branch: &BranchName) -> Result<bool> {
        let rules = match self.rules(branch).await {
            Err(Error::PlanLacksFeature) => return Ok(false),
            rules => rules?,
        };
        if rules.iter().any(|rule| rule.kind == "required_signatures") {
            return Ok(true);
        }
        let classic = if_permitted(self.classic_protection(branch).await)?.flatten();
        Ok(classic.is_some_and(|classic| classic.required_signatures.enabled))
    }

    /// Whether a page of the branch's rules links to the next. `None` if no second page can be had.
    pub async fn rules_link_pages(&self, branch: &BranchName) -> Result<Option<bool>> {
        if self.rules(branch).await?.len() < 2 {
            return Ok(None);
        }
        let path = self.path(format!("rules/branches/{}", segment(branch.as_str())));
        let first = Request::get(path).query("per_page", 1);
        Ok(Some(self.send(Purpose::Read, &first).await?.next_page(&first)?.is_some()))
    }

    /// This list is not promised a `Link` header, so only a short page without one ends it.
    pub(super) async fn rules(&self, branch: &BranchName) -> Result<Vec<Rule>> {
        let list = Request::list(self.path(format!("rules/branches/{}", segment(branch.as_str()))));
        let mut rules = Vec::new();
        for number in 1..=MAX_PAGES {
            let reply = self.send(Purpose::Read, &list.clone().query("page", number)).await?;
            let page: Vec<Rule> = reply.json()?;
            let last = page.len() < PAGE_SIZE && reply.next_page(&list)?.is_none();
            rules.extend(page);
            if last {
                return Ok(rules);
            }
        }
        Err(list.too_many_pages())
    }

    async fn bypass(&self, ruleset: u64) -> Result<Bypass> {
        #[derive(Deserialize)]
        struct Details {
            current_user_can_bypass: Option<String>,
        }

        let details = self.read::<Details>(format!("rulesets/{ruleset}")).await;
        let answer = if_permitted(optional(details))?.flatten();
        Ok(match answer.and_then(|details| details.current_user_can_bypass).as_deref() {
            Some("never") => Bypass::Never,
            Some(_) => Bypass::Allowed,
            None => Bypass::Unreadable,
        })
    }

    async fn classic(&self, branch: &BranchName) -> Result<Classic> {
        #[derive(Deserialize)]
        struct Summary {
            protected: bool,
        }

        match self.classic_protection(branch).await {
            Ok(Some(ClassicProtection { required_pull_request_reviews: reviews, .. })) => {
                let mut allowed = reviews.bypass_pull_request_allowances.apps.iter().flatten();
                let app_bypasses = allowed.any(|app| app.id == self.app.0.settings.app_id);
                Ok(Classic::Present { review: reviews.rule(), app_bypasses })
            }
            Ok(None) => Ok(Classic::Absent),
            Err(Error::PlanLacksFeature) => Ok(Classic::NotInPlan),
            // The flag is set by any protection at all, so only its absence tells.
            Err(Error::MissingPermission { .. }) => {
                let path = format!("branches/{}", segment(branch.as_str()));
                let summary = optional(self.read::<Summary>(path).await)?;
                let protected = summary.is_some_and(|summary| summary.protected);
                Ok(if protected { Classic::Unreadable } else { Classic::Absent })
            }
            Err(error) => Err(error),
        }
    }

    async fn classic_protection(&self, branch: &BranchName) -> Result<Option<ClassicProtection>> {
        let path = self.path(format!("branches/{}/protection", segment(branch.as_str())));
        let reply = self.send(Purpose::ReadClassicProtection, &Request::get(path)).await;
        optional(reply)?.map(|reply| reply.json()).transpose()
    }
}
