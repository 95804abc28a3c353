//! Whether each repository's image still fits its default branch.

use airlock_config::Profile;
use airlock_domain::RepoId;
use airlock_environment::Record;
use airlock_proto::v1::{DependencyFiles, DoctorLine as Line, ProbeResponse};

const CHECK: &str = "image";

/// `None` for a repository with no dependencies that Airlock knows how to install.
pub(super) fn check(
    files: &DependencyFiles,
    profile: &Profile,
    probe: &ProbeResponse,
) -> Option<Line> {
    let folders = profile.build.as_ref().and_then(|build| build.folders.as_deref());
    let watched = Record::watched(files.digests.keys().map(String::as_str), folders);
    let Some(mut record) = Record::parse(&probe.image_record) else {
        return (!watched.is_empty()).then(|| {
            Line::confirm(
                CHECK,
                "It has dependencies, and its sandboxes have no image that was built for it.",
                "Set `environment = true` in its profile, run `airlock image build`, or confirm that \
                 its tests run there without a network.",
            )
        });
    };
    if let Some(leak) =
        record.leak(files.repository_id.parse::<RepoId>().ok()?, profile.source.withhold.patterns())
    {
        return Some(Line::fail(CHECK, format!("{leak} No run can start."), Record::REBUILD));
    }
    // A project that is newer than the image.
    for path in watched {
        record.files.entry(path).or_default();
    }
    Some(match &record.stale(|path| files.digests.get(path)?.parse().ok())[..] {
        [] => Line::pass(
            CHECK,
            format!("The image, from {}, fits the lock files.", record.commit.short()),
        ),
        stale => Line::fail(
            CHECK,
            format!(
                "The image is stale: it was built for another version of {}.",
                stale.join(", ")
            ),
            "Run `airlock image build`. A cron job can run it with --if-stale.",
        ),
    })
}
