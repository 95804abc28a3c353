//! Chooses the step that answers a request.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::future::{BoxFuture, FutureExt, ready};

use super::{Request, Step};

const DEFAULT_REPLY: &str = "I have nothing more to do.";

#[derive(Clone, Copy)]
pub(super) enum Audience {
    WithTools,
    WithoutTools,
}

pub(super) enum Source {
    Script(Vec<Step>),
    Driver(Arc<dyn Fn(Request) -> BoxFuture<'static, Step> + Send + Sync>),
}

impl Source {
    pub(super) fn script(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::Script(steps.into_iter().collect())
    }
}

struct Entry {
    audience: Audience,
    needle: String,
    source: Source,
}

impl Entry {
    fn matches(&self, request: &Request) -> bool {
        let has_needle = |text: &str| text.contains(&self.needle);
        match (self.audience, request.tools().is_empty()) {
            (Audience::WithTools, false) => has_needle(request.prompt()),
            (Audience::WithoutTools, true) => {
                has_needle(request.system()) || request.user_texts().into_iter().any(has_needle)
            }
            _ => false,
        }
    }
}

#[derive(Default)]
pub(super) struct Scripts(Mutex<Vec<Entry>>);

impl Scripts {
    pub(super) fn add(&self, audience: Audience, needle: &str, source: Source) {
        self.entries().push(Entry { audience, needle: needle.to_owned(), source });
    }

    pub(super) fn next_step(&self, request: &Request) -> BoxFuture<'static, Step> {
        let mut entries = self.entries();
        // On a tie, `max_by_key` gives the last.
        let matching = entries.iter_mut().filter(|entry| entry.matches(request));
        let step = match matching
            .max_by_key(|entry| !entry.needle.is_empty())
            .map(|entry| &mut entry.source)
        {
            Some(Source::Script(steps)) => take_step(steps, request.turn()),
            Some(Source::Driver(choose)) => {
                let (choose, request) = (choose.clone(), request.clone());
                // Called later, outside the lock, so that a driver can add scripts.
                return async move { choose(request).await }.boxed();
            }
            None => None,
        };
        ready(step.unwrap_or_else(|| Step::text(DEFAULT_REPLY))).boxed()
    }

    fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The step that follows `turns` finished turns. A fault is taken out of the script.
fn take_step(steps: &mut Vec<Step>, turns: usize) -> Option<Step> {
    let lasting = steps.iter().enumerate().filter(|(_, step)| step.fault.is_none());
    let place = std::iter::once(0).chain(lasting.map(|(place, _)| place + 1)).nth(turns)?;
    let step = steps.get(place)?;
    Some(if step.fault.is_some() { steps.remove(place) } else { step.clone() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_can_be_replayed_and_faults_cannot() {
        let (first, fault, second) = (Step::text("1"), Step::http_error(500), Step::text("2"));
        let mut steps = vec![first.clone(), fault.clone(), second.clone()];
        let played = [0, 0, 1, 1, 0, 2, 9].map(|turns| take_step(&mut steps, turns));
        let first = Some(first);
        assert_eq!(
            played,
            [first.clone(), first.clone(), Some(fault), Some(second), first, None, None]
        );
    }
}
