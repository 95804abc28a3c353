//! When memory runs out, the kernel should pick a command and not the toolbox.

use std::fs::{self, File};
use std::os::unix::fs::FileExt as _;
use std::sync::OnceLock;

const SCORE: &str = "/proc/self/oom_score_adj";

/// The toolbox's own score: its file, and what it said at the start.
static OWN: OnceLock<(File, Vec<u8>)> = OnceLock::new();

/// Only a process that is still dumpable may open the file.
pub(crate) fn prepare() {
    if let (Ok(file), Ok(usual)) = (File::options().write(true).open(SCORE), fs::read(SCORE)) {
        _ = OWN.set((file, usual));
    }
}

/// The process that `start` spawns inherits the highest OOM score, so even its first child has it.
pub(crate) fn as_first_oom_victim<T>(start: impl FnOnce() -> T) -> T {
    let Some((file, usual)) = OWN.get() else { return start() };
    _ = file.write_at(b"1000", 0);
    let started = start();
    _ = file.write_at(usual, 0);
    started
}
