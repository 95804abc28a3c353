//! Waiting for something to happen. Each wait fails at once if a service crashes.

use std::time::Duration;

use airlock_e2e::records::{self, Delivery, Run};
use airlock_simulator::github::{Comment, PullRequest, State};
use airlock_store::Signals;

use super::comments::{self, Expected, Posted};
use super::{World, idle};

/// Generous, because a loaded machine is no reason to fail.
const TIMEOUT: Duration = Duration::from_secs(120);
/// For the changes that send no signal.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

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

    /// Until `found` gives a value. It is called again whenever the tables may have changed.
    pub(crate) async fn until<T>(&self, what: &str, found: impl AsyncFn() -> Option<T>) -> T {
        let watch = async {
            let signals = Signals::listen(self.stack.pool()).await.unwrap();
            let mut changes = signals.subscribe(|_| true);
            loop {
                match found().await {
                    Some(value) => return value,
                    None => changes.wait(POLL_INTERVAL).await,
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

    /// A comment of the bot's that contains `text`. From now on, all such comments are expected.
    pub(crate) async fn bot_says(&self, text: &str) -> Comment {
        self.expect(Expected { thread: None, text: text.into() });
        let find =
            |state: &State| state.bot_comments().into_iter().find(|it| it.body.contains(text));
        self.on_github(&format!("the bot to say {text:?}"), find).await
    }

    /// Like [`Self::bot_says`], for a reply in a review thread.
    pub(crate) async fn bot_replies(&self, text: &str) -> String {
        self.expect(Expected { thread: None, text: text.into() });
        let bot = self.github.bot();
        let find = |state: &State| {
            let posted = comments::posted_by(&bot, state).into_iter();
            posted.filter_map(Posted::into_reply).find(|body| body.contains(text))
        };
        self.on_github(&format!("the bot to reply {text:?}"), find).await
    }

    /// Gate's decision on the webhook for a comment.
    pub(crate) async fn verdict_on(&self, comment: &Comment) -> Delivery {
        self.finished_delivery(&self.delivery_of(comment).expect("the comment sent a webhook").guid)
            .await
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
        let is_idle = async || idle::is_idle(&self.stack, &self.github).await.then_some(());
        self.until("all to be quiet", is_idle).await;
    }
}
