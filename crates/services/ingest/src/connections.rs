//! A limit on open connections that idle senders cannot use to keep the forge out. A new connection
//! is always accepted, and the one that has gone longest without a delivery is evicted.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio_util::sync::CancellationToken;

/// Well below the usual limit of 1,024 open files.
const MAX_CONNECTIONS: usize = 512;

#[derive(Default)]
struct Slots {
    last_id: u64,
    /// When each connection was opened or last delivered, and how to evict it.
    open: HashMap<u64, (Instant, CancellationToken)>,
}

#[derive(Clone, Default)]
pub(crate) struct ConnectionLimit(Arc<Mutex<Slots>>);

/// One connection's place under the limit, which is freed when dropped.
pub(crate) struct Slot {
    limit: ConnectionLimit,
    id: u64,
    pub(crate) evicted: CancellationToken,
}

impl ConnectionLimit {
    pub(crate) fn admit(&self) -> Slot {
        let mut slots = self.slots();
        if slots.open.len() >= MAX_CONNECTIONS {
            let stalest = slots.open.iter().min_by_key(|(id, (since, _))| (*since, **id));
            let stalest = stalest.map(|(id, _)| *id);
            if let Some((_, evicted)) = stalest.and_then(|id| slots.open.remove(&id)) {
                evicted.cancel();
            }
        }
        slots.last_id += 1;
        let (id, evicted) = (slots.last_id, CancellationToken::new());
        slots.open.insert(id, (Instant::now(), evicted.clone()));
        Slot { limit: self.clone(), id, evicted }
    }

    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot {
    pub(crate) fn note_delivery(&self) {
        if let Some((since, _)) = self.limit.slots().open.get_mut(&self.id) {
            *since = Instant::now();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.limit.slots().open.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn at_the_limit_the_stalest_connection_is_evicted() {
        let limit = ConnectionLimit::default();
        let slots: Vec<_> = (0..MAX_CONNECTIONS).map(|_| limit.admit()).collect();
        let evicted = || slots.iter().filter(|slot| slot.evicted.is_cancelled()).count();
        assert_eq!(evicted(), 0);
        slots[0].note_delivery();
        drop(limit.admit());
        assert!(slots[1].evicted.is_cancelled());
        drop(limit.admit());
        assert_eq!(evicted(), 1);
    }
}
