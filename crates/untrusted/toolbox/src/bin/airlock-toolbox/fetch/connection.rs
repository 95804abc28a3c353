//! One command's connection to the proxy. It never blocks on its socket, so a slow reader holds up
//! no other connection.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read as _, Write as _};
use std::mem;
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd as _, BorrowedFd};

use airlock_toolbox::tunnel::{Kind, Packet};
use anyhow::{Result, ensure};
use rustix::event::PollFlags;

use crate::wire::Wire;

/// How much broker may have sent that the command has not read.
const WINDOW: usize = 512 << 10;
const READ_BYTES: usize = 16 << 10;

pub(super) struct Connection {
    number: u32,
    stream: TcpStream,
    /// From broker, and not yet written.
    pending: VecDeque<u8>,
    /// Written since broker was last given credit.
    written: usize,
    may_send: usize,
    command_has_ended: bool,
    broker_has_ended: bool,
    is_broken: bool,
}

impl Connection {
    pub(super) fn open(
        number: u32,
        listener: u32,
        stream: TcpStream,
        wire: &mut Wire,
    ) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        _ = stream.set_nodelay(true);
        let connection = Self {
            number,
            stream,
            pending: VecDeque::new(),
            written: 0,
            may_send: 0,
            command_has_ended: false,
            broker_has_ended: false,
            is_broken: false,
        };
        connection.send(Kind::Open(listener), wire)?;
        connection.send(Kind::Credit(WINDOW as u32), wire)?;
        Ok(connection)
    }

    pub(super) fn close(self, wire: &mut Wire) -> io::Result<()> {
        self.send(Kind::Close, wire)
    }

    pub(super) fn receive(&mut self, data: &[u8]) -> Result<()> {
        ensure!(
            self.written + self.pending.len() + data.len() <= WINDOW,
            "data came without credit"
        );
        self.pending.extend(data);
        Ok(())
    }

    pub(super) fn credit(&mut self, bytes: u32) {
        self.may_send = self.may_send.saturating_add(bytes as usize);
    }

    pub(super) fn end(&mut self) {
        self.broker_has_ended = true;
    }

    /// What to wait for. `None` while only the host can give it something to do.
    pub(super) fn interest(&self) -> Option<(BorrowedFd<'_>, PollFlags)> {
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::IN, self.may_read());
        flags.set(PollFlags::OUT, !self.pending.is_empty());
        (!flags.is_empty()).then(|| (self.stream.as_fd(), flags))
    }

    /// Moves what it can each way. False once there is nothing left to move.
    pub(super) fn advance(&mut self, wire: &mut Wire) -> io::Result<bool> {
        self.write(wire)?;
        self.read(wire)?;
        let has_delivered_all = self.broker_has_ended && self.pending.is_empty();
        if has_delivered_all {
            _ = self.stream.shutdown(Shutdown::Write);
        }
        Ok(!(self.is_broken || (has_delivered_all && self.command_has_ended)))
    }

    fn write(&mut self, wire: &mut Wire) -> io::Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        match self.stream.write(self.pending.as_slices().0) {
            Ok(length) => {
                self.pending.drain(..length);
                self.written += length;
            }
            Err(error) => self.note(&error),
        }
        if self.written >= WINDOW / 4 {
            let written = mem::take(&mut self.written);
            self.send(Kind::Credit(written as u32), wire)?;
        }
        Ok(())
    }

    fn read(&mut self, wire: &mut Wire) -> io::Result<()> {
        if !self.may_read() {
            return Ok(());
        }
        let mut buffer = [0; READ_BYTES];
        match self.stream.read(&mut buffer[..self.may_send.min(READ_BYTES)]) {
            Ok(0) => {
                self.command_has_ended = true;
                self.send(Kind::End, wire)?;
            }
            Ok(length) => {
                self.may_send -= length;
                self.send(Kind::Data(&buffer[..length]), wire)?;
            }
            Err(error) => self.note(&error),
        }
        Ok(())
    }

    fn may_read(&self) -> bool {
        self.may_send > 0 && !self.command_has_ended
    }

    fn note(&mut self, error: &io::Error) {
        self.is_broken |= !matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted);
    }

    fn send(&self, kind: Kind<'_>, wire: &mut Wire) -> io::Result<()> {
        wire.write_all(&Packet { connection: self.number, kind }.encode())
    }
}
