//! The machine, and what its processes use.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

const TIMEOUT: Duration = Duration::from_secs(180);
/// The unit of times in `/proc`, on every Linux.
const TICK: Duration = Duration::from_millis(10);

pub(crate) async fn describe() -> Result<Value> {
    let engine = ["info", "--format", "{{.ServerVersion}}, {{.DefaultRuntime}}, {{.Driver}}"];
    Ok(json!({
        "cpu": field("/proc/cpuinfo", "model name").unwrap_or_default(),
        "cores": std::thread::available_parallelism()?.get(),
        "memory_mb": megabytes("/proc/meminfo", "MemTotal")?.round(),
        "kernel": fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        "disk": file_system(&std::env::temp_dir()).await?,
        "docker": output(Command::new("docker").args(engine)).await?,
        "load_at_start": fs::read_to_string("/proc/loadavg")?.split(' ').next(),
    }))
}

/// Such as `ext4 /dev/vda`.
pub(crate) async fn file_system(path: &Path) -> Result<String> {
    let arguments = ["--noheadings", "--raw", "--output", "FSTYPE,SOURCE", "--target"];
    let mounts = output(Command::new("findmnt").args(arguments).arg(path)).await?;
    Ok(mounts.lines().last().unwrap_or_default().to_owned())
}

/// What a command that must succeed prints.
pub(crate) async fn output(command: &mut Command) -> Result<String> {
    let name = command.as_std().get_program().display().to_string();
    let running = command.stdout(Stdio::piped()).kill_on_drop(true).output();
    let ended = timeout(TIMEOUT, running).await.with_context(|| format!("{name} hangs"))?;
    let ended = ended.with_context(|| format!("cannot run {name}"))?;
    ensure!(ended.status.success(), "{name} failed: {}", String::from_utf8_lossy(&ended.stderr));
    Ok(String::from_utf8(ended.stdout)?.trim().to_owned())
}

pub(crate) fn resident_mb(pid: u32) -> Result<f64> {
    megabytes(&format!("/proc/{pid}/status"), "VmRSS")
}

pub(crate) fn peak_resident_mb(pid: u32) -> Result<f64> {
    megabytes(&format!("/proc/{pid}/status"), "VmHWM")
}

pub(crate) fn cpu_time(pid: u32) -> Result<Duration> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let after_name = stat.rsplit(") ").next().unwrap_or_default();
    let user_and_system = after_name.split(' ').skip(11).take(2).map(str::parse::<u32>);
    Ok(TICK * user_and_system.sum::<Result<u32, _>>()?)
}

/// Waits briefly for one sample's clean-up to end, so that it does not slow the next.
pub(crate) async fn wait_until_idle() -> Result<()> {
    const WINDOW: Duration = Duration::from_millis(100);
    for _ in 0..20 {
        let before = busy_time()?;
        sleep(WINDOW).await;
        if busy_time()? - before <= WINDOW / 5 {
            break;
        }
    }
    Ok(())
}

fn busy_time() -> Result<Duration> {
    let stat = fs::read_to_string("/proc/stat")?;
    let user_nice_system = stat.split_whitespace().skip(1).take(3).map(str::parse::<u64>);
    Ok(TICK.mul_f64(user_nice_system.sum::<Result<u64, _>>()? as f64))
}

fn megabytes(file: &str, name: &str) -> Result<f64> {
    let kibibytes: f64 = field(file, name)?.trim_end_matches(" kB").parse()?;
    Ok((kibibytes * 1024.0 / 1e5).round() / 10.0)
}

fn field(file: &str, name: &str) -> Result<String> {
    let text = fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?;
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_once(':'));
    Ok(value.with_context(|| format!("{file} has no {name}"))?.1.trim().to_owned())
}
