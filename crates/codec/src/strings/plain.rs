//! Lengths, then the bytes as they are.

use tatami_runtime::Result;

use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::{Offer, Pick, SharedPieceReader, StreamContext, StreamSink, TrialInput, ValueStream, encode};
use crate::numbers::NumberDecoder;
use crate::wire::PageInput;

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    trial.sampled(move |stream, sink| {
        write_lengths(stream, trial.context, sink)?;
        stream.zip(sink).for_each(|(page, out)| page.iter().for_each(|value| out.extend_from_slice(value)));
        Ok(())
    })
}

pub fn write_lengths(stream: &ValueStream<&[u8]>, context: StreamContext, sink: &mut StreamSink) -> Result<()> {
    encode(&stream.map(|value| value.len() as i64), context.for_new_tree(), sink).map(drop)
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    StringDecoder::new(PlainStrings { lengths: NumberDecoder::open(piece)? })
}

struct PlainStrings {
    lengths: NumberDecoder,
}

impl DecodeStrings for PlainStrings {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let (lengths, total) = self.lengths.lengths(input, pick.count)?;
        out.extend(input.take(total)?, &lengths, pick);
        Ok(())
    }
}
