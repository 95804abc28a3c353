//! Which Rust to install.

use super::Workspace;
use crate::document::Document;
use crate::{Context, paths};

/// Projects with no pin ask for at least this, and so share one toolchain.
const BASELINE: u32 = 95;

pub(super) struct Version {
    pub(super) versions: Vec<String>,
    pub(super) is_pinned: bool,
    pub(super) is_nightly: bool,
}

impl Version {
    /// One toolchain serves all workspaces, and the first pin chooses it.
    pub(super) fn of(cx: &Context, workspaces: &[Workspace], problems: &mut Vec<String>) -> Self {
        let pins: Vec<_> =
            workspaces.iter().filter_map(|it| pin(cx, &it.folder, problems)).collect();
        let minimums = workspaces.iter().flat_map(Workspace::minimums).filter_map(minor);
        let newest = vec![format!(">=1.{}", minimums.fold(BASELINE, u32::max)), String::new()];
        let Some((path, channel)) = pins.first() else {
            return Self { versions: newest, is_pinned: false, is_nightly: false };
        };
        if let Some((other, _)) = pins.iter().find(|(_, it)| it != channel) {
            problems.push(format!("{other} pins another Rust than {path}, which is the one used."));
        }
        let nearest = |minor: u32| {
            let later = format!(">=1.{minor},<1.{}", minor.saturating_add(4));
            vec![format!("=1.{minor}"), later, String::new()]
        };
        let is_nightly = channel.starts_with("nightly");
        let number = channel.split('-').next().unwrap_or_default();
        let pinned = match minor(number) {
            Some(minor) => {
                let mut versions = [vec![format!("={number}")], nearest(minor)].concat();
                versions.dedup();
                Some(versions)
            }
            None => channel.strip_prefix("nightly-").and_then(minor_of_nightly).map(nearest),
        };
        if is_nightly {
            problems.push(format!(
                "{path} asks for a nightly Rust, which conda-forge lacks. The nearest stable one \
                 stands in, with unstable features switched on."
            ));
        } else if pinned.is_none() && !channel.starts_with("stable") {
            problems
                .push(format!("{path} asks for Rust {channel}. The newest stable one stands in."));
        }
        Self { is_pinned: pinned.is_some(), versions: pinned.unwrap_or(newest), is_nightly }
    }
}

/// The nearest toolchain file at or above the folder, and its channel.
fn pin(cx: &Context, folder: &str, problems: &mut Vec<String>) -> Option<(String, String)> {
    let path = paths::nearest(&cx.tree, folder, &["rust-toolchain", "rust-toolchain.toml"])?;
    let text = cx.tree.text(&path)?;
    let channel = match text.contains('=') {
        true => {
            Document::read(&cx.tree, &path, problems).at("toolchain.channel").text()?.to_owned()
        }
        false => text
            .lines()
            .map(str::trim)
            .find(|it| !it.is_empty() && !it.starts_with('#'))?
            .to_owned(),
    };
    Some((path, channel.trim().to_owned()))
}

fn minor(version: &str) -> Option<u32> {
    version.strip_prefix("1.")?.split('.').next()?.parse().ok()
}

/// A release comes every six weeks, and nightly is two ahead. 1.75 came in the last days of 2023.
fn minor_of_nightly(date: &str) -> Option<u32> {
    let mut parts = date.split('-').map(|part| part.parse::<u16>().ok().map(f64::from));
    let (year, month, day) = (parts.next()??, parts.next()??, parts.next()??);
    let days = (year - 2024.0) * 365.25 + (month - 1.0) * 30.44 + day + 3.0;
    Some((77.0 + days / 42.0) as u32)
}
