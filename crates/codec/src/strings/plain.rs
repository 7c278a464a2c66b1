//! Lengths, then the bytes as they are.

use tatami_runtime::Result;

use super::{Decode, Strings, Text};
use crate::cascade::{Context, Job, Offer, Opening, Pick, Sink, Stream, encode};
use crate::numbers::Numbers;
use crate::wire::Input;

pub fn offer<'a>(job: Job<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    job.sampled(move |stream, sink| {
        write_lengths(stream, job.context, sink)?;
        stream.zip(sink).for_each(|(page, out)| page.iter().for_each(|value| out.extend_from_slice(value)));
        Ok(())
    })
}

pub fn write_lengths(stream: &Stream<&[u8]>, context: Context, sink: &mut Sink) -> Result<()> {
    encode(&stream.map(|value| value.len() as i64), context.afresh(), sink).map(drop)
}

pub fn open(opening: &mut Opening) -> Result<Strings> {
    Strings::new(Plain { lengths: Numbers::open(opening)? })
}

struct Plain {
    lengths: Numbers,
}

impl Decode for Plain {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()> {
        let (lengths, total) = self.lengths.lengths(input, pick.count)?;
        out.extend(input.take(total)?, &lengths, pick);
        Ok(())
    }
}
