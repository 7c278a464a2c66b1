//! Checks an index against its text. Building is deterministic, so it builds again and compares the bytes.

use std::io::{self, Write};
use std::sync::Arc;

use tatami_runtime::{Action, Error, Resources, Result, action, message};
use xxhash_rust::xxh3::Xxh3;

use super::positions::PositionChooser;
use super::{IndexBuilder, TextRows, merge};
use crate::layout::WRITER_REVISION;
use crate::{Index, Tradeoff};

/// How much of the stored index is read at once.
const READ_BYTES: usize = 4 << 20;

/// Fails unless `index` is exactly the index of `text`: its terms, positions and norms, and its impacts too if
/// this revision of the writer made it.
pub fn verify(
    index: &Index,
    text: impl Iterator<Item = Result<Arc<dyn TextRows>>>,
    resources: &Resources,
) -> Result<()> {
    index.spec().analyser.check()?;
    let mut builder = IndexBuilder::new(index.spec().clone(), Tradeoff::default(), resources)?;
    // A merge keeps the choices of its inputs, which a build from the same rows need not make.
    builder.positions = PositionChooser::Chosen(index.layout.position_choices.clone());
    for rows in text {
        builder.push(rows?)?;
    }
    let mut built = HashingWriter(Xxh3::new());
    let mut stored = HashingWriter(Xxh3::new());
    let built_head = builder.finish(&mut built)?;
    let stored_head = if index.layout.writer == WRITER_REVISION {
        let body = index.paged();
        for start in (0..body.len()).step_by(READ_BYTES) {
            resources.cancel.check()?;
            stored.0.update(&body.read(start..body.len().min(start + READ_BYTES as u64))?);
        }
        index.head().to_vec()
    } else {
        // Another revision makes other choices, which a merge replaces with this one's.
        merge(&[(index, None)], &mut stored, resources)?
    };
    if (built_head, built.0.digest128()) == (stored_head, stored.0.digest128()) {
        return Ok(());
    }
    Err(Error::corrupt("the search index does not match the text")
        .with_hint(message![action(Action::Index), " builds it again"]))
}

struct HashingWriter(Xxh3);

impl Write for HashingWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
