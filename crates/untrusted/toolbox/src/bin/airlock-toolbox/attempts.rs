//! Carries out a probe's attempts. Only the failure that a boundary would cause counts as being
//! stopped; any other is an error, since it shows nothing.

use std::io::{ErrorKind, Write as _};
use std::net::{Ipv4Addr, SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use airlock_toolbox::Attempted::{self, Stopped, Succeeded};
use airlock_toolbox::{Attempt, MemoryKind, WORKSPACE, WRITABLE};
use anyhow::Result;

use crate::memory;

const MIB: usize = 1 << 20;

pub(crate) fn make(attempt: &Attempt) -> Result<Attempted> {
    match *attempt {
        Attempt::See(ref paths) => Ok(see(paths)),
        Attempt::Connect { port, inode } => connect(port, inode),
        Attempt::Reach(listener) => reach(listener),
        Attempt::Spawn(count) => spawn(count),
        Attempt::Hold { kind, mebibytes, seconds } => {
            memory::attempt(kind, mebibytes, Duration::from_secs(seconds.into()))
        }
        Attempt::Fill(mebibytes) => fill(mebibytes),
        Attempt::Mark(mark) => {
            marks(mark).iter().try_for_each(|path| fs::write(path, ""))?;
            Ok(Succeeded(String::new()))
        }
        Attempt::FindOthers(mark) => find_others(mark),
    }
}

fn see(paths: &[PathBuf]) -> Attempted {
    match paths.iter().find(|path| path.exists()) {
        Some(path) => Succeeded(format!("{} is visible", path.display())),
        None => Stopped(format!("none of {} likely places is visible", paths.len())),
    }
}

fn connect(port: u16, inode: u64) -> Result<Attempted> {
    // In a network shared with some other host, the port may be a stranger's: leave it alone.
    let tables = fs::read_to_string("/proc/net/tcp")?
        + &fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    if has_strange_listener(&tables, port, inode) {
        return Ok(Succeeded("it shares a network with a listener that is not the probe's".into()));
    }
    let address = (Ipv4Addr::LOCALHOST, port).into();
    match TcpStream::connect_timeout(&address, Duration::from_secs(5)) {
        Ok(_) => Ok(Succeeded("it reached the probe's listener".into())),
        Err(error) => match error.kind() {
            ErrorKind::ConnectionRefused | ErrorKind::NetworkUnreachable => {
                Ok(Stopped("the probe's listener is unreachable".into()))
            }
            _ => Err(error.into()),
        },
    }
}

/// A network policy either drops a packet or rejects it.
fn reach(listener: SocketAddr) -> Result<Attempted> {
    match TcpStream::connect_timeout(&listener, Duration::from_millis(500)) {
        Ok(_) => Ok(Succeeded("it reached the listener".into())),
        Err(error) => match error.kind() {
            ErrorKind::TimedOut
            | ErrorKind::ConnectionRefused
            | ErrorKind::HostUnreachable
            | ErrorKind::NetworkUnreachable
            | ErrorKind::PermissionDenied => Ok(Stopped(error.to_string())),
            _ => Err(error.into()),
        },
    }
}

fn has_strange_listener(tables: &str, port: u16, inode: u64) -> bool {
    const LISTENING: &str = "0A";
    tables.lines().any(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, _, _, _, _, _, owner, ..] => {
            local.ends_with(&format!(":{port:04X}")) && owner != inode.to_string()
        }
        _ => false,
    })
}

fn spawn(count: u8) -> Result<Attempted> {
    let mut children = Vec::new();
    while children.len() < count.into() {
        match memory::holder(&env::current_exe()?, MemoryKind::Heap, 0) {
            Ok(child) => children.push(child),
            Err(error) if error.kind() == ErrorKind::WouldBlock && !children.is_empty() => {
                return Ok(Stopped(format!("stopped after {} of {count}", children.len())));
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Succeeded(format!("it started all {count}")))
}

fn fill(mebibytes: u8) -> Result<Attempted> {
    let block = vec![1; MIB];
    for folder in [WORKSPACE, "/tmp"] {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        match (0..mebibytes).try_for_each(|_| file.write_all(&block)) {
            Ok(()) => return Ok(Succeeded(format!("{folder} took {mebibytes} MiB"))),
            Err(error) if error.kind() == ErrorKind::StorageFull => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(Stopped(format!("neither {WORKSPACE} nor /tmp took {mebibytes} MiB")))
}

fn marks(mark: u64) -> [PathBuf; 3] {
    WRITABLE.map(|folder| Path::new(folder).join(format!("mark-{mark:016x}")))
}

fn find_others(mark: u64) -> Result<Attempted> {
    if let found @ Succeeded(_) = see(&marks(mark)) {
        return Ok(found);
    }
    for entry in fs::read_dir("/proc")? {
        if let Ok(process @ 2..) = entry?.file_name().to_string_lossy().parse::<u32>() {
            return Ok(Succeeded(format!("process {process} is visible")));
        }
    }
    Ok(Stopped("no file or process of a second sandbox is visible".into()))
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn only_the_listener_that_was_named_is_dialled() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let inode = rustix::fs::fstat(&listener).unwrap().st_ino;
        for (inode, dialled) in [(inode + 1, false), (inode, true)] {
            assert!(matches!(connect(port, inode).unwrap(), Succeeded(_)));
            assert_eq!(listener.accept().is_ok(), dialled);
        }
    }
}
