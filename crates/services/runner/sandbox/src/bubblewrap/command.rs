//! The whole command line of a sandbox, built from nothing.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use airlock_toolbox::HOME;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};

use super::bounds::Bounds;
use super::staging::Staging;
use super::{Bubblewrap, seccomp};
use crate::loosening::{Loosening, STRAY_VARIABLE};
use crate::spec::NOBODY;
use crate::{Spec, Toolbox};

pub(super) const PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const SYSTEM: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// What programs and test suites expect of any system. None of it says anything of this one's users.
const FROM_ETC: &[&str] = &[
    "/etc/alternatives",
    "/etc/debian_version",
    "/etc/ld.so.cache",
    "/etc/mime.types",
    "/etc/os-release",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/protocols",
    "/etc/services",
    "/etc/ssl/certs/ca-certificates.crt",
];

/// Before 0.7, bubblewrap cannot size a tmpfs. This makes them first, in namespaces of its own.
const MOUNT_FIRST: &str = r#"set -e
mount -t tmpfs tmpfs /dev/shm
for n in 0 1 2 3; do mkdir /dev/shm/$n; mount -t tmpfs -o "size=$0,mode=0755" tmpfs /dev/shm/$n; done
exec "$@""#;

pub(super) fn build(
    bubblewrap: &Bubblewrap,
    spec: &Spec,
    staging: &Staging,
    loosening: &Loosening,
) -> io::Result<Command> {
    let (size, user) = (spec.limits.workspace_bytes.to_string(), loosening.user().to_string());
    let has_watchdog = bubblewrap.has_watchdog();
    let mut line = Vec::<&OsStr>::new();
    if !bubblewrap.is_recent {
        let first = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c", MOUNT_FIRST];
        line.extend(first.into_iter().chain([&*size]).map(OsStr::new));
    }
    line.push(bubblewrap.options.program.as_ref());
    let mut command = match &bubblewrap.bounds {
        Bounds::Scope(scopes) => scopes.command(spec.limits),
        Bounds::Cgroup(_) | Bounds::Watchdog => unprivileged(line.remove(0)),
    };
    command.args(line).current_dir("/");

    command.args(["--unshare-all", "--unshare-user", "--uid", &user, "--gid", &user]);
    command.args(["--die-with-parent", "--new-session", "--as-pid-1", "--cap-drop", "ALL"]);
    command.args(["--hostname", "localhost", "--chdir", "/"]);
    if bubblewrap.is_recent {
        // The seccomp filter denies them too, on every version.
        command.arg("--disable-userns");
    }
    command.args(["--clearenv", "--setenv", "PATH", PATH]);
    for (name, value) in spec.environment() {
        command.args(["--setenv", &name, &value]);
    }

    for path in SYSTEM {
        match fs::read_link(path) {
            Ok(target) => command.arg("--symlink").arg(target).arg(path),
            Err(_) => command.args(["--ro-bind-try", path, path]),
        };
    }
    command.args(FROM_ETC.iter().flat_map(|path| ["--ro-bind-try", path, path]));
    command.args(["--symlink", "/usr/share/zoneinfo/Etc/UTC", "/etc/localtime"]);
    command.args(["--proc", "/proc", "--dev", "/dev"]);
    if has_watchdog {
        // Both read as zeros. Mapping the real /dev/zero makes shared memory that the watchdog misses.
        command.args(["--dev-bind", "/dev/full", "/dev/zero"]);
    }
    for (n, path) in spec.writable().into_iter().enumerate() {
        if bubblewrap.is_recent {
            command.args(["--size", &size, "--tmpfs", path]);
        } else {
            command.args(["--bind", &format!("/dev/shm/{n}"), path]);
        }
    }
    for path in &spec.read_only {
        command.arg("--ro-bind").args([path, path]);
    }
    for (slot, source) in staging.sources() {
        command.arg("--ro-bind").arg(source).arg(slot.path());
    }

    let passwd = format!("root:x:0:0::/root:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::{HOME}:/bin/sh\n");
    let group = format!("root:x:0:\nnogroup:x:{NOBODY}:\n");
    for (path, mode, content) in [
        (Toolbox::PATH, "0555", &bubblewrap.toolbox.binary[..]),
        ("/etc/passwd", "0444", passwd.as_bytes()),
        ("/etc/group", "0444", group.as_bytes()),
        ("/etc/hosts", "0444", b"127.0.0.1 localhost\n::1 localhost\n"),
        ("/etc/hostname", "0444", b"localhost\n"),
        ("/etc/nsswitch.conf", "0444", b"passwd: files\ngroup: files\nhosts: files\n"),
        ("/etc/resolv.conf", "0444", b""),
    ] {
        let descriptor = hand_over(&mut command, content)?;
        command.args(["--perms", mode, "--file", &descriptor, path]);
    }
    match loosening {
        Loosening::StrayVariable => command.args(["--setenv", STRAY_VARIABLE, "1"]),
        Loosening::Show(path) => command.arg("--ro-bind").args([path, path]),
        Loosening::Capability => command.args(["--cap-add", "CAP_CHOWN"]),
        Loosening::HostNetwork => command.arg("--share-net"),
        Loosening::Share(path) => command.arg("--bind").arg(path).arg("/dev/shm"),
        _ => &mut command,
    };
    // Both are a tmpfs without a size.
    command.args(["--remount-ro", "/dev"]);
    if *loosening != Loosening::WritableRoot {
        command.args(["--remount-ro", "/"]);
    }
    if *loosening != Loosening::NoSeccomp {
        let filter = seccomp::filter(has_watchdog).map_err(io::Error::other)?;
        let filter = hand_over(&mut command, &filter)?;
        command.args(["--seccomp", &filter]);
    }

    command.args(["--", Toolbox::PATH]).args(spec.deadline_args());
    command.args(["--processes", &spec.limits.processes.to_string()]);
    command.args(["--memory-bytes", &spec.limits.memory_bytes.to_string()]);
    Ok(command)
}

fn unprivileged(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", PATH);
    if rustix::process::geteuid().is_root() {
        // Otherwise the sandbox's user would be root as far as the host's files can tell.
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

/// Lets this command, and no other that starts meanwhile, read `content` from the descriptor
/// returned. Unlike a path, that works whichever user the command runs as.
#[expect(unsafe_code, reason = "the standard library passes on only three descriptors")]
fn hand_over(command: &mut Command, content: &[u8]) -> io::Result<String> {
    let mut file = File::from(memfd_create("airlock", MemfdFlags::CLOEXEC)?);
    file.write_all(content)?;
    file.rewind()?;
    let descriptor = file.as_raw_fd().to_string();
    // SAFETY: between fork and exec this makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(move || Ok(fcntl_setfd(&file, FdFlags::empty())?)) };
    Ok(descriptor)
}
