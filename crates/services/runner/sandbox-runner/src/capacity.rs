//! Counts sessions. Not a semaphore, because the limit can be edited and nobody waits.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};

use airlock_domain::ErrorCode;
use airlock_proto::Fault;
use airlock_runtime::metrics::SANDBOXES;

#[derive(Default)]
pub(crate) struct Capacity(AtomicUsize);

/// Given back when it is dropped.
pub(crate) struct Slot<'a>(&'a Capacity);

impl Capacity {
    pub(crate) fn take(&self, limit: NonZeroUsize) -> Result<Slot<'_>, Fault> {
        let (taken_before, slot) = (self.0.fetch_add(1, Ordering::Relaxed), Slot(self));
        (taken_before < limit.get()).then_some(slot).ok_or_else(|| {
            let message = format!("This runner has its {limit} sandboxes (`sandbox.capacity`).");
            Fault::transient(ErrorCode::RunnerFull, message)
        })
    }

    pub(crate) fn set_gauges(&self, limit: NonZeroUsize) {
        let busy = self.0.load(Ordering::Relaxed);
        SANDBOXES.set(["busy"], busy);
        SANDBOXES.set(["free"], limit.get().saturating_sub(busy));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_sub(1, Ordering::Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_runner_refuses_until_a_slot_is_given_back() {
        let capacity = Capacity::default();
        let slot = capacity.take(NonZeroUsize::MIN).unwrap();
        assert!(capacity.take(NonZeroUsize::MIN).is_err_and(|fault| fault.is_retryable()));
        drop(slot);
        assert!(capacity.take(NonZeroUsize::MIN).is_ok());
    }
}
