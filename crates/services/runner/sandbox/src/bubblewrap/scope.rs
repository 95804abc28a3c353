//! A systemd scope for each sandbox, where the cgroups are systemd's to hand out.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::time::timeout;

use super::cgroup::quota;
use super::command::PATH;
use crate::Limits;
use crate::spec::NOBODY;

const TIMEOUT: Duration = Duration::from_secs(10);
const SHOW_LIMITS: &str =
    r#"cd "/sys/fs/cgroup$(cut -d: -f3- /proc/self/cgroup)" && cat memory.max cpu.max"#;

#[derive(Clone, Copy)]
pub(super) struct Scopes {
    user: u32,
    /// From version 254 on, `systemd-run` may expand `$NAME` in arguments unless told not to.
    may_expand: bool,
}

impl Scopes {
    /// systemd accepts a limit that it has no controller for, so a scope must show both of its own.
    pub(super) async fn find() -> Option<Self> {
        if !Path::new("/run/systemd/system").exists() {
            return None;
        }
        let limits = Limits { memory_bytes: 1 << 30, cpus: 1.0, ..Limits::default() };
        for may_expand in [true, false] {
            let scopes = Self { user: rustix::process::geteuid().as_raw(), may_expand };
            let mut trial = tokio::process::Command::from(scopes.command(limits));
            trial.args(["sh", "-c", SHOW_LIMITS]).stdin(Stdio::null()).kill_on_drop(true);
            let shown = timeout(TIMEOUT, trial.output()).await.ok()?.ok()?.stdout;
            if shown == b"1073741824\n100000 100000\n" {
                return Some(scopes);
            }
        }
        None
    }

    /// Becomes the program that is added as its arguments, in a new scope, and never as root.
    pub(super) fn command(self, limits: Limits) -> Command {
        let mut command = Command::new("systemd-run");
        command.env_clear().env("PATH", PATH).args(["--scope", "--quiet", "--collect"]);
        command.args(self.may_expand.then_some("--expand-environment=no"));
        command.arg(format!("--property=MemoryMax={}", limits.memory_bytes));
        command.arg(format!("--property=CPUQuota={}%", quota(limits.cpus).div_ceil(1000)));
        // Without delegation, systemd stops the whole scope when the kernel kills one command.
        command.args(["--property=MemorySwapMax=0", "--property=Delegate=yes"]);
        if self.user == 0 {
            let ids = [format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")];
            command.args(["--", "setpriv", "--clear-groups"]).args(ids);
        } else {
            command.env("XDG_RUNTIME_DIR", format!("/run/user/{}", self.user)).arg("--user");
        }
        command.arg("--");
        command
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_has_the_profile_s_limits_and_root_gives_way_to_nobody() {
        let line = |user| {
            let limits = Limits { memory_bytes: 4096, cpus: 0.25, ..Limits::default() };
            let command = Scopes { user, may_expand: false }.command(limits);
            command.get_args().map(|it| it.to_str().unwrap()).collect::<Vec<_>>().join(" ")
        };
        assert!(line(1000).contains("MemoryMax=4096 --property=CPUQuota=25%"));
        assert!(line(1000).ends_with("--user --") && !line(0).contains("--user"));
        assert!(line(0).ends_with("setpriv --clear-groups --reuid=65534 --regid=65534 --"));
    }
}
