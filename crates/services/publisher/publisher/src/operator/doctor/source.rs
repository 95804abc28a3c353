//! What a sandbox would get of a repository's default branch.

use airlock_domain::{CommitId, Digest, ErrorCode};
use airlock_environment::Discovered;
use airlock_git::{Entry, EntryKind, Mirror};
use airlock_proto::v1::{DependencyFiles, DoctorLine as Line};

use super::environment;
use crate::context::ConfiguredRepo;
use crate::error::{Error, Result};
use crate::source::Supply;

pub(super) const CHECK: &str = "source";
const MAX_GAPS_SHOWN: usize = 5;
const MAX_FILES: usize = 500;
const MAX_LOCK_FILE_BYTES: u64 = 32 << 20;

pub(crate) async fn default_head(repo: &ConfiguredRepo) -> Result<CommitId> {
    let branch = repo.forge.repository().await?.default_branch;
    let head = repo.forge.branch_head(&branch).await?;
    head.ok_or_else(|| {
        Error::refused(ErrorCode::RepositoryEmpty, "The repository has no commit yet.")
    })
}

pub(super) async fn check(
    mirror: &Mirror,
    repo: &ConfiguredRepo,
) -> Result<([Line; 2], DependencyFiles)> {
    let head = default_head(repo).await?;
    let mut supply = Supply::gather(mirror, repo, &head, None).await?;
    supply.add_large_files().await?;
    let gaps = supply.gaps().iter().take(MAX_GAPS_SHOWN);
    let gaps: Vec<_> = gaps.map(|gap| format!("{}: {}", gap.path, gap.why)).collect();
    let mut credentials = supply.withheld().await?.paths;
    credentials.retain(|path| !repo.source().lists(path));
    let shown = Vec::from_iter(credentials.iter().take(MAX_GAPS_SHOWN).map(String::as_str));
    let withheld = match credentials.len() {
        0 => String::new(),
        count => format!(
            " Credential files that are withheld, unless `source.supply` names them: {count} ({}).",
            shown.join(", ")
        ),
    };
    let line = match supply.gaps().len() {
        0 => Line::pass(
            CHECK,
            format!("No submodule or LFS file is missing from a sandbox.{withheld}"),
        ),
        count => Line::confirm(
            CHECK,
            format!("Not supplied to sandboxes: {count}. {}{withheld}", gaps.join(" ")),
            "Change the profile's `source`, or confirm that the tests need none of these.",
        ),
    };
    let is_wanted = |entry: &Entry| {
        matches!(entry.kind, EntryKind::File | EntryKind::Executable)
            && airlock_environment::Record::may_watch(&entry.path)
            && !repo.source().withholds(&entry.path)
    };
    let mut entries = mirror.entries(&repo.forge, &head, is_wanted).await?;
    entries.retain(|entry| entry.size <= MAX_LOCK_FILE_BYTES);
    entries.sort_by_key(|entry| entry.path.matches('/').count());
    let mut files = DependencyFiles { repository_id: repo.id().qualified(), ..Default::default() };
    for entry in entries.into_iter().take(MAX_FILES) {
        let content = mirror.read(&repo.forge, &entry, MAX_LOCK_FILE_BYTES).await?;
        files.digests.insert(entry.path, Digest::of(content).to_string());
    }
    let tree = supply.manifests().await?.tree;
    let plan = airlock_environment::plan(&tree, &supply.settings(), &Discovered::default());
    files.suites = environment::suites(&plan);
    Ok(([line, environment::check(repo, &plan)], files))
}
