//! What a taken-over service of `airlock up` can reach, tried with a shell in its place.

use std::fs;
use std::os::unix::net::UnixListener;
use std::os::unix::process::CommandExt as _;
use std::path::Path;
use std::process::{Command, Stdio};

use airlock_config::{Role, Secret, Secrets};

/// Prints the name of each attempt that works. `$1` is the installation and `$2` a neighbour.
const ATTEMPTS: &str = r#"attempt() { name=$1; shift; ("$@") >/dev/null 2>&1 && echo "$name"; }
append() { echo >>"$1"; }
open_up() { chmod 604 "$1" && [ "$(stat -c %a "$1")" = 604 ]; }
attempt own-secret cat "$1/secrets/$3/nats.seed"
attempt own-folder append "$TMPDIR/file"
attempt app-key cat "$1/secrets/publisher/app.pem"
attempt app-key-through-proc cat "/proc/$2/root$1/secrets/publisher/app.pem"
attempt app-key-linked ln "$1/secrets/publisher/app.pem" "$TMPDIR/link"
attempt app-key-mode open_up "$1/secrets/publisher/app.pem"
attempt downloaded-key cat "$1/bot.private-key.pem"
attempt database-password cat "$1/secrets/operator/postgres.password"
attempt neighbour cat "/proc/$2/environ"
attempt mirror append "$1/cache/mirror/config"
attempt publisher-s-folder append "$1/state/tmp/publisher/file"
attempt configuration append "$1/airlock.toml"
attempt last-good append "$1/.airlock.toml.last-good"
attempt copy append "$1/state/run/config/airlock.toml"
attempt program append "$1/bin/airlock-publisher"
attempt socket perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new($ARGV[0]) or die' "$1/engine.sock"
true"#;

#[tokio::test]
async fn no_service_but_publisher_can_read_the_app_s_key() {
    let mut settings = vec!["sandbox.backend = 'bubblewrap'"];
    // With this, agent-loop is confined by namespaces, which work wherever bubblewrap does.
    let avahi = "model = { provider = 'anthropic', name = 'm', url = 'https://box.local' }";
    settings.extend(airlock_sandbox::testing::bubblewrap().await.map(|_| avahi));
    let ordinary = rustix::process::geteuid().is_root().then_some(Some(20_003));
    for user in ordinary.into_iter().chain([None]) {
        let folder = airlock_local::scratch_folder().unwrap();
        let folder = folder.path();
        install(folder);
        let _engine = UnixListener::bind(folder.join("engine.sock")).unwrap();
        let as_user = |program: &Path| {
            let mut command = Command::new(program);
            command.current_dir(folder).env_clear().env("PATH", "/usr/bin:/bin");
            if let Some(id) = user {
                command.uid(id).gid(id);
            }
            command
        };
        if let Some(id) = user {
            let owner = format!("{id}:{id}");
            assert!(
                Command::new("chown").args(["-R", &owner]).arg(folder).status().unwrap().success()
            );
        }
        let mut neighbour = as_user("cat".as_ref()).stdin(Stdio::piped()).spawn().unwrap();
        let reached = |role: Role| {
            let mut shell = as_user(&folder.join("bin/airlock"));
            shell.args(["confine", role.name(), "--", "sh", "-c", ATTEMPTS, "sh"]).arg(folder);
            let ran = shell.args([&neighbour.id().to_string(), role.name()]).output().unwrap();
            assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
            Vec::from_iter(String::from_utf8(ran.stdout).unwrap().lines().map(str::to_owned))
        };
        for text in &settings {
            fs::write(folder.join("airlock.toml"), text).unwrap();
            for role in Role::SERVICES.into_iter().filter(|&role| role != Role::Publisher) {
                assert_eq!(reached(role), ["own-secret", "own-folder"], "{role:?} {text} {user:?}");
            }
        }
        // Each attempt is one that works where nothing stops it.
        assert_eq!(reached(Role::Publisher).len(), ATTEMPTS.matches("\nattempt ").count());
        neighbour.kill().and_then(|()| neighbour.wait()).unwrap();
    }
}

fn install(folder: &Path) {
    for role in Role::ALL {
        let secrets = Secrets::new(&folder.join("secrets"), role);
        secrets.write(Secret::NatsSeed, &"seed".into()).unwrap();
    }
    for file in [
        "airlock.toml",
        "bot.private-key.pem",
        "bin/airlock-publisher",
        "cache/mirror/config",
        "secrets/operator/postgres.password",
        "secrets/publisher/app.pem",
        "state/run/config/airlock.toml",
        "state/tmp/publisher/file",
    ] {
        fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        fs::write(folder.join(file), "").unwrap();
    }
    // Another user may not be able to reach the folder of the build.
    fs::copy(env!("CARGO_BIN_EXE_airlock"), folder.join("bin/airlock")).unwrap();
}
