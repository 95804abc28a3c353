//! Finds the processes of one installation's sandboxes, even once their runner is dead.

use std::fs;

use airlock_demo::Plan;

/// The toolbox has its memory limit on its command line, so an odd limit serves as a label.
pub(crate) struct Sandboxes {
    memory_bytes: String,
}

impl Sandboxes {
    /// Gives the sandboxes of `plan` a memory limit that no others have.
    pub(crate) fn label(plan: &mut Plan) -> Self {
        let kibibytes = (4 << 20) + rand::random_range(1..1_u64 << 24);
        let memory = format!("{kibibytes}KiB");
        let settings = toml::toml! { profiles = { default = { limits = { memory = memory } } } };
        airlock_local::settings::merge(&mut plan.settings, settings);
        Self { memory_bytes: (kibibytes << 10).to_string() }
    }

    /// The id of each live sandbox's first process.
    pub(crate) fn pids(&self) -> Vec<u32> {
        let is_ours = |pid: &u32| {
            let arguments = command_line(*pid);
            arguments.first().is_some_and(|program| program.contains("toolbox"))
                && arguments.contains(&self.memory_bytes)
        };
        processes().filter(is_ours).collect()
    }

    /// The sandbox in which `sleep` is running.
    pub(crate) fn sleeping(&self) -> Option<u32> {
        let sandboxes = self.pids();
        let sleepers = processes()
            .filter(|&pid| command_line(pid).first().is_some_and(|it| it.ends_with("sleep")));
        let mut ancestors = sleepers.flat_map(|pid| std::iter::successors(Some(pid), parent));
        ancestors.find(|pid| sandboxes.contains(pid))
    }
}

fn processes() -> impl Iterator<Item = u32> {
    fs::read_dir("/proc")
        .unwrap()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

/// Empty for a process that has ended.
fn command_line(pid: u32) -> Vec<String> {
    let text = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    text.split_terminator('\0').map(str::to_owned).collect()
}

fn parent(pid: &u32) -> Option<u32> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok()
}
