//! The few values that an encoding cannot hold, kept aside with their places.
#![expect(clippy::cast_possible_truncation, reason = "gaps are checked against the page")]

use tatami_runtime::Result;

use super::Numbers;
use crate::cascade::{Context, Opening, Pick, Sink, Stream, encode};
use crate::wire::{Input, Put, ensure};

/// Writes three streams: what `convert` makes of each value, and the gaps between and values of those it refuses.
pub fn write(
    stream: &Stream<i64>,
    convert: impl Fn(i64) -> Option<i64>,
    context: Context,
    sink: &mut Sink,
) -> Result<()> {
    let mut kept = Stream::with_capacity(stream.values.len());
    let (mut gaps, mut values) = (Stream::default(), Stream::default());
    let mut counts = Vec::new();
    // An exception's place takes the value before it, which widens no frame and breaks no run.
    let mut filler = stream.values.iter().find_map(|&value| convert(value)).unwrap_or(0);
    for page in stream.pages() {
        let (before, mut next) = (values.values.len(), 0);
        kept.values.extend(page.iter().enumerate().map(|(place, &value)| {
            if let Some(converted) = convert(value) {
                filler = converted;
            } else {
                gaps.values.push((place - next) as i64);
                values.values.push(value);
                next = place + 1;
            }
            filler
        }));
        counts.extend((!page.is_empty()).then_some(values.values.len() - before));
        [&mut kept, &mut gaps, &mut values].into_iter().for_each(Stream::end_page);
    }
    encode(&kept, context.integers(), sink)?;
    stream.zip(sink).zip(counts).for_each(|((_, out), count)| out.put_size(count));
    encode(&gaps, context.integers(), sink)?;
    encode(&values, context, sink)?;
    Ok(())
}

pub struct Exceptions {
    gaps: Numbers,
    values: Numbers,
}

impl Exceptions {
    pub fn open(opening: &mut Opening) -> Result<Self> {
        Ok(Self { gaps: Numbers::open(opening)?, values: Numbers::open(opening)? })
    }

    /// The exceptions of a page of `count` values, each with its place, ascending.
    pub fn read(&self, input: &mut Input, count: usize) -> Result<impl Iterator<Item = (usize, i64)> + use<>> {
        let exceptions = input.size(count)?;
        let (gaps, skipped) = self.gaps.lengths(input, exceptions)?;
        ensure(skipped + exceptions <= count, "an exception lies outside its page")?;
        let values = self.values.to_vec(input, Pick::all(exceptions))?;
        let mut next = 0;
        let places = gaps.into_iter().map(move |gap| {
            next += gap as usize + 1;
            next - 1
        });
        Ok(places.zip(values))
    }

    /// Puts the exceptions among the picked values in `out`.
    pub fn patch(&self, input: &mut Input, pick: Pick, out: &mut [i64]) -> Result<()> {
        let exceptions = self.read(input, pick.count)?;
        let Some(rows) = pick.rows else {
            exceptions.for_each(|(place, value)| out[place] = value);
            return Ok(());
        };
        let mut exceptions = exceptions.peekable();
        for (slot, &row) in out.iter_mut().zip(rows) {
            while let Some((place, value)) = exceptions.next_if(|&(place, _)| place <= row as usize) {
                if place == row as usize {
                    *slot = value;
                }
            }
        }
        Ok(())
    }
}
