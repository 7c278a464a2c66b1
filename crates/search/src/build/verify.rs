//! Checks an index against its text. Building is deterministic, so it builds again and compares every byte.

use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use tatami_runtime::{Error, Resources, Result};
use tatami_storage::Paged;

use super::{IndexBuilder, TextRows};
use crate::{Index, analyser};

/// How much of the stored index is read at once.
const READ_BYTES: u64 = 4 << 20;

/// Fails unless `index` is exactly the index of `text`: its terms, positions, lengths and score bounds.
pub fn verify(
    index: &Index,
    text: impl Iterator<Item = Result<Arc<dyn TextRows>>>,
    resources: &Resources,
) -> Result<()> {
    analyser::check_version(index.analyser_version())?;
    let mut builder = IndexBuilder::new(index.spec().clone(), resources)?;
    for rows in text {
        builder.push(rows?)?;
    }
    let mut comparison = Comparison { stored: index.paged(), read_to: 0, unmatched: Bytes::new() };
    let head = builder.finish(&mut comparison)?;
    let is_whole = comparison.unmatched.is_empty() && comparison.read_to == index.paged().len();
    if is_whole && head == index.head() { Ok(()) } else { Err(mismatch()) }
}

fn mismatch() -> Error {
    Error::corrupt("the search index does not match the text").with_hint("`tatami index` builds it again")
}

/// Takes only the bytes that are stored.
struct Comparison<'a> {
    stored: &'a Paged,
    read_to: u64,
    unmatched: Bytes,
}

impl Write for Comparison<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unmatched.is_empty() {
            let end = self.stored.len().min(self.read_to + READ_BYTES);
            self.unmatched = self.stored.read(self.read_to..end)?.into();
            self.read_to = end;
        }
        let expected = self.unmatched.split_to(bytes.len().min(self.unmatched.len()));
        if !bytes.starts_with(&expected) || (expected.is_empty() && !bytes.is_empty()) {
            return Err(mismatch().into());
        }
        Ok(expected.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
