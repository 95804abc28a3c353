//! What GitHub shows of the repositories, and a walk through each exposed CI job.

use airlock_command::exit::Failure;
use airlock_command::output::{Output, Page, plain, warn};
use airlock_command::{prompt, repos};
use airlock_domain::RepoId;
use airlock_policy::Acceptance;
use airlock_proto::doctor::{CI_EXPOSURE, WEBHOOK};
use airlock_proto::v1::set_up_request::{Step, Survey};
use airlock_proto::v1::{DoctorLine, ExposedJob, SetUpResponse};
use serde_json::{Value, json};

use super::arguments::Arguments;
use super::draft::Draft;
use crate::doctor_lines;
use crate::publisher;

/// Gives the jobs that were not accepted, and the other lines that `doctor` will show.
pub(super) async fn walk_through(
    arguments: &Arguments,
    draft: &mut Draft,
    output: &Output,
) -> Result<SetUpResponse, Failure> {
    if arguments.offline {
        return Ok(SetUpResponse::default());
    }
    let mut survey = publisher::call(Step::Survey(Survey {}), draft.path()).await?;
    // The webhook check cannot pass before ingest is up, and exposed jobs are listed one by one.
    survey.lines.retain(|line| {
        line.check != WEBHOOK && (line.check != CI_EXPOSURE || survey.jobs.is_empty())
    });
    let exposed: Vec<_> = survey.jobs.iter().map(|it| format!("{}:{}", it.file, it.job)).collect();
    for name in arguments.accept_jobs.iter().filter(|name| !exposed.contains(name)) {
        output.warning(format!(
            "--accept-job {name} names no job that waits to be accepted, of {exposed:?}"
        ));
    }
    for job in std::mem::take(&mut survey.jobs) {
        let (config, repo) = (draft.config()?, airlock_proto::parse::<RepoId>(&job.repository_id)?);
        output.live(|page| describe(page, &repos::name(&config, repo), &job))?;
        let accepted = arguments.accept_jobs.contains(&format!("{}:{}", job.file, job.job))
            || (arguments.interactive && prompt::confirm(output, "Accept this job as it is now?")?);
        if !accepted {
            survey.jobs.push(job);
            continue;
        }
        let mut list = config.policy_of(repo).map(|it| it.ci.accepted.clone()).unwrap_or_default();
        list.retain(|old| (&old.file, &old.job) != (&job.file, &job.job));
        list.push(Acceptance {
            file: job.file,
            job: job.job,
            holds: job.holds.into_iter().collect(),
        });
        draft.accept(repo, &list);
        draft.save()?;
        output.note("Accepted, until it holds anything more.");
    }
    Ok(survey)
}

fn describe(page: &mut Page, repo: &str, job: &ExposedJob) {
    page.heading(format!("In {repo}, the agent's push could start {} of {}", job.job, job.file));
    page.indented(|page| {
        job.reasons.iter().for_each(|reason| page.text(reason));
        job.remedies.iter().for_each(|remedy| page.line([warn("Remedy:"), plain(remedy)]));
        page.text(
            "Until then each push is held, unless you accept the job (--accept-job FILE:JOB).",
        );
    });
}

pub(super) fn write_failures(page: &mut Page, lines: &[DoctorLine]) {
    if lines.iter().any(doctor_lines::has_failed) {
        page.heading("Still to mend");
    }
    lines
        .iter()
        .filter(|line| doctor_lines::has_failed(line))
        .for_each(|line| doctor_lines::write(page, line));
}

pub(super) fn json(jobs: &[ExposedJob]) -> Value {
    let entry = |ExposedJob { repository_id, file, job, reasons, remedies, .. }: &ExposedJob| {
        json!({
            "repository": repository_id.parse::<RepoId>().ok(),
            "file": file,
            "job": job,
            "reasons": reasons,
            "remedies": remedies,
        })
    };
    jobs.iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_shows_a_github_repository_as_a_bare_number() {
        let job = ExposedJob { repository_id: "github:7".into(), ..ExposedJob::default() };
        assert_eq!(json(&[job])[0]["repository"], 7);
    }
}
