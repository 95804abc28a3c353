//! Whether each repository's image still fits its default branch.

use airlock_proto::v1::{CheckupLine as Line, DependencyFiles, ProbeResponse};
use airlock_toolchain::{Record, projects};

const CHECK: &str = "image";

/// `None` for a repository with no dependencies that Airlock knows how to install.
pub(super) fn check(files: &DependencyFiles, probe: &ProbeResponse) -> Option<Line> {
    let record =
        Record::parse(&probe.image_record).filter(|it| it.repository.0 == files.repository_id);
    let Some(record) = record else {
        let has_projects = !projects(files.digests.keys().map(String::as_str), None).is_empty();
        return has_projects.then(|| {
            Line::confirm(
                CHECK,
                "It has dependencies, and its sandboxes have no image that was built for it.",
                "Run `airlock image build`, or confirm that its tests run there without a network.",
            )
        });
    };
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
