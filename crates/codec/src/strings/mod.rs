//! Streams of byte strings.

mod alphabet;
mod dictionary;
mod fsst;
mod hex;
mod plain;
mod prefix;
mod runs;
mod template;
mod text;
mod tokens;
mod zstd;

use tatami_runtime::Result;

pub use dictionary::Dictionary;
pub use text::{LOW_BYTES, Text};

use crate::cascade::{Encoding, Job, Opening, Pick, Value};
use crate::wire::{Input, ensure};

impl Value for &[u8] {
    type Reader = Strings;

    fn encodings() -> impl Iterator<Item = Encoding<Self>> {
        [
            Encoding { id: 0, name: "plain", toll: (0.0, 0.0), offer: plain::offer, open: plain::open },
            Encoding { id: 1, name: "dictionary", toll: (0.0, 0.0), offer: dictionary::offer, open: dictionary::open },
            Encoding { id: 2, name: "runs", toll: (0.1, 0.1), offer: runs::offer, open: runs::open },
            Encoding { id: 3, name: "hex", toll: (0.0, 0.02), offer: hex::offer, open: hex::open },
            Encoding { id: 4, name: "template", toll: (1.0, 0.08), offer: template::offer, open: template::open },
            Encoding { id: 5, name: "prefix", toll: (0.5, 0.1), offer: prefix::offer, open: prefix::open },
            Encoding { id: 6, name: "tokens", toll: (0.0, 0.05), offer: tokens::offer, open: tokens::open },
            Encoding { id: 7, name: "zstd", toll: (0.0, 0.08), offer: zstd::offer, open: zstd::open },
            Encoding { id: 8, name: "fsst", toll: (0.0, 0.05), offer: fsst::offer, open: fsst::open },
            Encoding { id: 9, name: "alphabet", toll: (0.0, 0.1), offer: alphabet::offer, open: alphabet::open },
        ]
        .into_iter()
    }

    fn bytes(self) -> usize {
        self.len() + 1
    }

    #[inline]
    fn words(self) -> Option<[u64; 2]> {
        let length = self.len();
        if let (Some(first), Some(last)) = (self.first_chunk(), self.last_chunk()) {
            // Four overlapping loads cover any length from 4 to 16, with no branch to mispredict among them.
            let inset = 4 * usize::from(length >= 8);
            let (second, third) = (self.get(inset..)?.first_chunk()?, self.get(..length - inset)?.last_chunk()?);
            let word = |low: &[u8; 4], high: &[u8; 4]| {
                u64::from(u32::from_le_bytes(*low)) | u64::from(u32::from_le_bytes(*high)) << 32
            };
            return (length <= 16).then(|| [word(first, last), word(second, third)]);
        }
        let byte = |at: usize| u64::from(self.get(at).copied().unwrap_or(0));
        Some([byte(0) | byte(length / 2) << 8 | byte(length.wrapping_sub(1)) << 16, 0])
    }
}

impl Job<'_, &[u8]> {
    /// Whether an encoding that shrinks strings by `ratio` at best could still win.
    fn could_win(&self, ratio: f64) -> bool {
        self.bytes as f64 / ratio < self.to_beat
    }

    /// Whether stretches of a few bytes recur, going by zstd without its entropy coder.
    fn has_repeats(&self) -> Result<bool> {
        const PROBE_BYTES: usize = 32 << 10;
        let mut text = Vec::with_capacity(PROBE_BYTES);
        for value in &self.sample.values {
            text.extend_from_slice(&value[..value.len().min(PROBE_BYTES - text.len())]);
        }
        Ok(crate::zstandard::compress(&text, -1)?.len() < text.len() / 16 * 15)
    }

    /// Whether `runs` or `prefix` leaves so little that a table is better trained on what they leave.
    fn is_mostly_prefixes(&self) -> bool {
        prefix::shared_part(&self.sample.values) > 0.7
    }

    fn mean_length(&self) -> usize {
        self.bytes / self.stream.values.len() - 1
    }
}

/// An encoding of strings, opened. It is never asked for a page without values.
trait Decode: Send + Sync {
    /// Appends the picked values of a page, and steps over the rest.
    fn read(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()>;

    fn as_dictionary(&self) -> Option<&Dictionary> {
        None
    }
}

/// Reads a stream of strings, page by page.
pub struct Strings(Box<dyn Decode>);

impl Strings {
    fn new(decoder: impl Decode + 'static) -> Result<Self> {
        Ok(Self(Box::new(decoder)))
    }

    pub fn open(opening: &mut Opening) -> Result<Self> {
        opening.node::<&[u8]>()
    }

    /// Appends exactly the picked values.
    pub fn read(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()> {
        match pick.rows {
            _ if pick.count == 0 => Ok(()),
            // With few gaps, it is quicker to decode every value and close them.
            Some(rows) if rows.len() > pick.count - pick.count / 8 && self.as_dictionary().is_none() => {
                let first = out.ends.len();
                let start = out.data.len();
                self.decode(input, Pick::all(pick.count), out).map(|()| out.keep(first, start, rows))
            }
            _ => self.decode(input, pick, out),
        }
    }

    fn decode(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()> {
        let before = out.ends.len();
        self.0.read(input, pick, out)?;
        ensure(out.ends.len() == before + pick.len(), "a page has the wrong number of strings")
    }

    pub fn to_text(&self, input: &mut Input, pick: Pick) -> Result<Text> {
        let mut text = Text::default();
        self.read(input, pick, &mut text)?;
        Ok(text)
    }

    pub fn as_dictionary(&self) -> Option<&Dictionary> {
        self.0.as_dictionary()
    }
}
