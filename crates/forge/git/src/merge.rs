//! Merges a base branch into a task's, as far as git can by itself.
//!
//! The result is a commit that is never pushed. Any replica makes the same one from the same two
//! heads, so a sandbox can start from it and a change can be measured against it.

use airlock_domain::{CommitId, TreeId};
use airlock_forge::{Error, Repo, Result};
use serde::{Deserialize, Serialize};

use crate::Mirror;
use crate::process::{Git, GitDir, failure};

const ACTION: &str = "merge the base branch";
/// The names of the two sides in conflict markers.
const SIDES: [&str; 2] = ["pull-request", "base-branch"];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Merge {
    /// Its files hold conflict markers.
    pub commit: CommitId,
    pub conflicts: Vec<Conflict>,
    /// The forge's configuration folders that equal neither side's, so that pushing the merge
    /// would change them.
    pub mixed_config_folders: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    pub path: String,
    /// False for a binary file, and for one that a side deleted or renamed.
    pub has_markers: bool,
}

/// Looks only for the markers of our own merges, since a file may show others on purpose.
pub fn has_conflict_marker(content: &[u8]) -> bool {
    content.split(|&byte| byte == b'\n').any(|line| {
        [(b'<', SIDES[0]), (b'>', SIDES[1])].into_iter().any(|(mark, side)| {
            let marks = line.iter().take_while(|&&byte| byte == mark).count();
            marks >= 7 && line[marks..].trim_ascii_start().starts_with(side.as_bytes())
        })
    })
}

impl Mirror {
    /// `None` if `head` has all of `target` already.
    pub async fn merge(
        &self,
        repo: &Repo,
        head: &CommitId,
        target: &CommitId,
    ) -> Result<Option<Merge>> {
        let cached = self.git_dir(repo.id()).join(format!("merge-{head}-{target}.json"));
        if let Some(merge) =
            std::fs::read(&cached).ok().and_then(|it| serde_json::from_slice(&it).ok())
        {
            return Ok(Some(merge));
        }
        let ancestor = repo.merge_base(head, target).await?.ok_or_else(|| Error::Refused {
            forge: repo.dialect().name,
            call: ACTION.to_owned(),
            status: None,
            message: "the two branches share no history".to_owned(),
        })?;
        if ancestor == *target {
            return Ok(None);
        }
        for commit in [head, target, &ancestor] {
            self.ensure(repo, commit).await?;
        }
        let merge = self.make_merge(repo, [head, target], &ancestor).await?;
        // A half-written file does not parse, so the merge is then made again.
        _ = std::fs::write(cached, serde_json::json!(merge).to_string());
        Ok(Some(merge))
    }

    async fn make_merge(
        &self,
        repo: &Repo,
        sides: [&CommitId; 2],
        ancestor: &CommitId,
    ) -> Result<Merge> {
        let (_folder, scratch) = self.scratch(repo)?;
        let objects = self.git_dir(repo.id()).join("objects");
        let git = |action| scratch.command([action]).env("GIT_OBJECT_DIRECTORY", &objects);
        let (tree, paths) =
            merge_trees(&scratch, git, sides.map(CommitId::as_str), ancestor).await?;
        let mut conflicts = Vec::new();
        for path in paths {
            let content =
                git("cat-file").args(["blob", &format!("{tree}:{path}")]).output().await?;
            let has_markers = content.is_none_or(|it| has_conflict_marker(&it.stdout));
            conflicts.push(Conflict { path, has_markers });
        }
        let mut mixed_config_folders = Vec::new();
        for folder in repo.dialect().config_folders {
            let entry = |of: &str| git("ls-tree").args([of, folder.trim_end_matches('/')]).run();
            let known = [entry(sides[0].as_str()).await?, entry(sides[1].as_str()).await?];
            if !known.contains(&entry(tree.as_str()).await?) {
                mixed_config_folders.push((*folder).to_owned());
            }
        }
        let commit = commit(git, tree.as_str(), &sides).await?;
        Ok(Merge { commit, conflicts, mixed_config_folders })
    }
}

/// Merges the trees of two `sides`, and names the paths that conflict. `git` runs in `scratch`.
pub(crate) async fn merge_trees(
    scratch: &GitDir,
    git: impl Fn(&'static str) -> Git + Copy,
    sides: [&str; 2],
    ancestor: &CommitId,
) -> Result<(TreeId, Vec<String>)> {
    // Three commits stand in for the history between them, which the cache may lack.
    let root = commit(git, &format!("{ancestor}^{{tree}}"), &[]).await?;
    for (name, side) in SIDES.into_iter().zip(sides) {
        let stand_in = commit(git, &format!("{side}^{{tree}}"), &[&root]).await?;
        std::fs::write(scratch.path.join("refs/heads").join(name), format!("{stand_in}\n"))
            .map_err(|error| Error::local(ACTION, error))?;
    }
    let merging = git("merge-tree").args(["--write-tree", "--name-only", "--no-messages", "-z"]);
    let output = merging.args(SIDES).output().await?;
    let output = output.ok_or_else(|| Error::local(ACTION, "it took too long"))?;
    // Conflicts make it fail too, but then it has printed a tree.
    let printed = String::from_utf8_lossy(&output.stdout);
    let mut fields = printed.split_terminator('\0');
    let tree = fields.next().and_then(|tree| tree.parse::<TreeId>().ok());
    let tree = tree.ok_or_else(|| failure(ACTION, &output.stderr))?;
    Ok((tree, fields.map(str::to_owned).collect()))
}

/// The same arguments always make the same commit.
pub(crate) async fn commit(
    git: impl Fn(&'static str) -> Git,
    tree: &str,
    parents: &[&CommitId],
) -> Result<CommitId> {
    let write = git("commit-tree").args([tree, "-m", "Merge the base branch"]);
    let write = write.args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
    anonymous(write).parse().await
}

fn anonymous(git: Git) -> Git {
    ["AUTHOR", "COMMITTER"].into_iter().fold(git, |git, role| {
        git.env(&format!("GIT_{role}_NAME"), "Airlock")
            .env(&format!("GIT_{role}_EMAIL"), "airlock@localhost")
            .env(&format!("GIT_{role}_DATE"), "2000-01-01T00:00:00Z")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_markers_count() {
        for marked in ["a\n<<<<<<< pull-request\r\n", ">>>>>>>> base-branch:old/name"] {
            assert!(has_conflict_marker(marked.as_bytes()), "{marked}");
        }
        for plain in
            ["<<<<<<< HEAD\n", "Title\n=======\n", "> base-branch", " <<<<<<< pull-request"]
        {
            assert!(!has_conflict_marker(plain.as_bytes()), "{plain}");
        }
    }
}
