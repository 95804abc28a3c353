//! The requests about a change's tests.

use std::time::Duration;

use airlock_suites::{Captured, ChangedFile, Ending, Invocation};
use airlock_toolbox::{MAX_CAPTURED_BYTES, MAX_CHANGED_FILES_AND_TESTS, Request, Response};

use super::{LONG_TIMEOUT, SHORT_TIMEOUT, Sandbox};
use crate::Error;
use crate::channel::Data;

impl Sandbox {
    /// What the last bundle that was made or restored does to tests, or `None` if it is too large
    /// to tell. Ask before any of the repository's code has run, or that code may have chosen the answer.
    pub async fn changed_files(&self) -> Result<Option<Vec<ChangedFile>>, Error> {
        let size =
            |files: &Vec<ChangedFile>| files.iter().map(|it| 1 + it.tests.len()).sum::<usize>();
        match self.link.request(Request::ChangedFiles, Data::None, LONG_TIMEOUT).await {
            Ok(Response::ChangedFiles(files)) => {
                Ok(files.filter(|files| size(files) <= MAX_CHANGED_FILES_AND_TESTS))
            }
            Ok(_) => Err(self.wrong_answer().await),
            Err(Error::Failed(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// After [`Sandbox::restore`], undoes all of the change but its tests and what only they use.
    pub async fn keep_only_tests(&self) -> Result<(), Error> {
        self.command(Request::KeepOnlyTests, Data::None).await
    }

    /// Runs a command, and gives all its output and its reports. A command that fails is no error.
    pub async fn capture(
        &self,
        invocation: &Invocation,
        timeout: Duration,
    ) -> Result<Captured, Error> {
        let request = Request::Capture { invocation: invocation.clone(), timeout };
        let mut bytes = Vec::new();
        let data = Data::Receive { into: &mut bytes, max: MAX_CAPTURED_BYTES };
        let captured = match self.link.request(request, data, timeout + SHORT_TIMEOUT).await {
            Ok(Response::Captured { ending, reports, is_cut }) => split(&bytes, &reports)
                .map(|(output, reports)| Captured { ending, output, reports, is_cut }),
            Ok(_) => None,
            Err(Error::Failed(output)) => {
                Some(Captured { ending: Ending::Failed, output, reports: Vec::new(), is_cut: true })
            }
            Err(error) => return Err(error),
        };
        match captured {
            Some(captured) => Ok(captured),
            None => Err(self.wrong_answer().await),
        }
    }
}

/// The output, and the reports of these lengths that follow it.
fn split(mut bytes: &[u8], lengths: &[usize]) -> Option<(String, Vec<String>)> {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let mut reports = Vec::new();
    for length in lengths.iter().rev() {
        let (before, report) = bytes.split_at(bytes.len().checked_sub(*length)?);
        reports.push(text(report));
        bytes = before;
    }
    reports.reverse();
    Some((text(bytes), reports))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reports_cannot_be_longer_than_what_was_sent() {
        assert_eq!(split(b"outabc", &[1, 2]), Some(("out".into(), vec!["a".into(), "bc".into()])));
        assert_eq!(split(b"abc", &[usize::MAX, 2]), None);
    }
}
