//! A worker's lease on a run: it claims the run, records its progress, watches for a stop, and
//! finishes. The lease's `epoch` is a fencing token, which each write must match.

mod checkpoint;
mod claim;
mod denials;
mod environment;
mod finish;
mod granted;
mod record;
mod watch;

pub(crate) use claim::claim;
pub(crate) use finish::finish;
pub(crate) use record::record;
pub(crate) use watch::watch;
