//! Servers that the model leaves running for its later calls.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use airlock_domain::text;
use airlock_toolbox::arguments::Run;
use rustix::process::Pid;

use super::{Answer, Place, output, run};
use crate::{oom, processes, services};

const MAX_SERVERS: usize = 4;
const MAX_NAME_BYTES: usize = 32;
const MAX_SHOWN_BYTES: usize = 4096;
const LISTENS_WITHIN: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// The keeper of each. One that has ended keeps its place, and so its log, until it is stopped.
static SERVERS: Mutex<BTreeMap<String, Pid>> = Mutex::new(BTreeMap::new());

/// Stops the server of this name, if there is one, and starts the call's command in its place.
pub(super) fn replace(name: &str, call: &Run, cwd: &Place) -> Answer {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if name.len() > MAX_NAME_BYTES || !name.chars().all(is_plain) {
        return Err("A server's name is one short word, such as web.".to_owned());
    }
    let mut servers = SERVERS.lock().unwrap_or_else(PoisonError::into_inner);
    let last_words = servers.remove(name).map(|_| stop(name));
    if services::is_known(name) {
        return Err(format!("{name} is the operator's service. Choose another name."));
    }
    if call.argv.is_empty() {
        let last_words = last_words.ok_or_else(|| format!("There is no server {name}."))?;
        return Ok(format!("{last_words}[the server {name} is stopped]"));
    }
    if servers.len() == MAX_SERVERS {
        let names: Vec<_> = servers.keys().map(String::as_str).collect();
        return Err(format!("There are too many servers. Stop one of: {}.", names.join(", ")));
    }

    let earlier = ports();
    let keeper = (call.stdin.as_deref().map_or(Ok(Stdio::null()), run::input))
        .and_then(|input| {
            oom::as_first_oom_victim(|| services::spawn(name, &call.argv, cwd.path(), input))
        })
        .map_err(|error| format!("Cannot start the server: {error}."))?;
    let Some(opened) = await_ports(keeper, &earlier) else {
        return Err(format!("{}[the server {name} ended at once]", stop(name)));
    };
    servers.insert(name.to_owned(), keeper);
    let state = match opened.is_empty() {
        true => "runs, and listens on no TCP port yet".to_owned(),
        false => format!("listens on port {}", opened.join(", ")),
    };
    let log = services::log(name);
    Ok(format!("{}[the server {name} {state}; its output goes to {}]", said(name), log.display()))
}

/// Returns the end of its output.
fn stop(name: &str) -> String {
    services::stop(name);
    let last_words = said(name);
    _ = fs::remove_file(services::log(name));
    last_words
}

fn said(name: &str) -> String {
    let log = Place::resolve(services::LOGS.as_ref(), &format!("{name}.log"));
    let log = log.and_then(|log| log.content()).unwrap_or_default();
    let shown = text::both_ends(&output::tidy(&String::from_utf8_lossy(&log)), MAX_SHOWN_BYTES);
    if shown.is_empty() || shown.ends_with('\n') { shown } else { shown + "\n" }
}

/// The new ports, once there is one or the wait is over. `None` if the server ends first.
fn await_ports(keeper: Pid, earlier: &BTreeSet<u16>) -> Option<Vec<String>> {
    let started = Instant::now();
    loop {
        thread::sleep(LOOK_EVERY);
        processes::kill_and_reap_all();
        if !services::is_alive(keeper) {
            return None;
        }
        let opened: Vec<_> = ports().difference(earlier).take(8).map(u16::to_string).collect();
        if !opened.is_empty() || started.elapsed() > LISTENS_WITHIN {
            return Some(opened);
        }
    }
}

/// The TCP ports on which something listens.
fn ports() -> BTreeSet<u16> {
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(fs::read_to_string);
    let listening = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    tables.iter().flatten().flat_map(|table| table.lines()).filter_map(listening).collect()
}
