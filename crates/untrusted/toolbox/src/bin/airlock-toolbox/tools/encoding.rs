//! How a file's bytes stand for text. The model sees and writes UTF-8 only.

use std::borrow::Cow;

pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";
/// As much as git looks at to tell a binary file.
const SAMPLE_BYTES: usize = 8000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    /// UTF-8, or a legacy encoding that agrees with it on ASCII.
    Narrow,
    Utf16 {
        big_endian: bool,
    },
    /// Text that the tools do not decode, by its name.
    Other(&'static str),
    Binary,
}

impl Encoding {
    pub(super) fn of(start: &[u8]) -> Self {
        let sample = &start[..start.len().min(SAMPLE_BYTES)];
        let is_ascii_at = |side: usize| {
            let units = sample.as_chunks::<2>().0;
            units.len() > 1
                && units.iter().all(|it| it[1 - side] == 0 && (9..127).contains(&it[side]))
        };
        match sample {
            [0xff, 0xfe, 0, 0, ..] => Self::Other("UTF-32LE"),
            [0, 0, 0xfe, 0xff, ..] => Self::Other("UTF-32BE"),
            [0xff, 0xfe, ..] => Self::Utf16 { big_endian: false },
            [0xfe, 0xff, ..] => Self::Utf16 { big_endian: true },
            _ if !sample.contains(&0) => Self::Narrow,
            _ if is_ascii_at(0) => Self::Other("UTF-16LE without a byte order mark"),
            _ if is_ascii_at(1) => Self::Other("UTF-16BE without a byte order mark"),
            _ => Self::Binary,
        }
    }

    /// `content` with UTF-16 turned into UTF-8. The error names an encoding that cannot be.
    pub(super) fn decode(self, content: &[u8]) -> Result<Cow<'_, [u8]>, &'static str> {
        match self {
            Self::Narrow | Self::Binary => Ok(content.into()),
            Self::Other(name) => Err(name),
            Self::Utf16 { big_endian } => {
                let unit = if big_endian { u16::from_be_bytes } else { u16::from_le_bytes };
                let (pairs, rest) = content.as_chunks::<2>();
                let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
                let text = text.ok().filter(|_| rest.is_empty()).ok_or("damaged UTF-16")?;
                Ok(text.into_bytes().into())
            }
        }
    }

    /// The way back from [`Self::decode`].
    pub(super) fn encode(self, text: &[u8]) -> Cow<'_, [u8]> {
        let Self::Utf16 { big_endian } = self else { return text.into() };
        let pair = if big_endian { u16::to_be_bytes } else { u16::to_le_bytes };
        String::from_utf8_lossy(text).encode_utf16().flat_map(pair).collect()
    }
}

/// For a file that [`Encoding::decode`] refuses.
pub(super) fn not_decoded(place: &super::Place, name: &str) -> String {
    format!("{place} is in {name}, which the file tools cannot use. Run a script that decodes it.")
}
