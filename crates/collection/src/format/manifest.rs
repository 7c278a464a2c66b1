//! The file that is a version: a header, its entry in the log, and its table until that expires.

use bytes::{Buf, BufMut, Bytes};
use tatami_runtime::{Error, Result};
use tatami_storage::checksum;

use crate::format::body::ManifestBody;
use crate::format::features::{ManifestFeatures, too_new};
use crate::format::log::LogEntry;
use crate::store::collection::Collection;
use crate::store::record::{decode, encode, pack, unpack};
use crate::store::signing_key::SIGNATURE_BYTES;

const MAGIC: &[u8; 8] = b"\x89TATCOL\n";
const FORMAT_VERSION: u32 = 1;

pub(crate) struct Manifest {
    pub entry: LogEntry,
    pub features: ManifestFeatures,
    /// The header and the entry as they are stored, with any fields that a later tatami added.
    start: Bytes,
    /// Empty once the version has expired. The rest stays, so that its number is never free again.
    body: Bytes,
}

impl Manifest {
    pub fn new(entry: LogEntry, body: &ManifestBody, features: ManifestFeatures) -> Result<Self> {
        let mut start = MAGIC.to_vec();
        let encoded = encode(&entry)?;
        let length = encoded.len().try_into().map_err(Error::internal)?;
        for word in [FORMAT_VERSION, features.reader, features.writer, length] {
            start.put_u32_le(word);
        }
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
        let features = ManifestFeatures { reader: word()?, writer: word()? };
        features.check_readable()?;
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
    pub fn body(&self, collection: &Collection) -> Result<ManifestBody> {
        let version = self.entry.commit.version;
        if self.has_expired() {
            return Err(collection.expired(version));
        }
        let is_sound = |body: ManifestBody| if body.state.oldest <= version { Ok(body) } else { Err(damaged()) };
        unpack(&self.body).and_then(is_sound).map_err(|error| error.at(collection.manifest_location(version)))
    }
}

fn damaged() -> Error {
    Error::corrupt("the manifest is damaged")
}

impl Collection {
    pub(crate) fn manifest(&self, version: u64) -> Result<Manifest> {
        let object = self.manifest_location(version).open()?;
        let bytes = object.read_tail(u64::MAX)?;
        self.count_reads(&object);
        Manifest::from_bytes(&bytes, version, self).map_err(|error| error.at(object.location()))
    }

    /// Reads manifests in the order given, several at a time.
    pub(crate) fn manifests<I: Iterator<Item = u64>>(
        &self,
        versions: I,
    ) -> impl Iterator<Item = Result<Manifest>> + use<I> {
        let collection = self.clone();
        self.io_resources().stream(versions.map(Ok), move |version| collection.manifest(version))
    }
}
