//! The names and places of a bundle's members. Nothing is ever written under those names.

use std::collections::BTreeMap;
use std::io;

use tar::EntryType;
use tatami_runtime::{Error, Resources, Result, message, option};
use tatami_storage::Location;
use zip::ZipArchive;
use zip::result::ZipError;

use super::BundleKind;
use crate::read::{InputSource, ReadContext, Zipped};

/// Bounds the memory that the list of members takes.
const MAX_MEMBERS: usize = 10_000_000;
/// Linux's limit on the length of a path.
const MAX_NAME_BYTES: usize = 4096;
/// The most that a tar may spend on a long name or on attributes. The library reads them into memory.
const MAX_TAR_EXTENSION_BYTES: u64 = 16 << 20;
/// A tar ends with blocks of zeros.
const TAR_BLOCK_BYTES: u64 = 512;
/// The fixed part of the header before each file in a zip.
const ZIP_HEADER_BYTES: u64 = 30;

pub(super) struct Listed {
    /// Relative, with no `.` or `..`.
    pub name: String,
    /// Once unpacked.
    pub size: u64,
    pub position: MemberLocation,
}

#[derive(Clone)]
pub(super) enum MemberLocation {
    Tar {
        start: u64,
        size: u64,
    },
    Zip {
        header: u64,
        stored_size: u64,
        zipped: Zipped,
    },
    /// The cause. It is an error only if the member is among those that are read.
    Unreadable(&'static str),
}

impl MemberLocation {
    pub fn open(&self, bundle: &InputSource) -> Result<InputSource> {
        match *self {
            Self::Tar { start, size } => bundle.part(start, size, None),
            Self::Zip { header, stored_size, zipped } => {
                // The header's name and extra field may differ in length from those in the directory.
                let bytes = bundle.part(header, ZIP_HEADER_BYTES, None)?.read(0..ZIP_HEADER_BYTES)?;
                let [b'P', b'K', 3, 4, .., name_low, name_high, extra_low, extra_high] = bytes[..] else {
                    return Err(Error::input("the zip archive is damaged: the file is not where it is listed"));
                };
                let name = u64::from(u16::from_le_bytes([name_low, name_high]));
                let extra = u64::from(u16::from_le_bytes([extra_low, extra_high]));
                bundle.part(header + ZIP_HEADER_BYTES + name + extra, stored_size, Some(zipped))
            }
            Self::Unreadable(cause) => Err(Error::input(cause).with_hint("unpack the archive first")),
        }
    }
}

#[derive(Default)]
struct MemberList {
    members: BTreeMap<String, (u64, MemberLocation)>,
    links: u64,
    has_repeats: bool,
    lacks_end: bool,
}

impl MemberList {
    fn add(&mut self, name: &str, size: u64, position: MemberLocation) -> Result<()> {
        if name.len() > MAX_NAME_BYTES {
            return Err(Error::limit(format_args!("a name is longer than the limit of {MAX_NAME_BYTES} bytes")));
        }
        self.has_repeats |= self.members.insert(relative(name), (size, position)).is_some();
        if self.members.len() > MAX_MEMBERS {
            return Err(Error::limit(format_args!("the archive holds more than the limit of {MAX_MEMBERS} files")));
        }
        Ok(())
    }
}

fn relative(name: &str) -> String {
    name.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect::<Vec<_>>().join("/")
}

/// The files, in name order as in a folder.
pub(super) fn list(
    source: &InputSource,
    kind: BundleKind,
    location: &Location,
    context: &ReadContext,
) -> Result<Vec<Listed>> {
    let resources = &context.resources;
    let listing = match kind {
        BundleKind::Zip => list_zip(source)?,
        BundleKind::Tar => list_tar(source, resources)?,
    };
    if listing.links > 0 {
        resources.note(format_args!("{location}: links that were skipped: {}", listing.links));
    }
    if listing.lacks_end {
        // A tar that was cut between two files has nothing else to show for it.
        if !context.keeps_rejects() {
            return Err(Error::input("the tar archive has no end mark, so it may be cut short").with_hint(message![
                "with ",
                option("rejects"),
                " bad.jsonl, the files that it has are read"
            ]));
        }
        resources.note(format_args!("{location}: the tar archive has no end mark, so it may be cut short"));
    }
    if listing.has_repeats {
        resources.note(format_args!("{location}: some names are there twice; the last file of each is read"));
    }
    Ok(listing.members.into_iter().map(|(name, (size, position))| Listed { name, size, position }).collect())
}

fn list_zip(source: &InputSource) -> Result<MemberList> {
    let damaged = |error: ZipError| match error {
        ZipError::Io(error) => damaged("zip", error),
        other => damaged("zip", io::Error::other(other)),
    };
    let archive = ZipArchive::new(source.reader()?).map_err(damaged)?;
    let has = |name| archive.index_for_name(name).is_some();
    if has("[Content_Types].xml") || (has("mimetype") && has("content.xml")) {
        return Err(Error::input("this is a workbook or another office document, which is not read")
            .with_hint("save the sheet as CSV, or the document as text or HTML"));
    }
    let mut listing = MemberList { has_repeats: archive.has_duplicate_names(), ..MemberList::default() };
    for index in 0..archive.len() {
        let entry = archive.by_index_data(index).map_err(damaged)?;
        listing.links += u64::from(entry.is_symlink());
        if !entry.is_file() {
            continue;
        }
        let position = if entry.encrypted() {
            MemberLocation::Unreadable("the file is encrypted")
        } else {
            let zipped = Zipped { method: entry.compression(), size: entry.size(), crc32: entry.crc32() };
            MemberLocation::Zip { header: entry.header_start(), stored_size: entry.compressed_size(), zipped }
        };
        // Most programs write UTF-8 without saying so, and some on Windows write backslashes.
        let name = match str::from_utf8(entry.name_raw()) {
            Ok(name) => name.into(),
            Err(_) => entry.name().map_err(damaged)?,
        };
        listing.add(&name.replace('\\', "/"), entry.size(), position)?;
    }
    Ok(listing)
}

fn list_tar(source: &InputSource, resources: &Resources) -> Result<MemberList> {
    let damaged = |error| damaged("tar", error);
    let size = source.size()?;
    let mut archive = tar::Archive::new(ShortReads { reader: source.reader()?, since_seek: 0 });
    // Joined tars have zeros between them.
    archive.set_ignore_zeros(true);
    let mut listing = MemberList::default();
    for entry in archive.entries_with_seek().map_err(damaged)? {
        resources.cancel.check()?;
        let entry = entry.map_err(damaged)?;
        let name = name_text(&entry.path_bytes());
        let start = entry.raw_file_position();
        listing.lacks_end = size.saturating_sub(start).saturating_sub(entry.size()) < TAR_BLOCK_BYTES;
        match entry.header().entry_type() {
            EntryType::Regular | EntryType::Continuous if !name.ends_with('/') => {
                if entry.size() > size.saturating_sub(start) {
                    return Err(Error::input(format_args!("the tar archive is cut short, in {name:?}")));
                }
                listing.add(&name, entry.size(), MemberLocation::Tar { start, size: entry.size() })?;
            }
            EntryType::GNUSparse => {
                listing.add(&name, entry.size(), MemberLocation::Unreadable("the file is sparse"))?
            }
            // A hard link is one more name for an earlier file.
            EntryType::Link => {
                let target = relative(&name_text(&entry.link_name_bytes().unwrap_or_default()));
                match listing.members.get(&target).cloned() {
                    Some((size, position)) => listing.add(&name, size, position)?,
                    None => listing.links += 1,
                }
            }
            EntryType::Symlink => listing.links += 1,
            _ => {}
        }
    }
    Ok(listing)
}

/// Names that are not UTF-8 must stay apart.
fn name_text(name: &[u8]) -> String {
    name.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}

fn damaged(kind: &str, error: io::Error) -> Error {
    let damage = |error| Error::input(format_args!("the {kind} archive is cut short or damaged ({error})"));
    error.downcast::<Error>().unwrap_or_else(damage)
}

/// Bounds what the tar library reads in one go. It seeks before each header.
struct ShortReads<R> {
    reader: R,
    since_seek: u64,
}

impl<R: io::Read> io::Read for ShortReads<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_seek > MAX_TAR_EXTENSION_BYTES {
            let limit = MAX_TAR_EXTENSION_BYTES >> 20;
            return Err(Error::limit(format_args!("a tar header is longer than the limit of {limit} MiB")).into());
        }
        let length = self.reader.read(buffer)?;
        self.since_seek += length as u64;
        Ok(length)
    }
}

impl<R: io::Seek> io::Seek for ShortReads<R> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.since_seek = 0;
        self.reader.seek(to)
    }
}
