use std::time::Duration;

const MIB: u64 = 1 << 20;

/// What reading one bundle may cost. These protect the machine, and lie far above the limits of
/// the diff rules, which protect the reviewer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Limits {
    pub bundle_bytes: u64,
    pub objects: u32,
    /// The size of one object, unpacked.
    pub object_bytes: u64,
    /// Changed files and folders.
    pub changed_paths: usize,
    pub added_lines: usize,
    /// Folders above a changed file.
    pub depth: usize,
    /// The size of any file that git writes. That includes its output, and so the old and new
    /// content of all changed files together.
    pub file_bytes: u64,
    /// For each git process.
    pub memory_bytes: u64,
    /// For each git process. Exceeding it is the bundle's fault.
    pub cpu_seconds: u64,
    /// For a whole inspection. Exceeding it is the fault of a busy machine.
    pub timeout: Duration,
    /// Where the diff for reviewers is cut.
    pub diff_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            bundle_bytes: 32 * MIB,
            objects: 200_000,
            object_bytes: 32 * MIB,
            changed_paths: 10_000,
            added_lines: 500_000,
            depth: 64,
            file_bytes: 64 * MIB,
            memory_bytes: 512 * MIB,
            cpu_seconds: 5,
            timeout: Duration::from_secs(60),
            diff_bytes: 2 << 20,
        }
    }
}
