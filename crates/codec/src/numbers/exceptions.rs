//! The few values that an encoding cannot hold, kept aside with their indexes.
#![expect(clippy::cast_possible_truncation, reason = "gaps are checked against the page")]

use tatami_runtime::Result;

use super::NumberDecoder;
use crate::cascade::{Pick, SharedPieceReader, StreamContext, StreamSink, ValueStream, encode};
use crate::wire::{PageInput, Put, ensure};

/// Writes three streams: what `convert` makes of each value, and the gaps between and values of those it refuses.
pub fn write(
    stream: &ValueStream<i64>,
    convert: impl Fn(i64) -> Option<i64>,
    context: StreamContext,
    sink: &mut StreamSink,
) -> Result<()> {
    let mut kept = ValueStream::with_capacity(stream.values.len());
    let mut gaps = ValueStream::default();
    let mut values = ValueStream::default();
    let mut counts = Vec::new();
    // In the first stream an exception is replaced by the value before it, which widens no frame and breaks no run.
    let mut filler = stream.values.iter().find_map(|&value| convert(value)).unwrap_or(0);
    for page in stream.pages() {
        let before = values.values.len();
        let mut next = 0;
        kept.values.extend(page.iter().enumerate().map(|(index, &value)| {
            if let Some(converted) = convert(value) {
                filler = converted;
            } else {
                gaps.values.push((index - next) as i64);
                values.values.push(value);
                next = index + 1;
            }
            filler
        }));
        if !page.is_empty() {
            counts.push(values.values.len() - before);
        }
        kept.end_page();
        gaps.end_page();
        values.end_page();
    }
    encode(&kept, context.for_integers(), sink)?;
    stream.zip(sink).zip(counts).for_each(|((_, out), count)| out.put_size(count));
    encode(&gaps, context.for_integers(), sink)?;
    encode(&values, context, sink)?;
    Ok(())
}

pub struct Exceptions {
    gaps: NumberDecoder,
    values: NumberDecoder,
}

impl Exceptions {
    pub fn open(piece: &mut SharedPieceReader) -> Result<Self> {
        Ok(Self { gaps: NumberDecoder::open(piece)?, values: NumberDecoder::open(piece)? })
    }

    /// The exceptions of a page of `count` values, each with its index, ascending.
    pub fn read(&self, input: &mut PageInput, count: usize) -> Result<impl Iterator<Item = (usize, i64)> + use<>> {
        let exceptions = input.size(count)?;
        let (gaps, skipped) = self.gaps.lengths(input, exceptions)?;
        ensure(skipped + exceptions <= count, "an exception lies outside its page")?;
        let values = self.values.to_vec(input, Pick::all(exceptions))?;
        let mut next = 0;
        let indexes = gaps.into_iter().map(move |gap| {
            next += gap as usize + 1;
            next - 1
        });
        Ok(indexes.zip(values))
    }

    /// Puts the exceptions among the picked values in `out`.
    pub fn patch(&self, input: &mut PageInput, pick: Pick, out: &mut [i64]) -> Result<()> {
        let exceptions = self.read(input, pick.count)?;
        let Some(rows) = pick.rows else {
            exceptions.for_each(|(index, value)| out[index] = value);
            return Ok(());
        };
        let mut exceptions = exceptions.peekable();
        for (slot, &row) in out.iter_mut().zip(rows) {
            while let Some((index, value)) = exceptions.next_if(|&(index, _)| index <= row as usize) {
                if index == row as usize {
                    *slot = value;
                }
            }
        }
        Ok(())
    }
}
