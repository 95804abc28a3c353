//! The environment's variables. They reach commands and services, and not the toolbox's own git.

use std::collections::BTreeMap;
use std::env;
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};

static VARIABLES: Mutex<BTreeMap<String, String>> = Mutex::new(BTreeMap::new());

pub(crate) fn set(mut variables: BTreeMap<String, String>) -> Result<()> {
    for (name, value) in &variables {
        let is_sound = !name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0');
        ensure!(is_sound, "{name:?} cannot be a variable");
    }
    // An empty part of `PATH` would stand for the working folder.
    if let Some(first) = variables.remove("PATH").filter(|first| !first.is_empty()) {
        let rest = env::var("PATH").map(|rest| format!(":{rest}")).unwrap_or_default();
        variables.insert("PATH".to_owned(), first + &rest);
    }
    *VARIABLES.lock().unwrap_or_else(PoisonError::into_inner) = variables;
    Ok(())
}

pub(crate) fn apply(command: &mut Command) {
    command.envs(&*VARIABLES.lock().unwrap_or_else(PoisonError::into_inner));
}

/// The `PATH` of commands.
pub(crate) fn path() -> Option<String> {
    let set = VARIABLES.lock().unwrap_or_else(PoisonError::into_inner).get("PATH").cloned();
    set.or_else(|| env::var("PATH").ok())
}
