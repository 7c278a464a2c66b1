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

pub use dictionary::StringDictionary;
pub use text::{LOW_BYTES, StringBuffer};

use crate::cascade::{Encoding, Pick, ReadCost, SharedPieceReader, StreamValue, TrialInput};
use crate::wire::{PageInput, ensure};

impl StreamValue for &[u8] {
    type Decoder = StringDecoder;

    /// A [`ReadCost`] is bits for each value, and a share of the encoded size.
    fn encodings() -> impl Iterator<Item = Encoding<Self>> {
        let encodings: [Encoding<Self>; _] = [
            Encoding::new(0, "plain", ReadCost::FREE, plain::offer, plain::open),
            Encoding::new(1, "dictionary", ReadCost::FREE, dictionary::offer, dictionary::open),
            Encoding::new(2, "runs", ReadCost::new(0.1, 0.1), runs::offer, runs::open),
            Encoding::new(3, "hex", ReadCost::new(0.0, 0.02), hex::offer, hex::open),
            Encoding::new(4, "template", ReadCost::new(1.0, 0.08), template::offer, template::open),
            Encoding::new(5, "prefix", ReadCost::new(0.5, 0.1), prefix::offer, prefix::open),
            Encoding::new(6, "tokens", ReadCost::new(0.0, 0.05), tokens::offer, tokens::open),
            Encoding::new(7, "zstd", ReadCost::new(0.0, 0.08), zstd::offer, zstd::open),
            Encoding::new(8, "fsst", ReadCost::new(0.0, 0.05), fsst::offer, fsst::open),
            Encoding::new(9, "alphabet", ReadCost::new(0.0, 0.1), alphabet::offer, alphabet::open),
        ];
        encodings.into_iter()
    }

    fn bytes(self) -> usize {
        self.len() + 1
    }

    #[inline]
    fn short_bits(self) -> Option<[u64; 2]> {
        let length = self.len();
        if let (Some(first), Some(last)) = (self.first_chunk(), self.last_chunk()) {
            // Four overlapping loads cover any length from 4 to 16, with no branch to mispredict among them.
            let inset = 4 * usize::from(length >= 8);
            let second = self.get(inset..)?.first_chunk()?;
            let third = self.get(..length - inset)?.last_chunk()?;
            let join = |low: &[u8; 4], high: &[u8; 4]| {
                u64::from(u32::from_le_bytes(*low)) | u64::from(u32::from_le_bytes(*high)) << 32
            };
            return (length <= 16).then(|| [join(first, last), join(second, third)]);
        }
        let byte = |at: usize| u64::from(self.get(at).copied().unwrap_or(0));
        Some([byte(0) | byte(length / 2) << 8 | byte(length.wrapping_sub(1)) << 16, 0])
    }
}

impl TrialInput<'_, &[u8]> {
    /// Whether an encoding that shrinks strings by `ratio` at best could still win.
    fn could_win(&self, ratio: f64) -> bool {
        self.bytes as f64 / ratio < self.to_beat
    }

    /// Whether sequences of a few bytes recur: whether zstd, without its entropy coder, saves a sixteenth of a probe.
    fn has_repeats(&self) -> Result<bool> {
        const PROBE_BYTES: usize = 32 << 10;
        let mut text = Vec::with_capacity(PROBE_BYTES);
        for value in &self.sample.values {
            text.extend_from_slice(&value[..value.len().min(PROBE_BYTES - text.len())]);
        }
        Ok(crate::zstandard::compress(&text, -1)?.len() < text.len() / 16 * 15)
    }

    /// Whether `runs` or `prefix` leaves so little that a table is better trained on what they leave. The share is a
    /// rule of thumb.
    fn is_mostly_prefixes(&self) -> bool {
        prefix::shared_fraction(&self.sample.values) > 0.7
    }

    fn mean_length(&self) -> usize {
        self.bytes / self.stream.values.len() - 1
    }
}

/// An encoding of strings, opened. It is never asked for a page without values.
trait DecodeStrings: Send + Sync {
    /// Appends the picked values of a page, and steps over the rest.
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()>;

    fn as_dictionary(&self) -> Option<&StringDictionary> {
        None
    }
}

/// Reads a stream of strings, page by page.
pub struct StringDecoder(Box<dyn DecodeStrings>);

impl StringDecoder {
    fn new(decoder: impl DecodeStrings + 'static) -> Result<Self> {
        Ok(Self(Box::new(decoder)))
    }

    pub fn open(piece: &mut SharedPieceReader) -> Result<Self> {
        piece.node::<&[u8]>()
    }

    /// Appends exactly the picked values.
    pub fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        match pick.rows {
            _ if pick.count == 0 => Ok(()),
            // With under an eighth of the rows left out (a rule of thumb), it is quicker to decode every value and
            // close the gaps.
            Some(rows) if rows.len() > pick.count - pick.count / 8 && self.as_dictionary().is_none() => {
                let first = out.ends.len();
                let start = out.data.len();
                self.decode(input, Pick::all(pick.count), out)?;
                out.keep(first, start, rows);
                Ok(())
            }
            _ => self.decode(input, pick, out),
        }
    }

    fn decode(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let before = out.ends.len();
        self.0.read(input, pick, out)?;
        ensure(out.ends.len() == before + pick.len(), "a page has the wrong number of strings")
    }

    pub fn to_text(&self, input: &mut PageInput, pick: Pick) -> Result<StringBuffer> {
        let mut text = StringBuffer::default();
        self.read(input, pick, &mut text)?;
        Ok(text)
    }

    pub fn as_dictionary(&self) -> Option<&StringDictionary> {
        self.0.as_dictionary()
    }
}
