//! Writes bundles byte by byte, to make those that git will not.

use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::*;

pub(crate) type Id = Vec<u8>;

#[derive(Default)]
pub(crate) struct Crafted {
    entries: Vec<Vec<u8>>,
}

impl Crafted {
    pub(crate) fn object(&mut self, kind: &str, content: &[u8]) -> Id {
        let code = ["commit", "tree", "blob"].iter().position(|&name| name == kind).unwrap() + 1;
        self.entry(code as u8, &[], content);
        sha1(&[format!("{kind} {}\0", content.len()).as_bytes(), content].concat())
    }

    /// Each entry is a mode and a name, such as `100644 a`, with an id.
    pub(crate) fn tree(&mut self, entries: &[(&str, &Id)]) -> Id {
        let entries = entries.iter().map(|(entry, id)| [entry.as_bytes(), b"\0", id].concat());
        self.object("tree", &entries.flatten().collect::<Vec<_>>())
    }

    /// A delta that repeats the 64 KiB blob `base`, at one byte for each copy, and ends in `last`.
    pub(crate) fn repeating_delta(&mut self, base: &Id, copies: usize, last: u32) {
        let sizes = [varint(1 << 16), varint((copies << 16) + 4)].concat();
        let delta = [sizes, vec![0x80; copies], vec![4], last.to_be_bytes().to_vec()].concat();
        self.entry(7, base, &delta);
    }

    /// Commits `tree` on the base and writes the bundle.
    pub(crate) fn submit(mut self, world: &World, tree: &Id) {
        let person = "t <t@example.com> 1 +0000";
        let (tree, base) = (hex::encode(tree), &world.base);
        let commit =
            format!("tree {tree}\nparent {base}\nauthor {person}\ncommitter {person}\n\nx\n");
        let tip = self.object("commit", commit.as_bytes());
        self.write(world, &tip);
    }

    pub(crate) fn write(self, world: &World, tip: &Id) {
        let header = format!("# v2 git bundle\n-{}\n{} HEAD\n\n", world.base, hex::encode(tip));
        let count = (self.entries.len() as u32).to_be_bytes();
        let pack = [b"PACK\0\0\0\x02", &count[..], &self.entries.concat()].concat();
        fs::write(&world.bundle, [header.as_bytes(), &pack, &sha1(&pack)].concat()).unwrap();
    }

    fn entry(&mut self, code: u8, delta_base: &[u8], content: &[u8]) {
        let first = 0x80 | code << 4 | (content.len() & 0xF) as u8;
        let size = varint(content.len() >> 4);
        self.entries.push([&[first], &size[..], delta_base, &zlib_stored(content)].concat());
    }
}

fn sha1(bytes: &[u8]) -> Id {
    digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref().to_vec()
}

fn varint(number: usize) -> Vec<u8> {
    match number {
        ..0x80 => vec![number as u8],
        _ => [vec![number as u8 | 0x80], varint(number >> 7)].concat(),
    }
}

fn zlib_stored(content: &[u8]) -> Vec<u8> {
    let mut stream = vec![0x78, 0x01];
    for block in content.chunks(0xFFFF) {
        let length = block.len() as u16;
        stream.extend([&[0][..], &length.to_le_bytes(), &(!length).to_le_bytes(), block].concat());
    }
    stream.extend([1, 0, 0, 0xFF, 0xFF]);
    let (low, high) = content.iter().fold((1u32, 0u32), |(low, high), &byte| {
        let low = (low + u32::from(byte)) % 65521;
        (low, (high + low) % 65521)
    });
    stream.extend((high << 16 | low).to_be_bytes());
    stream
}
