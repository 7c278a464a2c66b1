//! The fixed bytes at either end of a file, and what to say when they are wrong.

use bytes::{Buf, BufMut};
use tatami_runtime::{Action, Error, FILE_MAGIC, Result, action, message};
use tatami_storage::{Block, Object, checksum};

use super::{RequiredFeatures, SectionId};

pub(crate) const HEADER_BYTES: u64 = 16;
pub(crate) const TRAILER_BYTES: usize = 32;

const GO_MAGIC: &[u8] = b"TAT1";
const VERSION: u16 = 1;
/// The header's one flag, which says that the file has a section of [`FLAGGED_KIND`].
const SECTION_FLAG: u16 = 1;
const FLAGGED_KIND: u32 = 1;
const FEATURE_BYTES: usize = 6;

/// Whether a file starts as a tatami file does, or as one of the Go program of the same name.
pub fn has_magic(object: &Object) -> Result<bool> {
    let start = start_of(object)?;
    Ok(start.starts_with(FILE_MAGIC) || start.starts_with(GO_MAGIC))
}

fn start_of(object: &Object) -> Result<bytes::Bytes> {
    object.read_range(0..object.size()?.min(HEADER_BYTES))
}

fn flags(sections: &[SectionId]) -> u16 {
    if sections.iter().any(|section| section.kind == FLAGGED_KIND) { SECTION_FLAG } else { 0 }
}

/// The header of a file that will have these sections.
pub(crate) fn header(sections: &[SectionId]) -> Vec<u8> {
    let mut bytes = FILE_MAGIC.to_vec();
    bytes.put_u16_le(VERSION);
    bytes.put_u16_le(flags(sections));
    bytes.put_u32_le(checksum(&bytes));
    bytes
}

/// Whether these bytes are a sound header. Flags that this version does not know are let pass.
pub(crate) fn is_header(bytes: &[u8], sections: &[SectionId]) -> bool {
    let Some((mut fields, seal)) = bytes.split_last_chunk() else { return false };
    *seal == checksum(fields).to_le_bytes()
        && fields.split_off(..FILE_MAGIC.len()) == Some(FILE_MAGIC)
        && fields.try_get_u16_le() == Ok(VERSION)
        && fields.try_get_u16_le().is_ok_and(|stored| stored & SECTION_FLAG == flags(sections))
}

pub(crate) fn trailer(footer: Block, used: RequiredFeatures) -> Vec<u8> {
    let mut bytes = Vec::new();
    bytes.put_u64_le(footer.offset);
    bytes.put_u32_le(footer.checksum);
    bytes.put_u16_le(VERSION);
    bytes.put_uint_le(used.bits(), FEATURE_BYTES);
    bytes.put_u32_le(checksum(&bytes));
    bytes.put_slice(FILE_MAGIC);
    bytes
}

/// Finds the footer of a file of `size` bytes that ends with `tail`, and the features that it uses, which must be
/// `known`. `None` if it does not end as a tatami file does.
pub(crate) fn parse_trailer(
    tail: &[u8],
    size: u64,
    known: RequiredFeatures,
) -> Result<Option<(Block, RequiredFeatures)>> {
    let Some(trailer) = tail.last_chunk::<TRAILER_BYTES>().filter(|trailer| trailer.ends_with(FILE_MAGIC)) else {
        return Ok(None);
    };
    let (mut fields, mut rest) = trailer.split_at(20);
    if rest.get_u32_le() != checksum(fields) {
        return Err(Error::corrupt("the trailer is damaged: its checksum is wrong"));
    }
    let offset = fields.get_u64_le();
    let checksum = fields.get_u32_le();
    let version = fields.get_u16_le();
    let used = RequiredFeatures::from_bits(fields.get_uint_le(FEATURE_BYTES));
    let newer = |what| Error::input(format_args!("a newer tatami wrote this file: {what}")).with_hint("upgrade tatami");
    if version == 0 {
        return Err(Error::corrupt("the trailer is damaged: it names no version"));
    }
    if version != VERSION {
        return Err(newer(format!("its format is version {version}, and this one reads version {VERSION}")));
    }
    let unknown = used.without(known);
    if unknown != RequiredFeatures::NONE {
        return Err(newer(format!("it needs features {:#x}", unknown.bits())));
    }
    match size.saturating_sub(TRAILER_BYTES as u64).checked_sub(offset) {
        Some(length) => Ok(Some((Block { offset, length, checksum }, used))),
        None => Err(Error::corrupt("the trailer points past the end: part of the file is missing")),
    }
}

/// Says what a file without a trailer is.
pub(crate) fn diagnose(object: &Object) -> Error {
    match start_of(object) {
        Err(error) => error,
        Ok(start) if start.is_empty() => Error::input("the file is empty"),
        Ok(start) if start.starts_with(FILE_MAGIC) || FILE_MAGIC.starts_with(&start) => {
            Error::corrupt("the file has no trailer: it is cut short, or its end is damaged")
                .with_hint("copy or convert it again")
        }
        Ok(start) if start.starts_with(GO_MAGIC) => {
            Error::input("this is a file of the Go program named tatami (TAT1), whose format is another").with_hint(
                message!["export its rows with that program, then run ", action(Action::Convert), " on them"],
            )
        }
        Ok(_) => Error::input("this is not a tatami file")
            .with_hint(message![action(Action::Convert), " makes one from other formats"]),
    }
}
