//! A bound on connections that idle senders cannot use to keep GitHub out: a newcomer always gets a
//! seat, and whoever has gone longest without a delivery loses theirs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use tokio_util::sync::CancellationToken;

/// Well below the usual limit of 1,024 open files.
const SEATS: usize = 512;

#[derive(Default)]
struct Room {
    last_number: u64,
    seated: HashMap<u64, (Instant, CancellationToken)>,
}

#[derive(Clone, Default)]
pub(crate) struct Seats(Arc<Mutex<Room>>);

pub(crate) struct Seat {
    seats: Seats,
    number: u64,
    pub(crate) lost: CancellationToken,
}

impl Seats {
    pub(crate) fn take(&self) -> Seat {
        let mut room = self.room();
        if room.seated.len() >= SEATS {
            let stalest = room.seated.iter().min_by_key(|(number, (since, _))| (*since, **number));
            let stalest = stalest.map(|(number, _)| *number);
            if let Some((_, lost)) = stalest.and_then(|number| room.seated.remove(&number)) {
                lost.cancel();
            }
        }
        room.last_number += 1;
        let (number, lost) = (room.last_number, CancellationToken::new());
        room.seated.insert(number, (Instant::now(), lost.clone()));
        Seat { seats: self.clone(), number, lost }
    }

    fn room(&self) -> MutexGuard<'_, Room> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Seat {
    pub(crate) fn renew(&self) {
        if let Some((since, _)) = self.seats.room().seated.get_mut(&self.number) {
            *since = Instant::now();
        }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.seats.room().seated.remove(&self.number);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_room_loses_its_stalest_connection() {
        let seats = Seats::default();
        let seated: Vec<_> = (0..SEATS).map(|_| seats.take()).collect();
        let lost = || seated.iter().filter(|seat| seat.lost.is_cancelled()).count();
        assert_eq!(lost(), 0);
        seated[0].renew();
        drop(seats.take());
        assert!(seated[1].lost.is_cancelled());
        drop(seats.take());
        assert_eq!(lost(), 1);
    }
}
