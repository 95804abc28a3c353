//! Reads a bundle's header, so that git only ever sees the pack after it and never a ref name.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::Path,
};

use airlock_diff_rules::Rule;
use airlock_domain::CommitId;

use crate::{Error, InspectError, Limits};

const MAX_HEADER_BYTES: u64 = 256 << 10;

pub(crate) struct Bundle {
    pub(crate) tip: CommitId,
    /// Commits that the bundle builds on and does not carry.
    pub(crate) prerequisites: Vec<CommitId>,
    /// Positioned at the start of the pack.
    pub(crate) pack: File,
}

impl Bundle {
    pub(crate) fn open(path: &Path, limits: &Limits) -> Result<Self, InspectError> {
        let unreadable = |cause| Error::UnreadableBundle { path: path.to_owned(), cause };
        let size = regular_file_size(path).map_err(unreadable)?;
        if size > limits.bundle_bytes {
            let what = format!("is larger than {} bytes", limits.bundle_bytes);
            return Err(InspectError::too_costly(&what));
        }
        let mut file = File::open(path).map_err(unreadable)?;
        let mut start = Vec::new();
        (&file).take(MAX_HEADER_BYTES).read_to_end(&mut start).map_err(unreadable)?;

        let Header { tip, prerequisites, length } = Header::parse(&start, limits)?;
        file.seek(SeekFrom::Start(length as u64)).map_err(unreadable)?;
        Ok(Self { tip, prerequisites, pack: file })
    }
}

#[derive(Debug, PartialEq)]
pub(crate) struct Header {
    pub(crate) tip: CommitId,
    pub(crate) prerequisites: Vec<CommitId>,
    /// In bytes, and so where the pack starts.
    pub(crate) length: usize,
}

impl Header {
    pub(crate) fn parse(start: &[u8], limits: &Limits) -> Result<Self, InspectError> {
        let blank_line = start.windows(2).position(|pair| pair == b"\n\n");
        let (header, pack) = start.split_at(blank_line.ok_or_else(not_a_bundle)? + 2);
        let (tip, prerequisites) = parse_refs(&String::from_utf8_lossy(header))?;
        if object_count(pack).ok_or_else(not_a_bundle)? > limits.objects {
            let what = format!("has more than {} objects", limits.objects);
            return Err(InspectError::too_costly(&what));
        }
        Ok(Self { tip, prerequisites, length: header.len() })
    }
}

fn regular_file_size(path: &Path) -> io::Result<u64> {
    let file = path.metadata()?;
    if file.is_file() { Ok(file.len()) } else { Err(io::Error::other("it is not a regular file")) }
}

fn parse_refs(header: &str) -> Result<(CommitId, Vec<CommitId>), InspectError> {
    let mut lines = header.trim_end_matches('\n').split('\n');
    if !matches!(lines.next(), Some("# v2 git bundle" | "# v3 git bundle")) {
        return Err(not_a_bundle());
    }
    let leading_id = |line: &str| {
        let id = line.split_once(' ').map_or(line, |(id, _)| id);
        id.parse::<CommitId>().map_err(|_| not_a_bundle())
    };
    let (mut tips, mut prerequisites) = (Vec::new(), Vec::new());
    for line in lines.filter(|&line| line != "@object-format=sha1") {
        match line.strip_prefix('-') {
            Some(line) => prerequisites.push(leading_id(line)?),
            None => tips.push(leading_id(line)?),
        }
    }
    match <[CommitId; 1]>::try_from(tips) {
        Ok([tip]) => Ok((tip, prerequisites)),
        Err(tips) => {
            let message = format!(
                "The bundle has {} refs and must have exactly one. Make it with \
                 `git bundle create FILE BASE..BRANCH`.",
                tips.len()
            );
            Err(InspectError::refused(Rule::BundleRefs, &message))
        }
    }
}

fn object_count(pack: &[u8]) -> Option<u32> {
    let (_version, rest) = pack.strip_prefix(b"PACK")?.split_first_chunk::<4>()?;
    rest.first_chunk().copied().map(u32::from_be_bytes)
}

fn not_a_bundle() -> InspectError {
    let message = "This is not a whole, unfiltered git bundle with SHA-1 ids. Make it with \
                   `git bundle create FILE BASE..BRANCH`.";
    InspectError::refused(Rule::MalformedBundle, message)
}
