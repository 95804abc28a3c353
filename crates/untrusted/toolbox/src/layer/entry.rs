//! The one spelling of an entry: a pax header with its path, time and target, then a ustar header.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt as _;
use std::path::PathBuf;
use std::time::Duration;

use tar::{Builder, EntryType, Header, PaxExtensions};

use super::invalid;

const BLOCK: usize = 512;
/// What closes a tar.
pub const END: [u8; 2 * BLOCK] = [0; 2 * BLOCK];
const MAX_PAX_BYTES: u64 = 16 << 10;
/// Sizes and times above this have no octal spelling in a ustar header.
const MAX_NUMBER: u64 = (1 << 33) - 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// From the top of the layer.
    pub path: PathBuf,
    pub kind: Kind,
    /// Since 1970. Build tools compare these to the nanosecond.
    pub modified: Duration,
}

/// There is no device, no owner, and no mode but 0644 and 0755.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Kind {
    Folder,
    /// Its content and [`padding`] follow the headers.
    File {
        bytes: u64,
        executable: bool,
    },
    Symlink(PathBuf),
    /// Another name for an earlier file. Docker gives that file the link's mode.
    HardLink {
        original: PathBuf,
        executable: bool,
    },
}

impl Kind {
    pub(super) fn mode(&self) -> u32 {
        match self {
            Self::File { executable: false, .. } | Self::HardLink { executable: false, .. } => {
                0o644
            }
            _ => 0o755,
        }
    }
}

/// What fills the last block of a file of this size.
pub fn padding(bytes: u64) -> &'static [u8] {
    &END[..(BLOCK - (bytes % BLOCK as u64) as usize) % BLOCK]
}

impl Entry {
    pub fn headers(&self) -> io::Result<Vec<u8>> {
        let (kind, bytes, target) = match &self.kind {
            Kind::Folder => (EntryType::Directory, 0, None),
            Kind::File { bytes, .. } => (EntryType::Regular, *bytes, None),
            Kind::Symlink(target) => (EntryType::Symlink, 0, Some(target)),
            Kind::HardLink { original, .. } => (EntryType::Link, 0, Some(original)),
        };
        if bytes > MAX_NUMBER {
            return Err(invalid(format!("{:?} is larger than 8 GiB", self.path)));
        }
        let seconds = self.modified.as_secs().min(MAX_NUMBER);
        let time = format!("{seconds}.{:09}", self.modified.subsec_nanos());
        let fields = [("path", self.path.as_os_str().as_bytes()), ("mtime", time.as_bytes())];
        let target = target.map(|target| ("linkpath", target.as_os_str().as_bytes()));

        let mut header = Header::new_ustar();
        header.set_entry_type(kind);
        header.set_size(bytes);
        header.set_mode(self.kind.mode());
        header.set_mtime(seconds);
        header.set_uid(0);
        header.set_gid(0);
        header.set_cksum();

        let mut headers = Vec::new();
        let mut builder = Builder::new(&mut headers);
        builder.append_pax_extensions(fields.into_iter().chain(target))?;
        let length = builder.get_ref().len();
        // A builder closes its tar when it is dropped.
        drop(builder);
        headers.truncate(length);
        headers.extend_from_slice(header.as_bytes());
        Ok(headers)
    }

    /// Reads the next headers, or the tar's end.
    pub(super) fn read(tar: &mut impl Read) -> io::Result<Option<Self>> {
        let mut headers = vec![0; END.len()];
        tar.read_exact(&mut headers)?;
        if headers == END {
            return Ok(None);
        }
        let foreign = || invalid("it has an entry that the toolbox would not write");
        let length = Header::from_byte_slice(&headers[..BLOCK]).entry_size().ok();
        let length = length.filter(|&length| length <= MAX_PAX_BYTES).ok_or_else(foreign)?;
        let fields_end = BLOCK + length as usize;
        let last_block = fields_end + padding(length).len();
        headers.resize(last_block + BLOCK, 0);
        tar.read_exact(&mut headers[END.len()..])?;

        let header = Header::from_byte_slice(&headers[last_block..]);
        let entry = Self::parse(&headers[BLOCK..fields_end], header).ok_or_else(foreign)?;
        if entry.headers()? == headers { Ok(Some(entry)) } else { Err(foreign()) }
    }

    fn parse(fields: &[u8], header: &Header) -> Option<Self> {
        let mut values = PaxExtensions::new(fields).map_while(Result::ok);
        let mut next = || values.next().map(|field| OsStr::from_bytes(field.value_bytes()));
        let path = next()?.into();
        let (seconds, nanos) = next()?.to_str()?.split_once('.')?;
        let modified = Duration::from_secs(seconds.parse().ok()?)
            .checked_add(Duration::from_nanos(nanos.parse().ok()?))?;
        let executable = header.mode().ok()? & 0o100 != 0;
        let kind = match header.entry_type() {
            EntryType::Directory => Kind::Folder,
            EntryType::Regular => Kind::File { bytes: header.entry_size().ok()?, executable },
            EntryType::Symlink => Kind::Symlink(next()?.into()),
            EntryType::Link => Kind::HardLink { original: next()?.into(), executable },
            _ => return None,
        };
        Some(Self { path, kind, modified })
    }
}
