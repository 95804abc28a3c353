use airlock_domain::{RepoId, UserId};
use airlock_policy::budget::Dollars;
use airlock_proto::v1::outcome::{Dropped, Held, Published};

use super::*;

const LEASE: Duration = Duration::from_secs(30);

fn running() -> Run {
    let mut run = Run {
        id: RunId(1),
        task: "7-abc".parse().unwrap(),
        thread: Thread { repo: RepoId::github(5), number: 7 },
        requester: Person { id: UserId::github(1), login: "alice".into() },
        rules: Vec::new(),
        scope: None,
        resumes: None,
        errand: Errand::default(),
        sandbox_warnings: Vec::new(),
        traceparent: String::new(),
        has_checkpoint: true,
        is_pruned: false,
        call_estimate: 0,
        now: DateTime::UNIX_EPOCH,
        state: State::Queued,
        waiting: Waiting::Worker,
        due_at: DateTime::UNIX_EPOCH,
        base: None,
        epoch: 0,
        lapses: 0,
        claimed_at: None,
        active: Duration::ZERO,
        calls: 0,
        usage: Usage::default(),
        cost: None,
        steps: 0,
        denials: Denials::default(),
        ask: None,
        decision: None,
        decision_epoch: None,
        stop_reason: None,
        detail: String::new(),
        cancelled: false,
        proposal: None,
        outcome: None,
        outcome_version: 0,
    };
    run.claim(LEASE);
    run
}

#[test]
fn a_repeated_or_lowered_report_counts_nothing() {
    let prices = Prices {
        input: Dollars::whole(2),
        output: Dollars::whole(0),
        cache_read: None,
        cache_write: None,
    };
    let mut run = running();
    let mut report =
        |calls, input| run.absorb(calls, Usage { input, ..Usage::default() }, Some(&prices));
    assert_eq!(report(1, 100), Spend { tokens: 100, cost: Money { micros: 200 } });
    assert_eq!(report(1, 100), Spend::default());
    assert_eq!(report(0, 10), Spend::default());
    assert_eq!(report(2, 150).tokens, 50);
    assert_eq!((run.calls, run.cost), (2, Some(Money { micros: 300 })));
    assert!(run.count_step(1, false) && !run.count_step(1, false));
}

#[test]
fn a_lost_call_is_charged_once() {
    let mut run = running();
    run.absorb(1, Usage { input: 100, ..Usage::default() }, None);
    run.call_estimate = 40;
    assert_eq!(run.charge_lost_call(None).tokens, 40);
    assert_eq!(run.charge_lost_call(None), Spend::default());
    assert_eq!((run.calls, run.usage.input), (2, 140));
}

#[test]
fn the_last_reply_is_carried_out_before_a_limit_ends_the_run() {
    let mut run = running();
    run.absorb(60, Usage::default(), None);
    assert_eq!(run.limit_reached(&RunLimits::default(), false), None);
    assert_eq!(run.limit_reached(&RunLimits::default(), true), Some(StopReason::CallLimit));
    run.now += TimeDelta::minutes(30);
    assert_eq!(run.limit_reached(&RunLimits::default(), false), Some(StopReason::TimeLimit));
}

#[test]
fn three_denials_within_a_batch_end_the_run() {
    let mut run = running();
    for (number, denied) in (1..).zip([true, true, true, false]) {
        run.count_step(number, denied);
    }
    assert_eq!(run.limit_reached(&RunLimits::default(), false), Some(StopReason::Denials));
}

#[test]
fn a_lapse_fences_out_the_worker_and_charges_only_the_lease() {
    let mut run = running();
    run.now += TimeDelta::hours(1);
    run.lapse();
    assert_eq!((run.state, run.spent().time), (State::Queued, LEASE));
    for _ in 0..MAX_LAPSES {
        assert_eq!(run.state, State::Queued);
        run.claim(LEASE);
        assert!(run.epoch > 2);
        run.lapse();
    }
    assert_eq!(run.stop_reason, Some(StopReason::WorkerLost));
}

#[test]
fn an_approval_lasts_for_one_claim_and_waiting_for_it_is_free() {
    let mut run = running();
    run.park(v1::Command::default(), Duration::MAX);
    run.now += TimeDelta::hours(1);
    run.decide(v1::CommandDecision { approved: true, ..Default::default() });
    run.claim(LEASE);
    assert!(run.current_decision().is_some());
    assert_eq!(run.spent().time, Duration::ZERO);
    run.release();
    run.claim(LEASE);
    assert!(run.current_decision().is_none());
}

#[test]
fn old_news_of_a_proposal_changes_nothing() {
    let mut run = running();
    assert!(run.settle(2, OutcomeState::Published(Published::default())));
    assert!(!run.settle(1, OutcomeState::Held(Held::default())));
    assert_eq!(
        (run.stop_reason, run.proposal),
        (Some(StopReason::Submitted), Some(Proposal::Published))
    );
    assert!(!run.cancel(StopReason::Stopped, "") && !run.cancelled && !run.is_repeatable());
}

#[test]
fn a_stopped_run_reads_as_stopped_unless_its_push_landed() {
    let after = |outcome| {
        let mut run = running();
        assert!(run.cancel(StopReason::Stopped, ""));
        run.settle(1, outcome);
        run.stop_reason.unwrap()
    };
    assert_eq!(after(OutcomeState::Dropped(Dropped::default())), StopReason::Stopped);
    assert_eq!(after(OutcomeState::Published(Published::default())), StopReason::Submitted);
}

#[test]
fn a_stop_forbids_the_push_of_a_run_that_a_halt_cut_short() {
    let mut run = running();
    run.end(StopReason::Halted, "");
    run.cancel(StopReason::Stopped, "");
    assert!(run.cancelled);
}
