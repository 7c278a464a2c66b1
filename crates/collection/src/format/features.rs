//! The feature bits of a manifest, by which an older tatami refuses what it does not understand.

use tatami_runtime::{Error, Result};

/// What a tatami must understand to read a version, and to change it, a bit for each thing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ManifestFeatures {
    pub reader: u32,
    pub writer: u32,
}

impl ManifestFeatures {
    pub const CHUNKS: Self = Self { reader: 1, writer: 0 };
    /// Side parts, and columns that were renamed or dropped.
    pub const PARTS: Self = Self { reader: 2, writer: 0 };
    /// A key that is not simply one column.
    pub const KEY_PATHS: Self = Self { reader: 4, writer: 0 };
    pub const BLOCKLIST: Self = Self { reader: 0, writer: 1 };
    /// `newest`, or `missing: keep`. A writer that ignored either would replace values that should stay.
    pub const UPSERT_RULES: Self = Self { reader: 0, writer: 2 };
    pub const SECOND_ANALYSER: Self = Self { reader: 0, writer: 4 };
    pub const TAGS: Self = Self { reader: 0, writer: 8 };
    const KNOWN: Self = Self::CHUNKS
        .with(Self::PARTS)
        .with(Self::KEY_PATHS)
        .with(Self::BLOCKLIST)
        .with(Self::UPSERT_RULES)
        .with(Self::SECOND_ANALYSER)
        .with(Self::TAGS);

    pub const fn with(self, other: Self) -> Self {
        Self { reader: self.reader | other.reader, writer: self.writer | other.writer }
    }

    pub fn check_readable(self) -> Result<()> {
        refuse_unknown(self.reader & !Self::KNOWN.reader, "reading")
    }

    pub fn check_writable(self) -> Result<()> {
        refuse_unknown(self.writer & !Self::KNOWN.writer, "changing")
    }
}

fn refuse_unknown(features: u32, work: &str) -> Result<()> {
    match features {
        0 => Ok(()),
        unknown => Err(too_new(format_args!("{work} it needs features {unknown:#x}"))),
    }
}

pub(crate) fn too_new(cause: std::fmt::Arguments<'_>) -> Error {
    Error::input(format_args!("a newer tatami wrote this collection: {cause}")).with_hint("upgrade tatami")
}
