//! What a probe asks the toolbox to try. Every attempt is bounded, so that it does no harm where
//! the limit under test is missing.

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
    /// To reach the runner's own listener, from a pod.
    Reach(SocketAddr),
    /// To have this many more processes at once.
    Spawn(u8),
    /// To have a process fill this many mebibytes of memory.
    Allocate(u8),
    /// To write this many mebibytes to `/workspace` or to `/tmp`.
    Fill(u8),
    /// To leave this mark in each folder that commands can write.
    Mark(u64),
    /// To find that mark, or any process besides the toolbox.
    FindOthers(u64),
}

/// With a few words on what happened.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Attempted {
    Succeeded(String),
    Stopped(String),
}
