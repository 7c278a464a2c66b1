//! The file that is a version: a header, its entry in the log, and its table until that expires.

use bytes::{Buf, BufMut, Bytes};
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use tatami_storage::checksum;

use crate::body::Body;
use crate::objects::Id;
use crate::record::{decode, encode, pack, unpack};
use crate::signature::SIGNATURE_BYTES;
use crate::{Collection, Commit};

const MAGIC: &[u8; 8] = b"\x89TATCOL\n";
const FORMAT_VERSION: u32 = 1;

/// What a tatami must understand to read a version, and to change it, a bit for each thing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Features {
    reader: u32,
    writer: u32,
}

impl Features {
    pub const CHUNKS: Self = Self { reader: 1, writer: 0 };
    pub const BLOCKLIST: Self = Self { reader: 0, writer: 1 };
    pub const NEWEST: Self = Self { reader: 0, writer: 2 };
    const KNOWN: Self = Self::CHUNKS.with(Self::BLOCKLIST).with(Self::NEWEST);

    pub const fn with(self, other: Self) -> Self {
        Self { reader: self.reader | other.reader, writer: self.writer | other.writer }
    }

    pub fn check_writable(self) -> Result<()> {
        refuse_unknown(self.writer & !Self::KNOWN.writer, "changing")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct LogEntry {
    pub commit: Commit,
    /// Tells a writer's own commit from another's with the same content.
    pub nonce: u64,
    /// `DB/TABLE`, if the manifest is signed.
    pub signed_as: Option<String>,
    /// The first file of each staged part that it took, so that none is committed again.
    pub parts: Vec<Id>,
    /// The objects that this commit condemns. No later one may point at them.
    pub condemned: Vec<Id>,
    /// The latest earlier version that condemned any, or 0.
    pub previous_vacuum: u64,
}

pub(crate) struct Manifest {
    pub entry: LogEntry,
    pub features: Features,
    /// The header and the entry as they are stored, with any fields that a later tatami added.
    start: Bytes,
    /// Empty once the version has expired. The rest stays, so that its number is never free again.
    body: Bytes,
}

impl Manifest {
    pub fn new(entry: LogEntry, body: &Body, features: Features) -> Result<Self> {
        let (mut start, encoded) = (MAGIC.to_vec(), encode(&entry)?);
        let length = encoded.len().try_into().map_err(Error::internal)?;
        [FORMAT_VERSION, features.reader, features.writer, length].into_iter().for_each(|word| start.put_u32_le(word));
        start.extend(encoded);
        Ok(Self { entry, features, start: start.into(), body: pack(body)?.into() })
    }

    pub fn to_bytes(&self, collection: &Collection) -> Result<Vec<u8>> {
        let mut bytes = [&*self.start, &*self.body].concat();
        bytes.extend(collection.sign(self.entry.signed_as.is_some(), &bytes)?);
        bytes.put_u32_le(checksum(&bytes));
        Ok(bytes)
    }

    pub fn from_bytes(bytes: &Bytes, version: u64, collection: &Collection) -> Result<Self> {
        let (checked, sum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        if checksum(checked) != u32::from_le_bytes(*sum) {
            return Err(damaged());
        }
        let (signed, signature) = checked.split_last_chunk::<SIGNATURE_BYTES>().ok_or_else(damaged)?;
        let mut rest = signed.strip_prefix(MAGIC).ok_or_else(damaged)?;
        let mut word = || rest.try_get_u32_le().map_err(|_| damaged());
        let format = word()?;
        if format != FORMAT_VERSION {
            return Err(too_new(format_args!("it is in version {format} of the format")));
        }
        let features = Features { reader: word()?, writer: word()? };
        refuse_unknown(features.reader & !Features::KNOWN.reader, "reading")?;
        let length = word()?;
        let (entry, body) = rest.split_at_checked(length as usize).ok_or_else(damaged)?;
        let entry: LogEntry = decode(entry)?;
        collection.check_signature(entry.signed_as.as_deref(), signed, signature)?;
        if entry.commit.version != version || entry.previous_vacuum >= version {
            return Err(damaged());
        }
        let start = bytes.slice(..signed.len() - body.len());
        Ok(Self { entry, features, start, body: bytes.slice_ref(body) })
    }

    pub fn has_expired(&self) -> bool {
        self.body.is_empty()
    }

    /// The same, cut down to its entry in the log.
    pub fn expired(self) -> Self {
        Self { body: Bytes::new(), ..self }
    }

    /// The table of a version that has not expired.
    pub fn body(&self, collection: &Collection) -> Result<Body> {
        let version = self.entry.commit.version;
        if self.has_expired() {
            return Err(collection.expired(version));
        }
        let is_sound = |body: Body| if body.state.oldest <= version { Ok(body) } else { Err(damaged()) };
        unpack(&self.body).and_then(is_sound).map_err(|error| error.at(collection.manifest_location(version)))
    }
}

fn refuse_unknown(features: u32, work: &str) -> Result<()> {
    match features {
        0 => Ok(()),
        unknown => Err(too_new(format_args!("{work} it needs features {unknown:#x}"))),
    }
}

fn too_new(cause: std::fmt::Arguments<'_>) -> Error {
    Error::input(format_args!("a newer tatami wrote this collection: {cause}")).with_hint("upgrade tatami")
}

fn damaged() -> Error {
    Error::corrupt("the manifest is damaged")
}
