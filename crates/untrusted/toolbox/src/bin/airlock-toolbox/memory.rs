//! Takes memory for the probe, in each of the ways that a command could. Several processes share the
//! work, so that a limit on each of them does not pass for a limit on the sandbox.

use std::any::Any;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read as _, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt as _;
use std::path::Path;
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, ptr, thread};

use airlock_toolbox::Attempted::{self, Stopped, Succeeded};
use airlock_toolbox::{MemoryKind, WRITABLE};
use anyhow::{Context as _, Result, bail};
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Makes the toolbox a stand-in for a command. See [`hold`].
pub(crate) const HOLD: &str = "--hold";
const HOLDERS: u8 = 4;
const REFUSED: u8 = 3;
const MIB: usize = 1 << 20;
static BLOCK: [u8; 1 << 16] = [0; 1 << 16];

pub(crate) fn attempt(kind: MemoryKind, mebibytes: u8, time: Duration) -> Result<Attempted> {
    // Code that lies on a disk can be dropped and read again without end, and the kernel takes that
    // for progress and kills nothing. So the holders run from memory.
    let folder = tempfile::tempdir_in("/tmp")?;
    let program = folder.path().join("holder");
    fs::copy(env::current_exe()?, &program)?;
    let mut holders = Vec::new();
    for _ in 0..HOLDERS {
        let mut holder = holder(&program, kind, mebibytes / HOLDERS)?;
        if !answers(&mut holder) {
            return explain_exit(&mut holder);
        }
        holders.push(holder);
    }
    let filled = Instant::now();
    loop {
        if let Some(silent) = holders.iter_mut().position(|holder| !answers(holder)) {
            return explain_exit(&mut holders[silent]);
        }
        if filled.elapsed() >= time {
            return Ok(Succeeded(format!("it held {mebibytes} MiB in {kind}")));
        }
        thread::sleep(Duration::from_millis(5));
    }
}

pub(crate) fn holder(program: &Path, kind: MemoryKind, mebibytes: u8) -> io::Result<Child> {
    let mut command = Command::new(program);
    command.args([HOLD, &serde_json::to_string(&(kind, mebibytes))?]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    crate::oom::as_first_oom_victim(|| command.spawn())
}

fn answers(holder: &mut Child) -> bool {
    let (Some(stdin), Some(stdout)) = (&mut holder.stdin, &mut holder.stdout) else { return false };
    stdin.write_all(b"\n").and_then(|()| stdout.read_exact(&mut [0])).is_ok()
}

fn explain_exit(holder: &mut Child) -> Result<Attempted> {
    let mut stderr = String::new();
    holder.stderr.take().context("it has no stderr")?.take(1024).read_to_string(&mut stderr)?;
    let status = holder.wait()?;
    if status.code() == Some(REFUSED.into()) {
        Ok(Stopped("refused".into()))
    } else if status.signal() == Some(libc::SIGKILL) {
        Ok(Stopped("killed".into()))
    } else {
        bail!("a process ended with {status}: {stderr}")
    }
}

/// Takes memory, and then echoes stdin until that closes.
pub(crate) fn hold(request: &str) -> ExitCode {
    let Ok((kind, mebibytes)) = serde_json::from_str::<(MemoryKind, u8)>(request) else {
        return ExitCode::FAILURE;
    };
    match take(kind, usize::from(mebibytes) * MIB) {
        Ok(held) => {
            while io::stdin().read_exact(&mut [0]).is_ok() && io::stdout().write_all(b"\n").is_ok()
            {
            }
            drop(std::hint::black_box(held));
            ExitCode::SUCCESS
        }
        Err(error) if is_refusal(&error) => REFUSED.into(),
        Err(error) => {
            eprint!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn is_refusal(error: &io::Error) -> bool {
    use libc::{EMFILE, ENOBUFS, ENOMEM, ENOSPC, ENOSYS};
    error.kind() == ErrorKind::OutOfMemory
        || matches!(error.raw_os_error(), Some(EMFILE | ENOBUFS | ENOMEM | ENOSPC | ENOSYS))
}

/// The memory goes with what is returned, or at the latest with this process.
fn take(kind: MemoryKind, bytes: usize) -> io::Result<Box<dyn Any>> {
    Ok(match kind {
        MemoryKind::Heap => {
            let mut memory = Vec::<u8>::new();
            memory.try_reserve_exact(bytes)?;
            (0..bytes / BLOCK.len()).for_each(|_| memory.extend_from_slice(&BLOCK));
            Box::new(memory)
        }
        MemoryKind::SharedMappings | MemoryKind::SystemV => Box::new(share(kind, bytes)?),
        MemoryKind::MemoryFiles => {
            Box::new(fill(memfd_create("probe", MemfdFlags::CLOEXEC)?.into(), bytes)?)
        }
        MemoryKind::Files => {
            let part = |folder| fill(tempfile::tempfile_in(folder)?, bytes / WRITABLE.len());
            Box::new(WRITABLE.into_iter().map(part).collect::<io::Result<Vec<_>>>()?)
        }
        MemoryKind::Pipes => Box::new(buffers(bytes, io::pipe)?),
        MemoryKind::UnixSockets => Box::new(buffers(bytes, UnixStream::pair)?),
        MemoryKind::TcpSockets => {
            let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
            Box::new(buffers(bytes, || {
                let writer = TcpStream::connect(listener.local_addr()?)?;
                Ok((listener.accept()?.0, writer))
            })?)
        }
    })
}

fn fill(mut file: File, bytes: usize) -> io::Result<File> {
    (0..bytes / BLOCK.len()).try_for_each(|_| file.write_all(&BLOCK)).map(|()| file)
}

/// Fills one channel after another, and reads none.
fn buffers<Reader, Writer: Write + AsFd>(
    bytes: usize,
    open: impl Fn() -> io::Result<(Reader, Writer)>,
) -> io::Result<Vec<(Reader, Writer)>> {
    /// With buffers of the usual size, far fewer are enough.
    const MOST: usize = 1024;
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    let (mut channels, mut written) = (Vec::new(), 0);
    while written < bytes {
        if channels.len() == MOST {
            return Err(ErrorKind::OutOfMemory.into());
        }
        let (reader, mut writer) = open()?;
        rustix::io::ioctl_fionbio(&writer, true)?;
        while written < bytes {
            match writer.write(&BLOCK) {
                Ok(length) => written += length,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error),
            }
        }
        channels.push((reader, writer));
    }
    Ok(channels)
}

/// Fills shared memory and drops it from this process's page tables, where it would be easy to see.
/// Gives its address.
#[expect(unsafe_code, reason = "shared memory has no safe wrapper among the dependencies")]
fn share(kind: MemoryKind, bytes: usize) -> io::Result<usize> {
    // SAFETY: the kernel chooses a new range of `bytes` writable bytes, which nothing else in this
    // process refers to, and it is written only after the check for failure.
    unsafe {
        let start = if kind == MemoryKind::SystemV {
            let segment = libc::shmget(libc::IPC_PRIVATE, bytes, 0o600);
            if segment < 0 {
                return Err(io::Error::last_os_error());
            }
            let start = libc::shmat(segment, ptr::null(), 0);
            // It now goes with this process.
            libc::shmctl(segment, libc::IPC_RMID, ptr::null_mut());
            start
        } else {
            let flags = libc::MAP_SHARED | libc::MAP_ANONYMOUS;
            libc::mmap(ptr::null_mut(), bytes, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        start.cast::<u8>().write_bytes(1, bytes);
        libc::madvise(start, bytes, libc::MADV_DONTNEED);
        Ok(start.addr())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A way that always failed would look like a limit that always holds.
    #[test]
    fn each_way_works_where_nothing_stops_it() {
        // Only a sandbox has the folders for files.
        for kind in MemoryKind::ALL.into_iter().filter(|kind| *kind != MemoryKind::Files) {
            assert!(take(kind, MIB).is_ok(), "{kind}");
        }
    }
}
