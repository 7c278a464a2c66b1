//! A dictionary page of text or binary, in a scratch file.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::os::unix::fs::FileExt;

use tatami_runtime::{Error, Resources, Result};

use super::body::PageBody;

/// Values this short stay in memory while there is room, since a read from the file costs far more than their copy. A
/// rule of thumb.
const SHORT_BYTES: usize = 256;
/// That room, as a percentage of the memory budget, which the threads divide.
const SHORT_SHARE: usize = 50;

pub(super) struct SpilledDictionary {
    long: File,
    short: Vec<u8>,
    entries: Vec<SpilledEntry>,
}

/// Where a value is, with the length before it as a plain page has it. A page has less than 2 GiB.
struct SpilledEntry {
    start: u32,
    length: u32,
    is_short: bool,
}

impl SpilledDictionary {
    pub fn spill(mut body: PageBody, count: u64, resources: &Resources) -> Result<Self> {
        let room = resources.share(SHORT_SHARE).memory / resources.threads;
        let mut long = BufWriter::new(resources.spill_file()?);
        let mut long_bytes = 0;
        let mut short = Vec::new();
        let mut entries = Vec::new();
        let mut value = Vec::new();
        for _ in 0..count {
            resources.cancel.check()?;
            value.clear();
            body.copy_value(&mut value)?;
            let is_short = value.len() <= SHORT_BYTES && short.len() < room;
            let start = u32::try_from(if is_short { short.len() } else { long_bytes }).map_err(Error::input)?;
            entries.push(SpilledEntry { start, length: u32::try_from(value.len()).map_err(Error::input)?, is_short });
            if is_short {
                short.extend_from_slice(&value);
            } else {
                long.write_all(&value).map_err(Error::scratch)?;
                long_bytes += value.len();
            }
        }
        body.finish()?;
        Ok(Self { long: long.into_inner().map_err(|error| Error::scratch(error.into_error()))?, short, entries })
    }

    /// Appends a value as a plain page has it.
    pub fn copy_value(&self, key: u32, out: &mut Vec<u8>) -> Result<()> {
        let entry = self.entries.get(key as usize).ok_or_else(|| Error::input("a key is not in its dictionary"))?;
        if entry.is_short {
            out.extend_from_slice(&self.short[entry.start as usize..][..entry.length as usize]);
            return Ok(());
        }
        let start = out.len();
        out.resize(start + entry.length as usize, 0);
        self.long.read_exact_at(&mut out[start..], entry.start.into()).map_err(Error::scratch)
    }
}
