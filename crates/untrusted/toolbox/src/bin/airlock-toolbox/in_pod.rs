//! The toolbox's extra modes in a Kubernetes pod.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read as _};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt as _;
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use airlock_toolbox::pod::{BUILDING, OutputCipher, TERMINATION_LOG, TOOLBOX, WORKSPACE_FOLDER};
use airlock_toolbox::{MAX_CHUNK_BYTES, WORKSPACE, layer};
use anyhow::{Context as _, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// A runner that dies before it attaches never closes stdin.
const ATTACH_TIMEOUT: Timespec = Timespec { tv_sec: 120, tv_nsec: 0 };

pub(crate) fn provision(layers: &[String]) -> Result<()> {
    fs::copy(std::env::current_exe()?, TOOLBOX).context("cannot copy the toolbox")?;
    fs::create_dir(Path::new(WORKSPACE).join(WORKSPACE_FOLDER))?;
    if Path::new(BUILDING).exists() {
        fs::create_dir(Path::new(BUILDING).join(WORKSPACE_FOLDER))?;
    }
    let mut stdin = BufReader::with_capacity(MAX_CHUNK_BYTES, io::stdin().lock());
    if !layers.is_empty() {
        wait_for_runner(io::stdin())?;
    }
    for name in layers {
        layer::unpack(&mut stdin, &Path::new(layer::ROOT).join(name))
            .with_context(|| format!("cannot unpack the {name} layer"))?;
    }
    let closed = Path::new(TERMINATION_LOG).parent().context("the log needs a folder")?;
    fs::create_dir(closed)?;
    File::create(TERMINATION_LOG)?;
    Ok(fs::set_permissions(closed, Permissions::from_mode(0o000))?)
}

/// Accepts connections and closes them. It reads nothing and says nothing.
pub(crate) fn listen(address: &str, port: &str) -> Result<()> {
    let address = SocketAddr::new(address.parse()?, port.parse()?);
    let listener =
        TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    // As process 1, it would otherwise ignore the signal.
    signal_hook::flag::register_conditional_shutdown(libc::SIGTERM, 0, Arc::new(true.into()))?;
    loop {
        if listener.accept().is_err() {
            thread::sleep(Duration::from_millis(100));
        }
    }
}

pub(crate) fn receive_cipher(mut stdin: &File) -> Result<OutputCipher> {
    wait_for_runner(stdin)?;
    let mut key = [0; OutputCipher::KEY_BYTES];
    stdin.read_exact(&mut key)?;
    Ok(OutputCipher::new(key))
}

fn wait_for_runner(stdin: impl AsFd) -> Result<()> {
    let ready = poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&ATTACH_TIMEOUT))?;
    ensure!(ready > 0, "no runner attached");
    Ok(())
}
