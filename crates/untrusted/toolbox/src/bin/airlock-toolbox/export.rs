//! Streams the layer that this sandbox has built to the host, as a tar.

use std::collections::HashMap;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read as _, Write};
use std::os::unix::fs::MetadataExt as _;
use std::path::{Component, Path, PathBuf};
use std::time::UNIX_EPOCH;

use airlock_toolbox::MAX_CHUNK_BYTES;
use airlock_toolbox::layer::{self, Entry, Kind, Slot};
use anyhow::{Context as _, Result, ensure};

pub(crate) fn export(slot: Slot, output: impl Write) -> Result<()> {
    let mut export = Export {
        top: slot.path().as_ref(),
        output: BufWriter::with_capacity(MAX_CHUNK_BYTES, output),
        folders: vec![PathBuf::new()],
        linked: HashMap::new(),
    };
    while let Some(folder) = export.folders.pop() {
        let listing = fs::read_dir(export.top.join(&folder));
        for found in listing.with_context(|| format!("cannot list {folder:?}"))? {
            let path = folder.join(found?.file_name());
            export.add(&path).with_context(|| format!("cannot read {path:?}"))?;
        }
    }
    export.output.write_all(&layer::END)?;
    Ok(export.output.flush()?)
}

struct Export<'a, W: Write> {
    top: &'a Path,
    output: BufWriter<W>,
    /// Those that are still to be listed.
    folders: Vec<PathBuf>,
    /// The first name of each file that has several, by inode.
    linked: HashMap<u64, PathBuf>,
}

impl<W: Write> Export<'_, W> {
    fn add(&mut self, path: &Path) -> Result<()> {
        let place = self.top.join(path);
        let about = place.symlink_metadata()?;
        let Some(kind) = self.kind(path, &about)? else { return Ok(()) };
        let modified = about.modified()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let entry = Entry { path: path.to_owned(), kind, modified };
        self.output.write_all(&entry.headers()?)?;
        match entry.kind {
            Kind::Folder => self.folders.push(entry.path),
            Kind::File { bytes, .. } => {
                let copied = io::copy(&mut File::open(place)?.take(bytes), &mut self.output)?;
                ensure!(copied == bytes, "it is still being changed");
                self.output.write_all(layer::padding(bytes))?;
            }
            Kind::Symlink(_) | Kind::HardLink { .. } => {}
        }
        Ok(())
    }

    /// `None` for a socket or a pipe that a build tool has left behind.
    fn kind(&mut self, path: &Path, about: &Metadata) -> io::Result<Option<Kind>> {
        let executable = about.mode() & 0o100 != 0;
        Ok(Some(if about.is_dir() {
            Kind::Folder
        } else if about.is_symlink() {
            let target = fs::read_link(self.top.join(path))?;
            let leads_out = layer::leads_out(path, &target);
            Kind::Symlink(if leads_out { absolute(&self.top.join(path), &target) } else { target })
        } else if !about.is_file() {
            return Ok(None);
        } else if let Some(original) = self.linked.get(&about.ino()) {
            Kind::HardLink { original: original.clone(), executable }
        } else {
            if about.nlink() > 1 {
                self.linked.insert(about.ino(), path.to_owned());
            }
            Kind::File { bytes: about.len(), executable }
        }))
    }
}

/// Where the link at `place` leads, spelt without `..`.
fn absolute(place: &Path, target: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in place.with_file_name(target).components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
    }
    resolved
}
