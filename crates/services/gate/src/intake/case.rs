//! One delivery being acted on. However it ends, it ends in one transaction, which uses up the
//! person's act and finishes the delivery; so a repeat, by any replica, does nothing twice.

use std::time::Duration;

use airlock_config::Config;
use airlock_domain::ErrorCode;
use airlock_policy::act::Act;
use airlock_policy::admission::{Decision, decide};
use airlock_policy::event::{Event, EventKind, Ignored, Sender, Verdict};
use airlock_policy::webhook::{self, Reading};
use airlock_policy::{Access, Policy};
use airlock_proto::Fault;
use airlock_report::{Content, Notice};
use airlock_store::audit::{self, Entry};
use airlock_store::tables::tasks;
use chrono::{DateTime, Utc};
use serde_json::json;

use super::checks;
use super::confirm::{self, Confirmation, Confirmed};
use super::lanes::{Delivery, Lane, Next};
use super::{orders, proactive, request};
use crate::context::{GATE, Gate, Result, Tx};
use crate::{brakes, reports};

const THREAD_LOCK: i32 = 0x4149_0004;

pub(super) struct Case<'a> {
    pub(super) gate: &'a Gate,
    pub(super) config: &'a Config,
    pub(super) policy: &'a Policy,
    pub(super) delivery: &'a Delivery,
    /// What the delivery claims, until [`confirm`] has corrected it.
    pub(super) event: Event,
}

pub(super) async fn handle(gate: &Gate, delivery: &Delivery) -> Result<Next> {
    let config = &gate.config.get();
    let Ok(Reading::Event(event)) = webhook::read(&delivery.event, &delivery.body) else {
        return Err(Fault::refused(
            ErrorCode::Unreadable,
            "The delivery no longer reads as an event.",
        )
        .into());
    };
    let Some(policy) = config.policy_of(event.thread.repo) else {
        return Ok(Next::Wait(config.gate.lease));
    };
    let mut case = Case { gate, config, policy, delivery, event: *event };
    if let Some(claimed) = &case.event.topic.task
        && tasks::is_being_published(&gate.pool, claimed).await?
    {
        return Ok(Next::Wait(Duration::from_millis(500)));
    }
    case.event.topic.task = tasks::of_pull_request(&gate.pool, case.event.thread).await?;
    match delivery.lane {
        Lane::Urgent => orders::unconfirmed(&case).await,
        _ if case.event.kind == EventKind::Checked => checks::follow_up(case).await,
        Lane::Assess if !proactive::may_spend(&case).await? => Ok(Next::Wait(config.gate.lease)),
        Lane::Ordered | Lane::Assess => case.confirm_and_act().await,
    }
}

impl Case<'_> {
    async fn confirm_and_act(mut self) -> Result<Next> {
        if self.event.kind == EventKind::Closed {
            orders::closed_in_turn(&self).await?;
        }
        if self.event.topic.task.is_some()
            && matches!(self.event.kind, EventKind::Closed | EventKind::Reviewed { .. })
        {
            brakes::refresh_pull_request(self.gate, self.event.thread, self.policy).await?;
        }
        match self.decide(Access::Write) {
            Decision::Closed => return self.finish_alone(Verdict::Accepted, "closed").await,
            Decision::Reviewed => return self.finish_alone(Verdict::Ignored, "review").await,
            _ => {}
        }
        let confirmed = match confirm::confirm(&mut self).await? {
            Confirmation::Confirmed(confirmed) => confirmed,
            Confirmation::Edited(access) => return self.edited(access).await,
            Confirmation::Unconfirmed => {
                return self.finish_alone(Verdict::Rejected, "unconfirmed").await;
            }
        };
        self.act(&confirmed).await
    }

    async fn act(&self, confirmed: &Confirmed) -> Result<Next> {
        match self.decide(confirmed.access()) {
            Decision::Accept(requester, trigger) => {
                request::admit(self, confirmed, &requester, trigger).await
            }
            Decision::Assess(_) if self.delivery.lane != Lane::Assess => {
                Ok(Next::MoveTo(Lane::Assess))
            }
            Decision::Assess(assessable) => proactive::assess(self, confirmed, &assessable).await,
            Decision::Obey(person, command) => {
                orders::obey(self, confirmed, &person, &command).await
            }
            Decision::Refuse(refusal) => orders::refuse(self, confirmed, refusal).await,
            Decision::Ignore(reason) => self.finish_alone(Verdict::Ignored, reason.as_str()).await,
            Decision::Closed | Decision::Reviewed | Decision::Checked => {
                self.finish_alone(Verdict::Ignored, "review").await
            }
        }
    }

    /// GitHub has another text than the delivery, so nothing starts. If that text asks for something
    /// too, the person deserves to hear why nothing happened.
    async fn edited(&self, access: Access) -> Result<Next> {
        let mut tx = self.begin().await?;
        let asks = matches!(
            self.decide(access),
            Decision::Accept(..) | Decision::Obey(..) | Decision::Refuse(_)
        );
        if asks && !self.is_used(&mut tx, &self.act_of_sender()).await? {
            self.react(&mut tx).await?;
            self.answer(&mut tx, Notice::Edited).await?;
        }
        self.finish(tx, Verdict::Rejected, Ignored::Edit.as_str()).await
    }

    pub(super) fn decide(&self, access: Access) -> Decision {
        decide(&self.event, self.policy, &self.config.github.bot, access)
    }

    pub(super) fn act_of_sender(&self) -> Act {
        Act::of(&self.event)
    }

    /// Cases on one thread take turns from here to their commit.
    pub(super) async fn begin(&self) -> Result<Tx> {
        let mut tx = self.gate.pool.begin().await?;
        let thread = format!("{}#{}", self.event.thread.repo, self.event.thread.number);
        sqlx::query("select pg_advisory_xact_lock($1, hashtext($2))")
            .bind(THREAD_LOCK)
            .bind(thread)
            .execute(&mut *tx)
            .await?;
        Ok(tx)
    }

    pub(super) async fn is_used(&self, db: &mut sqlx::PgConnection, act: &Act) -> Result<bool> {
        let earlier = sqlx::query_scalar(
            "select repeatable_at from acts where repository_id = $1 and key = $2",
        );
        let earlier: Vec<Option<DateTime<Utc>>> =
            earlier.bind(self.event.thread.repo).bind(&act.key).fetch_all(db).await?;
        Ok(earlier.into_iter().any(|at| act.repeats(at)))
    }

    /// False if the act was used up before.
    pub(super) async fn use_up(&self, tx: &mut Tx, act: &Act) -> Result<bool> {
        if self.is_used(tx, act).await? {
            return Ok(false);
        }
        let insert =
            sqlx::query("insert into acts (repository_id, key, repeatable_at) values ($1, $2, $3)");
        insert
            .bind(self.event.thread.repo)
            .bind(&act.key)
            .bind(act.repeatable_at)
            .execute(&mut **tx)
            .await?;
        Ok(true)
    }

    /// Shows the sender that they were heard.
    pub(super) async fn react(&self, tx: &mut Tx) -> Result<()> {
        let Some(subject) = self.event.subject() else { return Ok(()) };
        reports::send(tx, self.event.thread, self.report_key("seen"), Content::Seen(subject))
            .await
    }

    pub(super) async fn answer(
        &self,
        tx: &mut Tx,
        notice: Notice,
    ) -> Result<()> {
        reports::send(
            tx,
            self.event.thread,
            self.report_key("notice"),
            Content::Notice(notice),
        )
        .await
    }

    fn report_key(&self, kind: &str) -> String {
        format!("{kind}:{}:{}", self.event.thread.repo, self.act_of_sender().name())
    }

    pub(super) async fn duplicate(&self, tx: Tx) -> Result<Next> {
        self.finish(tx, Verdict::Duplicate, "same-act").await
    }

    pub(super) async fn finish_alone(&self, verdict: Verdict, reason: &str) -> Result<Next> {
        self.finish(self.gate.pool.begin().await?, verdict, reason).await
    }

    /// Commits the case, unless a stop or another replica finished the delivery first.
    pub(super) async fn finish(&self, mut tx: Tx, verdict: Verdict, reason: &str) -> Result<Next> {
        let Delivery { id, guid, event, lane, .. } = self.delivery;
        let finish = sqlx::query(
            "update deliveries set state = 'done', verdict = $3, reason = $4 where id = $1 and state = $2",
        );
        if finish
            .bind(id)
            .bind(lane)
            .bind(verdict.as_str())
            .bind(reason)
            .execute(&mut *tx)
            .await?
            .rows_affected()
            == 1
        {
            let details = json!({"delivery": guid, "event": event, "thread": self.event.thread, "reason": reason});
            self.gate
                .audit
                .write(
                    &mut *tx,
                    Entry::new(self.sender(), "decision", verdict.as_str()).details(details),
                )
                .await?;
            tx.commit().await?;
            airlock_runtime::metrics::DELIVERIES.count([verdict.as_str()]);
            tracing::info!(verdict = verdict.as_str(), reason, "delivery finished");
        }
        Ok(Next::Finished)
    }

    /// As the audit log names them.
    pub(super) fn sender(&self) -> String {
        match &self.event.sender {
            Sender::Person(person) => audit::person(person),
            Sender::Bot | Sender::Ghost => GATE.to_owned(),
        }
    }
}
