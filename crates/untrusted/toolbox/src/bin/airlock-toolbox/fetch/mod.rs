//! Runs a command that may download. While it runs, the toolbox listens on loopback and passes each
//! connection's bytes to the host, without reading them.

mod connection;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, PipeReader};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::AsFd as _;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::thread;

use airlock_toolbox::tunnel::{Kind, Packet};
use airlock_toolbox::{Outcome, Tool, WORKSPACE};
use anyhow::{Context as _, Result, anyhow, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use self::connection::Connection;
use crate::tools;
use crate::wire::Wire;

/// At once, which is all that broker allows. Further ones wait to be accepted.
const MAX_CONNECTIONS: usize = 128;

static HAS_LISTENED: AtomicBool = AtomicBool::new(false);
/// Never repeats, since packets for one command's connections may arrive during the next.
static NEXT_CONNECTION: AtomicU32 = AtomicU32::new(1);

pub(crate) fn has_listened() -> bool {
    HAS_LISTENED.load(Ordering::Relaxed)
}

pub(crate) fn run(
    command: &Tool,
    addresses: &[SocketAddr],
    holds_source: bool,
    wire: &mut Wire,
) -> Result<Outcome> {
    let mut attempt = || {
        ensure!(!holds_source, "a sandbox that holds source may not download");
        HAS_LISTENED.store(true, Ordering::Relaxed);
        let listeners = listen(addresses)?;
        let (over, running) = io::pipe()?;
        let relay = Relay { wire: &mut *wire, listeners, connections: BTreeMap::new() };
        thread::scope(|scope| {
            let relay = thread::Builder::new().spawn_scoped(scope, move || relay.until(&over))?;
            let outcome = tools::call(Path::new(WORKSPACE), command);
            drop(running);
            relay.join().map_err(|_| anyhow!("the proxy failed"))??;
            Ok(outcome)
        })
    };
    let outcome = attempt();
    wire.end()?;
    outcome
}

/// Each with its place in the request. Only the first, which is the proxy, is a must: two registries
/// may share an address, and a low port takes a capability.
fn listen(addresses: &[SocketAddr]) -> Result<Vec<(u32, TcpListener)>> {
    let mut listeners = Vec::new();
    for (place, address) in (0..).zip(addresses) {
        ensure!(address.ip().is_loopback(), "{address} is not on loopback");
        match TcpListener::bind(address).and_then(|it| it.set_nonblocking(true).map(|()| it)) {
            Ok(listener) => listeners.push((place, listener)),
            Err(error) if place == 0 => return Err(error).context("the proxy cannot listen"),
            Err(_) => {}
        }
    }
    Ok(listeners)
}

struct Relay<'a> {
    wire: &'a mut Wire,
    listeners: Vec<(u32, TcpListener)>,
    connections: BTreeMap<u32, Connection>,
}

#[derive(Clone, Copy)]
enum Ready {
    Over,
    Host,
    Listener(usize),
    Connection(u32),
}

impl Relay<'_> {
    /// Returns when `over` is closed or the host has ended the tunnel, and leaves nothing open.
    fn until(mut self, over: &PipeReader) -> Result<()> {
        'relay: loop {
            for ready in self.wait(over)? {
                match ready {
                    Ready::Over => break 'relay,
                    Ready::Host => match self.wire.chunk()? {
                        Some(chunk) => self.receive(&chunk)?,
                        None => break 'relay,
                    },
                    Ready::Listener(index) => self.accept(index)?,
                    Ready::Connection(number) => self.advance(number)?,
                }
            }
        }
        self.connections.into_values().try_for_each(|it| Ok(it.close(self.wire)?))
    }

    fn wait(&self, over: &PipeReader) -> io::Result<Vec<Ready>> {
        let mut watched = vec![
            (Ready::Over, over.as_fd(), PollFlags::IN),
            (Ready::Host, self.wire.input(), PollFlags::IN),
        ];
        for (index, (_, listener)) in self.listeners.iter().enumerate() {
            if self.connections.len() < MAX_CONNECTIONS {
                watched.push((Ready::Listener(index), listener.as_fd(), PollFlags::IN));
            }
        }
        for (&number, connection) in &self.connections {
            let interest = connection.interest();
            watched
                .extend(interest.map(|(socket, flags)| (Ready::Connection(number), socket, flags)));
        }
        let polled =
            watched.iter().map(|&(_, socket, flags)| PollFd::from_borrowed_fd(socket, flags));
        let mut polled = Vec::from_iter(polled);
        match poll(&mut polled, None) {
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
        let ready = watched.iter().zip(&polled).filter(|(_, it)| !it.revents().is_empty());
        Ok(ready.map(|(&(ready, ..), _)| ready).collect())
    }

    fn accept(&mut self, index: usize) -> io::Result<()> {
        let (place, listener) = &self.listeners[index];
        while self.connections.len() < MAX_CONNECTIONS {
            let stream = match listener.accept() {
                Ok((stream, _)) => stream,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => return Err(error),
            };
            let number = NEXT_CONNECTION.fetch_add(1, Ordering::Relaxed);
            self.connections.insert(number, Connection::open(number, *place, stream, self.wire)?);
        }
        Ok(())
    }

    fn receive(&mut self, chunk: &[u8]) -> Result<()> {
        let packet = Packet::decode(chunk).context("the host sent a malformed packet")?;
        // It may have been closed while the packet was on its way.
        let Some(connection) = self.connections.get_mut(&packet.connection) else { return Ok(()) };
        match packet.kind {
            Kind::Data(data) => connection.receive(data)?,
            Kind::Credit(bytes) => connection.credit(bytes),
            Kind::End => connection.end(),
            Kind::Open(_) | Kind::Close => anyhow::bail!("only the toolbox opens and closes"),
        }
        Ok(self.advance(packet.connection)?)
    }

    fn advance(&mut self, number: u32) -> io::Result<()> {
        let Some(connection) = self.connections.get_mut(&number) else { return Ok(()) };
        if !connection.advance(self.wire)?
            && let Some(connection) = self.connections.remove(&number)
        {
            connection.close(self.wire)?;
        }
        Ok(())
    }
}
