//! Gets from publisher what an environment is made from.

use std::time::Duration;

use airlock_domain::CommitId;
use airlock_environment::Tree;
use airlock_proto::v1::ManifestsRequest;
use airlock_proto::v1::manifests_response::{File, Header, Part};
use airlock_proto::{Fault, parse};
use airlock_runtime::clients::{Publisher, retrying, within};
use tonic::{Response, Status};

/// How long to retry while publisher is down, and how long it may take to clone a repository.
const RETRY_FOR: Duration = Duration::from_secs(15);
const LONGEST_CALL: Duration = Duration::from_mins(15);
const MAX_PATH_BYTES_IN_ALL: usize = 128 << 20;

pub(crate) struct Manifests {
    /// The reviewed commit that they are from.
    pub(crate) commit: CommitId,
    pub(crate) tree: Tree,
    /// Those that are different in the run's own files.
    pub(crate) differing: Vec<String>,
}

/// `None` if the repository has no project.
pub(super) async fn read(publisher: &Publisher, token: &str) -> Result<Option<Manifests>, Fault> {
    let attempt = || async {
        let request = within(LONGEST_CALL, ManifestsRequest { grant: token.to_owned() });
        let mut parts = publisher.clone().manifests(request).await?.into_inner();
        let Header { commit, differing, committed_at } =
            match parts.message().await?.map(|first| first.part) {
                None => return Ok(Response::new(None)),
                Some(Some(Part::Header(header))) => header,
                Some(_) => return Err(malformed().into()),
            };
        let (mut paths, mut path_bytes, mut tree) = (Vec::new(), 0, None);
        while let Some(next) = parts.message().await? {
            match next.part {
                Some(Part::Paths(more)) if tree.is_none() && path_bytes < MAX_PATH_BYTES_IN_ALL => {
                    path_bytes += more.paths.iter().map(String::len).sum::<usize>();
                    paths.extend(more.paths);
                }
                Some(Part::File(File { path, content })) => {
                    let tree = tree.get_or_insert_with(|| Tree::new(std::mem::take(&mut paths)));
                    match content {
                        Some(content) => tree.insert(&path, content.into()),
                        None => tree.skip(&path),
                    }
                }
                _ => return Err(malformed().into()),
            }
        }
        let mut tree = tree.unwrap_or_else(|| Tree::new(paths));
        tree.committed_at = committed_at;
        Ok::<_, Status>(Response::new(Some(Manifests { commit: parse(&commit)?, tree, differing })))
    };
    retrying(RETRY_FOR, attempt).await
}

fn malformed() -> Fault {
    Fault::invalid("The manifests must be one header, the paths and then the files.")
}
