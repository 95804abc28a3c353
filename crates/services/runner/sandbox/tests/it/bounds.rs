//! A whole sandbox is held to its memory and CPU, by a cgroup and by the watchdog.

use std::os::unix::process::CommandExt as _;
use std::process::Command;
use std::{env, fs};

use airlock_sandbox::{Backend, Error, Limits, Sandbox, Spec, Tool, testing};

use crate::support::{MIB, host, open_folder, python, shell, spec, watched_bubblewrap};

const PRELUDE: &str = "
import ctypes, mmap, os, socket, sys, threading, time
M = 1 << 20
libc, kept, waiting, news = ctypes.CDLL(None), [], [], os.pipe()
libc.mmap.restype = libc.shmat.restype = ctypes.c_void_p
def in_children(work):
    for _ in range(n // 16):
        if not os.fork():
            try: work()
            except BaseException: os.kill(0, 9)
            done(); time.sleep(60)
        waiting.append(0)
def done(): os.write(news[1], b'x')
def settle():
    for _ in waiting: os.read(news[0], 1)
def mapped(flags, fd):
    at = libc.mmap(None, ctypes.c_size_t(16 * M), 3, flags, fd, ctypes.c_long(0))
    assert at != 2 ** 64 - 1, 'refused'
    ctypes.memset(at, 1, 16 * M)
    libc.munmap(ctypes.c_void_p(at), ctypes.c_size_t(16 * M - 4096))
def stuff(end):
    os.set_blocking(end, False)
    total = 0
    try:
        while True: total += os.write(end, bytes(16384))
    except BlockingIOError: return total
def file_in(folder):
    fd = os.open(folder, os.O_TMPFILE | os.O_RDWR)
    for _ in range(16): os.write(fd, bytes(M))
    return fd
def memfd():
    fd = os.memfd_create('a')
    os.ftruncate(fd, 16 * M)
    return fd
";

/// Each takes `n` MiB, and says whether a watchdog allows a little of it.
const WAYS: [(&str, bool); 11] = [
    ("in_children(lambda: kept.append(b'x' * 16 * M))", true),
    ("for _ in range(n // 16): mapped(mmap.MAP_SHARED | mmap.MAP_ANON, -1)", true),
    ("for _ in range(n // 16): mapped(mmap.MAP_SHARED, os.open('/dev/zero', os.O_RDWR))", false),
    ("for _ in range(n // 16): fd = memfd(); mapped(mmap.MAP_SHARED, fd); os.close(fd)", false),
    (
        "a, b = socket.socketpair()
for _ in range(n // 16): fd = memfd(); os.write(fd, bytes(16 * M)); socket.send_fds(a, [b'x'], [fd]); os.close(fd)",
        false,
    ),
    (
        "for _ in range(n // 16):
    id = libc.shmget(0, 16 * M, 0o600); assert id >= 0
    at = libc.shmat(id, None, 0); libc.shmctl(id, 0, None); ctypes.memset(at, 1, 16 * M)",
        false,
    ),
    ("for i in range(n // 16): file_in(['/tmp', '/workspace', '/dev/shm'][i % 3])", true),
    (
        "a, b = socket.socketpair()
for _ in range(n // 16): fd = file_in('/tmp'); socket.send_fds(a, [b'x'], [fd]); os.close(fd)",
        true,
    ),
    ("in_children(lambda: [stuff(os.pipe()[1]) for _ in range(256)])", true),
    (
        "def work():
    for _ in range(80): a, b = socket.socketpair(); stuff(a.fileno()); a.close(); kept.append(b)
in_children(work)",
        true,
    ),
    (
        "def work():
    threading.Thread(target=lambda: (kept.append(b'x' * 16 * M), done(), time.sleep(60))).start()
    libc.pthread_exit(None)
in_children(work)",
        true,
    ),
];

async fn small(backend: &Backend) -> Sandbox {
    let limits =
        Limits { processes: 64, memory_bytes: 128 * MIB, cpus: 1.0, workspace_bytes: 256 * MIB };
    backend.start(&Spec { limits, ..spec() }).await.unwrap()
}

async fn each_way_is_stopped_and_a_little_is_allowed(backend: &Backend, watched: bool) {
    for (way, allowed) in WAYS {
        let sandbox = small(backend).await;
        let little = python(&sandbox, &format!("{PRELUDE}n = 32\n{way}\nsettle()")).await;
        assert_eq!(little.ok, allowed || !watched, "{way}: {little:?}");
        // It waits until it is killed, or one of its children is.
        let wait = "try: os.wait(); sys.exit(1)\nexcept ChildProcessError: time.sleep(20)";
        let argv = vec!["python3".into(), "-c".into(), format!("{PRELUDE}n = 176\n{way}\n{wait}")];
        let much = match sandbox.tool(&Tool::run(argv, Tool::DEFAULT_TIMEOUT)).await {
            // The watchdog's last resort, when the kernel is slow to take the memory back.
            Err(Error::Lost(why)) if watched && why.contains("its 128 MiB") => continue,
            outcome => outcome.unwrap(),
        };
        let complaints = ["signal 9", "refused", "not implemented", "AssertionError"];
        let stopped = much.output == "[exit status 1]"
            || complaints.iter().any(|words| much.output.contains(words));
        assert!(!much.ok && stopped, "{way}: {much:?}");
    }
    // Forked processes share their pages, which must not count for each.
    let forks =
        "kept.append(b'x' * 64 * M); n = 96; in_children(lambda: 0); settle(); time.sleep(0.3)";
    assert!(python(&small(backend).await, &format!("{PRELUDE}{forks}")).await.ok);
}

#[tokio::test]
async fn each_way_to_take_memory_is_stopped_by_default() {
    let Some(backend) = testing::bubblewrap().await else { return };
    let watched = backend.not_enforced().concat().contains("watchdog");
    each_way_is_stopped_and_a_little_is_allowed(&backend, watched).await;
}

#[tokio::test]
async fn each_way_to_take_memory_is_stopped_by_the_watchdog() {
    let Some(backend) = watched_bubblewrap().await else { return };
    each_way_is_stopped_and_a_little_is_allowed(&backend, true).await;
}

/// Root starts the test again as a user who owns no cgroup.
#[tokio::test]
async fn an_ordinary_user_s_sandbox_is_bounded_too() {
    let Some(backend) = testing::bubblewrap().await else { return };
    if !rustix::process::geteuid().is_root() {
        let watched = backend.not_enforced().concat().contains("watchdog");
        let probe = airlock_sandbox::Probe::new(&backend, &spec(), &Default::default());
        probe.run().await.unwrap().require_contained().unwrap();
        return each_way_is_stopped_and_a_little_is_allowed(&backend, watched).await;
    }
    let (folder, this) = (open_folder(), env::current_exe().unwrap());
    let (toolbox, copy) = (this.with_file_name("../airlock-toolbox"), folder.path());
    // Written by another process: a descriptor open here could make running it fail.
    let paths = [&*this, &*toolbox, copy].map(|path| path.to_str().unwrap());
    assert!(host("install", &paths).status.success());
    let mut again = Command::new(copy.join(this.file_name().unwrap()));
    again.args(["--exact", std::thread::current().name().unwrap()]).uid(60_000).gid(60_000);
    let output = again.env_clear().env("CI", "true").current_dir("/").output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout);
    assert!(said.contains("1 passed"), "{said}");
}

#[tokio::test]
async fn the_watchdog_ends_a_sandbox_whose_memory_no_command_gives_back() {
    let Some(backend) = watched_bubblewrap().await else { return };
    let script = "echo 0 >/proc/self/oom_score_adj; head -c 160M /dev/zero >/tmp/big; sleep 60";
    let argv = ["sh", "-c", script].map(String::from).into();
    let ended = small(&backend).await.tool(&Tool::run(argv, Tool::DEFAULT_TIMEOUT)).await;
    assert!(matches!(&ended, Err(Error::Lost(why)) if why.contains("its 128 MiB")), "{ended:?}");
}

#[tokio::test]
async fn under_the_watchdog_a_sandbox_keeps_to_its_cores_and_its_buffers() {
    let Some(backend) = watched_bubblewrap().await else { return };
    let sandbox = small(&backend).await;
    let program = "import fcntl, os, socket
os.sched_setaffinity(0, range(64)); assert len(os.sched_getaffinity(0)) == 1
s = socket.socket(socket.AF_UNIX); option = (socket.SOL_SOCKET, socket.SO_SNDBUF)
usual = s.getsockopt(*option); s.setsockopt(*option, 1 << 20); assert s.getsockopt(*option) == usual
s.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1); assert s.getsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED)
pipe = os.pipe()[1]; fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 16); print('so far')
fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 1 << 20)";
    let outcome = python(&sandbox, program).await;
    assert!(!outcome.ok && outcome.output.contains("so far\n"), "{outcome:?}");
    // What Postgres asks for.
    shell(&sandbox, "ipcmk --shmem 56").await;
}

#[tokio::test]
async fn a_cgroup_throttles_the_cpu_and_goes_with_its_sandbox() {
    let Some(backend) = testing::bubblewrap().await else { return };
    if backend.not_enforced().concat().contains("watchdog") {
        return testing::left_out("this user can have no cgroup");
    }
    let limits = Limits { cpus: 0.1, ..Limits::default() };
    let sandbox = backend.start(&Spec { limits, ..spec() }).await.unwrap();
    // Load can only make it take longer.
    let spin = "import time
start, used = time.monotonic(), time.process_time()
while time.process_time() < used + 0.1: pass
assert time.monotonic() - start > 0.5";
    assert!(python(&sandbox, spin).await.ok);

    // The sandbox cannot see its cgroup's name, so a command of a unique length is looked up outside.
    let seconds = rand::random_range(1_u64 << 20..1 << 30).to_string();
    let run = vec!["sleep".to_owned(), seconds.clone()];
    let service = airlock_sandbox::Service { name: "sleeper".into(), run, ready: vec![] };
    sandbox.start_service(service).await.unwrap();
    let is_it = |entry: &fs::DirEntry| {
        fs::read(entry.path().join("cmdline"))
            .is_ok_and(|line| line.ends_with(format!("{seconds}\0").as_bytes()))
    };
    let find = || fs::read_dir("/proc").unwrap().flatten().find(is_it);
    crate::support::until(|| find().is_some()).await;
    let memberships = fs::read_to_string(find().unwrap().path().join("cgroup")).unwrap();
    let own = memberships.lines().find(|line| line.contains(":memory:") || line.starts_with("0::"));
    let folder =
        format!("/sys/fs/cgroup/{}", own.unwrap().split_once(':').unwrap().1.replacen(':', "", 1));
    assert!(fs::exists(&folder).unwrap(), "{folder}");
    sandbox.kill().await;
    crate::support::until(|| !fs::exists(&folder).unwrap()).await;
}
