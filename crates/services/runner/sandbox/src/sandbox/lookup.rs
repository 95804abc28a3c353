//! Questions about what a sandbox holds.

use airlock_toolbox::lookup::{MAX_ENTRIES, Program};
use airlock_toolbox::{MAX_TEXT_BYTES, Request, Response};

use super::{SHORT_TIMEOUT, Sandbox};
use crate::Error;
use crate::channel::Data;

impl Sandbox {
    /// What the base commit has at these paths, or in those that end in a slash. `.` is the top.
    pub async fn tree(&self, paths: Vec<String>) -> Result<Vec<String>, Error> {
        match self.link.request(Request::Tree(paths), Data::None, SHORT_TIMEOUT).await? {
            Response::Tree(entries) if entries.len() <= MAX_ENTRIES => Ok(entries),
            _ => Err(self.wrong_answer().await),
        }
    }

    /// Of the last [`Sandbox::bundle`].
    pub async fn diffstat(&self) -> Result<String, Error> {
        match self.link.request(Request::Diffstat, Data::None, SHORT_TIMEOUT).await? {
            Response::Diffstat(stat) if stat.len() <= MAX_TEXT_BYTES => Ok(stat),
            _ => Err(self.wrong_answer().await),
        }
    }

    /// What each name is. One with a slash is a path in the workspace.
    pub async fn locate(&self, names: Vec<String>) -> Result<Vec<Program>, Error> {
        let count = names.len();
        match self.link.request(Request::Locate(names), Data::None, SHORT_TIMEOUT).await? {
            Response::Located(programs) if programs.len() == count => Ok(programs),
            _ => Err(self.wrong_answer().await),
        }
    }
}
