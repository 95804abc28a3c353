//! What a probe asks the toolbox to try. Every attempt is bounded, so that it does no harm where
//! the limit under test is missing.

use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Attempt {
    /// To see any of these paths. None is opened.
    See(Vec<PathBuf>),
    /// To reach the prober's own listener on 127.0.0.1, known by the inode of its socket.
    Connect { port: u16, inode: u64 },
    /// To reach one of Airlock's own listeners, from a pod.
    Reach(SocketAddr),
    /// To have this many more processes at once.
    Spawn(u8),
    /// To fill this much memory in that way, and to keep it for so long.
    Hold { kind: MemoryKind, mebibytes: u8, seconds: u8 },
    /// To write this many mebibytes to `/workspace` or to `/tmp`.
    Fill(u8),
    /// To leave this mark in each folder that commands can write.
    Mark(u64),
    /// To find that mark, or any process besides the toolbox.
    FindOthers(u64),
}

/// A way to take memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemoryKind {
    Heap,
    SharedMappings,
    MemoryFiles,
    SystemV,
    /// In all of the folders that commands can write.
    Files,
    Pipes,
    UnixSockets,
    TcpSockets,
}

impl MemoryKind {
    pub const ALL: [Self; 8] = [
        Self::Heap,
        Self::SharedMappings,
        Self::MemoryFiles,
        Self::SystemV,
        Self::Files,
        Self::Pipes,
        Self::UnixSockets,
        Self::TcpSockets,
    ];
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Heap => "several processes",
            Self::SharedMappings => "shared mappings",
            Self::MemoryFiles => "memfds",
            Self::SystemV => "System V segments",
            Self::Files => "files",
            Self::Pipes => "pipes",
            Self::UnixSockets => "Unix sockets",
            Self::TcpSockets => "TCP sockets",
        })
    }
}

/// With a few words on what happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Attempted {
    Succeeded(String),
    Stopped(String),
}
