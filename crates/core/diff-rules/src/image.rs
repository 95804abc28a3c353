//! Tells an image from other bytes under an image's name.
//!
//! The whole container is walked, so that nothing can come before the image or after it. Pixels are
//! not decoded, and an image's metadata can hold anything.

use crate::{Change, Mode, protected};

pub(crate) const MAX_KIB: u64 = 128;

/// Whether the change leaves a small image, in the format that its name says.
pub(crate) fn is_small_image(change: &Change) -> bool {
    let Some(new) = &change.new else { return false };
    let walk = match protected::extension(&change.path.folded()) {
        "png" => png,
        "jpg" | "jpeg" => jpeg,
        "gif" => gif,
        "webp" => webp,
        _ => return false,
    };
    new.mode == Mode::File
        && new.size() <= MAX_KIB << 10
        && walk(&new.content).is_some_and(<[u8]>::is_empty)
}

// Each of these returns what follows the image.

fn png(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.strip_prefix(b"\x89PNG\r\n\x1a\n")?;
    let mut has_pixels = false;
    rest.strip_prefix(b"\0\0\0\x0dIHDR")?;
    loop {
        let (length, chunk) = rest.split_first_chunk()?;
        let (kind, data) = chunk.split_first_chunk::<4>()?;
        rest = data.get(u32::from_be_bytes(*length) as usize..)?.get(4..)?;
        match kind {
            b"IEND" => return (has_pixels && *length == [0; 4]).then_some(rest),
            b"IDAT" => has_pixels = true,
            _ if kind.iter().all(u8::is_ascii_alphabetic) => {}
            _ => return None,
        }
    }
}

fn jpeg(bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.strip_prefix(b"\xff\xd8")?;
    let (mut has_frame, mut has_scan) = (false, false);
    loop {
        let (&marker, segment) = rest.strip_prefix(b"\xff")?.split_first()?;
        if marker == 0xd9 {
            return (has_frame && has_scan).then_some(segment);
        }
        rest = segment.get(usize::from(u16::from_be_bytes(*segment.first_chunk()?))..)?;
        has_frame |= matches!(marker, 0xc0..=0xc2);
        if marker == 0xda {
            // A scan has no length. It runs to the next marker that is not a restart.
            let ends = |&[a, b]: &[u8; 2]| a == 0xff && !matches!(b, 0 | 0xd0..=0xd7 | 0xff);
            rest = rest.get(rest.array_windows().position(ends)?..)?;
            has_scan = true;
        }
    }
}

fn gif(bytes: &[u8]) -> Option<&[u8]> {
    let palette = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6_usize << (flags & 7) };
    let screen = bytes.strip_prefix(b"GIF89a").or(bytes.strip_prefix(b"GIF87a"))?;
    let mut rest = screen.get(7 + palette(*screen.get(4)?)..)?;
    let mut has_pixels = false;
    loop {
        let (kind, block) = rest.split_first()?;
        rest = match kind {
            b';' => return has_pixels.then_some(block),
            b'!' => block.get(1..)?,
            b',' => block.get(10 + palette(*block.get(8)?)..)?,
            _ => return None,
        };
        has_pixels |= *kind == b',';
        while let length @ 1.. = *rest.first()? {
            rest = rest.get(1 + usize::from(length)..)?;
        }
        rest = rest.get(1..)?;
    }
}

fn webp(bytes: &[u8]) -> Option<&[u8]> {
    let (length, body) = bytes.strip_prefix(b"RIFF")?.split_first_chunk()?;
    let (body, rest) = body.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    let mut chunks = body.strip_prefix(b"WEBP")?;
    let mut has_pixels = false;
    while !chunks.is_empty() {
        let (kind, chunk) = chunks.split_first_chunk::<4>()?;
        let (length, data) = chunk.split_first_chunk()?;
        chunks = data.get(u32::from_le_bytes(*length).checked_next_multiple_of(2)? as usize..)?;
        has_pixels |= matches!(kind, b"VP8 " | b"VP8L" | b"ANMF");
    }
    has_pixels.then_some(rest)
}
