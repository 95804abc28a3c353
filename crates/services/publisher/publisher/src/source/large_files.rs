//! Supplies the content of Git LFS files, the smallest first, up to the profile's limit.

use std::path::Path;

use airlock_config::Source;
use airlock_git::{Entry, EntryKind};
use airlock_proto::v1::source_response::{Gap, Placed};
use tokio::io::AsyncReadExt as _;

use super::supply::{Part, Supply};
use crate::error::Result;

const MAX_ATTRIBUTES_BYTES: u64 = 1 << 20;
const MAX_FILES: usize = 2_000;

impl Supply<'_> {
    pub(crate) async fn add_large_files(&mut self) -> Result<()> {
        let mut room = self.repo.source().lfs.bytes;
        for part in self.parts.clone() {
            if !self.uses_lfs(&part).await {
                continue;
            }
            let is_file =
                |it: &Entry| it.kind != EntryKind::Symlink && !self.withholds(&part, &it.path);
            let files = self.mirror.entries(&part.repo, &part.commit, is_file).await?;
            let mut files = self.mirror.large_files(&part.repo, files).await?;
            files.sort_by_key(|file| file.size);
            let fitting = files.iter().take(MAX_FILES - self.large_files.len());
            let fitting =
                fitting.map_while(|file| room.checked_sub(file.size).map(|left| room = left));
            let (fitting, too_large) = files.split_at(fitting.count());
            let gap = |path: &str, why: &str| Gap {
                path: format!("{}{path}", part.prefix),
                why: format!("This is only a Git LFS pointer. {why}"),
            };
            let why = format!(
                "It is past the profile's `source.lfs`, or the {MAX_FILES} files that are supplied."
            );
            self.gaps.extend(too_large.iter().map(|file| gap(&file.path, &why)));
            let places = self.mirror.fetch_large_files(&part.repo, fitting).await;
            for (file, place) in fitting.iter().zip(places) {
                match place {
                    Ok(place) if self.holds_credentials(&part, &file.path, &place).await => {
                        self.gaps.push(gap(&file.path, "Its content holds credentials."));
                    }
                    Ok(place) => {
                        let object = self.assembly.add_file(&place).await?;
                        let path = format!("{}{}", part.prefix, file.path);
                        self.large_files.push(Placed { path, object });
                    }
                    Err(error) => {
                        self.incomplete = true;
                        self.gaps.push(gap(&file.path, &error.to_string()));
                    }
                }
            }
        }
        Ok(())
    }

    /// A file that cannot be read may hold anything.
    async fn holds_credentials(&self, part: &Part, path: &str, content: &Path) -> bool {
        let read = async {
            let (file, mut start) = (tokio::fs::File::open(content).await?, Vec::new());
            file.take(Source::SCANNED_BYTES as u64).read_to_end(&mut start).await.map(|_| start)
        };
        self.repo.source().may_withhold(part.workspace_path(path))
            && read.await.ok().is_none_or(|start| Source::holds_credentials(&start))
    }

    /// Only a repository that uses LFS is searched for pointers.
    async fn uses_lfs(&self, part: &Part) -> bool {
        for file in part.pointers.iter().filter(|entry| entry.path.ends_with(".gitattributes")) {
            let text = self.mirror.read(&part.repo, file, MAX_ATTRIBUTES_BYTES).await;
            if text.is_ok_and(|text| String::from_utf8_lossy(&text).contains("filter=lfs")) {
                return true;
            }
        }
        false
    }
}
