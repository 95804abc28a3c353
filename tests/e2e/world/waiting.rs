//! Waiting for something to happen. Each wait fails at once if a service crashes.

use std::time::Duration;

use airlock_demo::records::{self, Delivery, Run};
use airlock_simulator::github::{Comment, PullRequest, State};
use airlock_store::Signals;

use super::World;

/// Generous, because a loaded machine is no reason to fail.
const TIMEOUT: Duration = Duration::from_secs(120);
/// For the changes that send no signal.
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Whether anything is left that would move without a person.
const BUSY: &str = "select
    exists (select from deliveries where state not in ('done', 'set-aside'))
    or exists (select from runs where state = 'running' or proposal = 'pending'
        or (state = 'queued' and coalesce(waiting, 'worker') = 'worker'))
    or (exists (select from runs where waiting = 'turn')
        and not exists (select from runs where state = 'parked'))
    or exists (select from reports)
    or exists (select from comments where due_at is not null)
    or exists (select from proposals where state in ('ready', 'publishing'))";

impl World {
    pub(crate) async fn within<T>(&self, what: &str, event: impl Future<Output = T>) -> T {
        let failure = tokio::select! {
            outcome = event => return outcome,
            crash = self.stack.crash() => crash.to_string(),
            () = tokio::time::sleep(TIMEOUT) => "it did not come".to_owned(),
        };
        let pool = self.stack.pool();
        let (deliveries, runs) = (records::deliveries(pool).await, records::runs(pool).await);
        panic!("waiting for {what}: {failure}\n{deliveries:#?}\n{runs:#?}");
    }

    /// Until `found` gives a value for the state of GitHub.
    pub(crate) async fn on_github<T>(
        &self,
        what: &str,
        found: impl FnMut(&State) -> Option<T>,
    ) -> T {
        self.within(what, self.github.try_wait_for(TIMEOUT * 2, found)).await.unwrap()
    }

    /// Until `found` gives a value. It is asked again whenever the tables may have changed.
    pub(crate) async fn until<T>(&self, what: &str, found: impl AsyncFn() -> Option<T>) -> T {
        let watch = async {
            let signals = Signals::listen(self.stack.pool()).await.unwrap();
            let mut changes = signals.subscribe(|_| true);
            loop {
                match found().await {
                    Some(value) => return value,
                    None => changes.wait(LOOK_EVERY).await,
                }
            }
        };
        self.within(what, watch).await
    }

    /// The bot's first pull request.
    pub(crate) async fn pull_request(&self) -> PullRequest {
        let bot = self.github.bot();
        let find =
            |state: &State| state.pull_requests().into_iter().find(|pull| pull.author == bot);
        self.on_github("a pull request", find).await
    }

    /// A comment of the bot's that has come to contain `text`.
    pub(crate) async fn bot_says(&self, text: &str) -> Comment {
        let find =
            |state: &State| state.bot_comments().into_iter().find(|it| it.body.contains(text));
        self.on_github(&format!("the bot to say {text:?}"), find).await
    }

    /// What gate made of a comment.
    pub(crate) async fn verdict_on(&self, comment: &Comment) -> Delivery {
        self.finished_delivery(&self.delivery_of(comment).expect("it was announced").guid).await
    }

    pub(crate) async fn finished_delivery(&self, guid: &str) -> Delivery {
        self.until("gate to finish with a delivery", async || {
            let all = records::deliveries(self.stack.pool()).await.unwrap();
            all.into_iter().find(|delivery| delivery.guid == guid && delivery.is_finished())
        })
        .await
    }

    /// The first run that is `wanted`.
    pub(crate) async fn run(&self, wanted: impl Fn(&Run) -> bool) -> Run {
        let find =
            async || records::runs(self.stack.pool()).await.unwrap().into_iter().find(&wanted);
        self.until("a run", find).await
    }

    /// Until nothing more will happen unless a person acts. After this, what has not happened can
    /// be asserted.
    pub(crate) async fn quiet(&self) {
        self.until("all to be quiet", async || {
            let sent = self.github.deliveries().await.len();
            let busy: bool = sqlx::query_scalar(BUSY).fetch_one(self.stack.pool()).await.unwrap();
            (!busy && self.github.read(|state| state.deliveries.len()) == sent).then_some(())
        })
        .await
    }
}
