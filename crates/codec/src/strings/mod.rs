//! Streams of byte strings.

mod dictionary;
mod fsst;
mod hex;
mod plain;
mod prefix;
mod runs;
mod text;
mod tokens;
mod zstd;

use tatami_runtime::Result;

pub use dictionary::Dictionary;
pub use text::Text;

use crate::cascade::{Encoding, Job, Opening, Pick, Value};
use crate::wire::Input;

impl Value for &[u8] {
    type Reader = Strings;

    fn encodings() -> impl Iterator<Item = Encoding<Self>> {
        [
            Encoding { id: 0, name: "plain", toll: (0.0, 0.0), offer: plain::offer, open: plain::open },
            Encoding { id: 1, name: "dictionary", toll: (0.0, 0.0), offer: dictionary::offer, open: dictionary::open },
            Encoding { id: 2, name: "runs", toll: (0.1, 0.1), offer: runs::offer, open: runs::open },
            Encoding { id: 3, name: "hex", toll: (0.0, 0.02), offer: hex::offer, open: hex::open },
            Encoding { id: 4, name: "prefix", toll: (0.5, 0.1), offer: prefix::offer, open: prefix::open },
            Encoding { id: 5, name: "tokens", toll: (0.0, 0.05), offer: tokens::offer, open: tokens::open },
            Encoding { id: 6, name: "fsst", toll: (0.0, 0.05), offer: fsst::offer, open: fsst::open },
            Encoding { id: 7, name: "zstd", toll: (0.0, 0.15), offer: zstd::offer, open: zstd::open },
        ]
        .into_iter()
    }

    fn bytes(self) -> usize {
        self.len() + 1
    }
}

impl Job<'_, &[u8]> {
    /// Whether an encoding that shrinks strings by `ratio` at best could still win.
    fn could_win(&self, ratio: f64) -> bool {
        self.bytes as f64 / ratio < self.to_beat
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
        if pick.count == 0 { Ok(()) } else { self.0.read(input, pick, out) }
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
