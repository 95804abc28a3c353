//! A cgroup for each sandbox. It lies below the runner's own, so that limits on the runner go on
//! covering its sandboxes.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::process::CommandExt as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::{Duration, SystemTime};

use crate::Limits;

const MOUNTS: &str = "/sys/fs/cgroup";
const PREFIX: &str = "airlock-sandbox-";
/// In version 2, a cgroup with processes can limit no children. So whoever delegates one to the
/// runner puts the runner in a child of this name.
const LEAF: &str = "runner";
const PERIOD_MICROSECONDS: u64 = 100_000;
/// A cgroup that is empty at this age belongs to a runner that was killed.
const ABANDONED_AFTER_SECONDS: u64 = 60;

/// Where the sandboxes' cgroups go.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Hierarchy {
    V1 { memory: PathBuf, cpu: PathBuf },
    V2(PathBuf),
}

/// Removed when dropped.
pub(super) struct Cgroup {
    folders: Vec<PathBuf>,
    /// The file in each folder by which a process joins.
    join_file: &'static str,
    pub(super) tcp: Option<TcpBuffers>,
}

/// Version 1 counts the buffers of TCP and UDP apart, and only if they have a limit. Past that
/// limit each socket still gets a little, so they need watching.
#[derive(Clone)]
pub(super) struct TcpBuffers {
    usage: PathBuf,
    most: u64,
}

impl TcpBuffers {
    pub(super) fn check(&self) -> io::Result<()> {
        let used: u64 =
            fs::read_to_string(&self.usage)?.trim().parse().map_err(io::Error::other)?;
        let complaint = || format!("its sockets held more than {} MiB of memory", self.most >> 20);
        if used <= self.most { Ok(()) } else { Err(io::Error::other(complaint())) }
    }
}

impl Hierarchy {
    /// `None` unless this process can make a cgroup with both limits, which it finds by trying.
    pub(super) fn find() -> Option<Self> {
        let hierarchy = Self::of(&fs::read_to_string("/proc/self/cgroup").ok()?)?;
        if let Self::V2(folder) = &hierarchy {
            // Enabling `cpu` alone can succeed, and would make a thread root of a busy cgroup.
            set(folder, "cgroup.subtree_control", "+memory +cpu").ok()?;
        }
        hierarchy.make(Limits::default()).ok()?;
        hierarchy.remove_abandoned();
        Some(hierarchy)
    }

    /// From the text of `/proc/self/cgroup`.
    fn of(memberships: &str) -> Option<Self> {
        let own = |controller: &str| {
            memberships.lines().find_map(|line| {
                let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
                let path = Path::new(path.strip_prefix('/')?);
                // A cgroup outside this process's cgroup namespace.
                let is_outside = path.starts_with("..");
                (controllers.split(',').any(|name| name == controller) && !is_outside)
                    .then(|| Path::new(MOUNTS).join(controller).join(path))
            })
        };
        if let Some(memory) = own("memory") {
            return Some(Self::V1 { memory, cpu: own("cpu")? });
        }
        let mut folder = own("")?;
        if folder.ends_with(LEAF) {
            folder.pop();
        }
        Some(Self::V2(folder))
    }

    pub(super) fn make(&self, limits: Limits) -> io::Result<Cgroup> {
        let name = format!("{PREFIX}{}-{:016x}", now(), rand::random::<u64>());
        let (bytes, quota) = (limits.memory_bytes, quota(limits.cpus));
        match self {
            Self::V1 { memory, cpu } => {
                // Unlike `cgroup.procs`, this file does not wait for every CPU to pause.
                let mut cgroup = Cgroup { folders: Vec::new(), join_file: "tasks", tcp: None };
                let memory = cgroup.add(memory.join(&name))?;
                set(&memory, "memory.limit_in_bytes", bytes)?;
                set_if_present(&memory, "memory.memsw.limit_in_bytes", bytes)?;
                set(&memory, "memory.swappiness", 0)?;
                set(&memory, "memory.kmem.tcp.limit_in_bytes", bytes / 8)?;
                let usage = memory.join("memory.kmem.tcp.usage_in_bytes");
                cgroup.tcp = Some(TcpBuffers { usage, most: bytes / 4 });
                // A parent may have switched the OOM killer off, and a full sandbox would hang.
                set(&memory, "memory.oom_control", 0)?;
                let cpu = cgroup.add(cpu.join(&name))?;
                set(&cpu, "cpu.cfs_period_us", PERIOD_MICROSECONDS)?;
                match set(&cpu, "cpu.cfs_quota_us", quota) {
                    // The parent allows less than that.
                    Err(error) if error.kind() == ErrorKind::InvalidInput => {}
                    outcome => outcome?,
                }
                Ok(cgroup)
            }
            Self::V2(parent) => {
                let mut cgroup =
                    Cgroup { folders: Vec::new(), join_file: "cgroup.procs", tcp: None };
                let folder = cgroup.add(parent.join(&name))?;
                set(&folder, "memory.max", bytes)?;
                set_if_present(&folder, "memory.swap.max", 0)?;
                set(&folder, "cpu.max", format!("{quota} {PERIOD_MICROSECONDS}"))?;
                Ok(cgroup)
            }
        }
    }

    /// The kernel refuses to remove one that has a process.
    fn remove_abandoned(&self) -> usize {
        let parents = match self {
            Self::V1 { memory, cpu } => vec![memory, cpu],
            Self::V2(parent) => vec![parent],
        };
        let remove_in = |parent: &PathBuf| {
            let entries = fs::read_dir(parent).into_iter().flatten().flatten();
            let old = entries.filter(|entry| is_old(&entry.file_name().to_string_lossy(), now()));
            old.filter(|entry| fs::remove_dir(entry.path()).is_ok()).count()
        };
        parents.into_iter().map(remove_in).max().unwrap_or_default()
    }
}

impl Cgroup {
    fn add(&mut self, folder: PathBuf) -> io::Result<PathBuf> {
        // Both controllers may share one hierarchy.
        if !(self.folders.len() == 1 && folder.exists()) {
            fs::create_dir(&folder)?;
            self.folders.push(folder.clone());
        }
        Ok(folder)
    }

    /// Has `command` join before it runs anything.
    #[expect(unsafe_code, reason = "the standard library cannot start a process in a cgroup")]
    pub(super) fn admit(&self, command: &mut Command) -> io::Result<()> {
        for folder in &self.folders {
            let join_file = File::options().write(true).open(folder.join(self.join_file))?;
            // SAFETY: between fork and exec this makes one system call, and neither allocates nor
            // locks. The number 0 stands for the writer.
            unsafe { command.pre_exec(move || Ok(rustix::io::write(&join_file, b"0").map(drop)?)) };
        }
        Ok(())
    }
}

impl Drop for Cgroup {
    /// Killed processes take a moment to leave. What stays is removed later as abandoned.
    fn drop(&mut self) {
        let is_busy = |error: io::Error| error.kind() == ErrorKind::ResourceBusy;
        for _ in 0..200 {
            self.folders.retain(|folder| fs::remove_dir(folder).is_err_and(is_busy));
            if self.folders.is_empty() {
                return;
            }
            thread::sleep(Duration::from_millis(5));
        }
    }
}

/// Microseconds of CPU time in each period. The kernel rejects an enormous number.
pub(super) fn quota(cpus: f64) -> u64 {
    (cpus.min(4096.0) * PERIOD_MICROSECONDS as f64).round() as u64
}

fn is_old(name: &str, now: u64) -> bool {
    let made = name.strip_prefix(PREFIX).and_then(|rest| rest.split_once('-')?.0.parse().ok());
    made.is_some_and(|made| now.saturating_sub(made) >= ABANDONED_AFTER_SECONDS)
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// Never creates the file, so a folder that is no cgroup cannot pass for one.
fn set(folder: &Path, file: &str, value: impl ToString) -> io::Result<()> {
    let mut file = File::options().write(true).open(folder.join(file))?;
    io::Write::write_all(&mut file, value.to_string().as_bytes())
}

fn set_if_present(folder: &Path, file: &str, value: u64) -> io::Result<()> {
    if folder.join(file).exists() { set(folder, file, value) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sandboxes_go_below_the_runner_s_own_cgroup() {
        let at = |path: &str| Path::new(MOUNTS).join(path);
        assert_eq!(
            Hierarchy::of("4:memory:/a/b\n3:cpuset:/c\n2:cpu,cpuacct:/d\n0::/e\n"),
            Some(Hierarchy::V1 { memory: at("memory/a/b"), cpu: at("cpu/d") })
        );
        for own in ["0::/system.slice/airlock.service", "0::/system.slice/airlock.service/runner"] {
            assert_eq!(Hierarchy::of(own), Some(Hierarchy::V2(at("system.slice/airlock.service"))));
        }
        for unusable in ["4:memory:/a\n0::/", "0::/../other", ""] {
            assert_eq!(Hierarchy::of(unusable), None, "{unusable}");
        }
    }

    #[test]
    fn a_plain_folder_does_not_pass_for_a_cgroup_and_is_left_as_it_was() {
        let folder = tempfile::tempdir().unwrap();
        assert!(Hierarchy::V2(folder.path().into()).make(Limits::default()).is_err());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }

    #[test]
    fn only_old_cgroups_of_sandboxes_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let names = [format!("{PREFIX}1-a"), format!("{PREFIX}{}-a", now()), "other-1-a".into()];
        names.iter().for_each(|name| fs::create_dir(folder.path().join(name)).unwrap());
        assert_eq!(Hierarchy::V2(folder.path().into()).remove_abandoned(), 1);
        assert_eq!(names.map(|name| folder.path().join(name).exists()), [false, true, true]);
    }
}
