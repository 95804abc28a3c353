//! Has the kernel say whether any file was written, so that the many commands that change nothing
//! cost no look at the workspace, however large it is.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::{fs, io};

use airlock_toolbox::WORKSPACE;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// The host limits watches for each user, and all sandboxes are one user.
const MAX_FOLDERS: usize = 10_000;

#[derive(Default)]
pub(super) enum Watcher {
    #[default]
    NotYet,
    Watching(OwnedFd),
    Unable,
}

impl Watcher {
    /// Whether anything was written since the last call. `None` if it cannot tell.
    pub(super) fn saw_a_write(&mut self) -> Option<bool> {
        let seen = match self {
            Self::NotYet => start().map(|queue| *self = Self::Watching(queue)).map(|()| None),
            Self::Watching(queue) => drain(queue).map(Some),
            Self::Unable => Ok(None),
        };
        seen.inspect_err(|_| *self = Self::Unable).ok()?
    }
}

fn start() -> io::Result<OwnedFd> {
    let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
    watch_every_folder(&queue).map(|()| queue)
}

fn drain(queue: &OwnedFd) -> io::Result<bool> {
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let (mut events, mut seen) = (inotify::Reader::new(queue, &mut buffer), None);
    loop {
        match events.next() {
            Ok(event) => *seen.get_or_insert(ReadFlags::empty()) |= event.events(),
            Err(Errno::AGAIN) => break,
            Err(error) => return Err(error.into()),
        }
    }
    if seen.is_some_and(|seen| seen.intersects(ReadFlags::ISDIR | ReadFlags::QUEUE_OVERFLOW)) {
        watch_every_folder(queue)?;
    }
    Ok(seen.is_some())
}

fn watch_every_folder(queue: &OwnedFd) -> io::Result<()> {
    // Closing counts, since a write through a mapping leaves no other trace.
    let writes = WatchFlags::MODIFY
        | WatchFlags::CLOSE_WRITE
        | WatchFlags::ATTRIB
        | WatchFlags::CREATE
        | WatchFlags::DELETE
        | WatchFlags::MOVE;
    let mut folders = vec![PathBuf::from(WORKSPACE)];
    for _ in 0..=MAX_FOLDERS {
        let Some(folder) = folders.pop() else { return Ok(()) };
        inotify::add_watch(queue, &folder, writes | WatchFlags::DONT_FOLLOW)?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() && entry.file_name() != ".git" {
                folders.push(entry.path());
            }
        }
    }
    Err(io::Error::other("too many folders"))
}
