//! One connection is slower than the network, so a long range is fetched in pieces.

use std::ops::Range;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use tatami_runtime::Result;

use crate::object::{changed, index};

/// A longer range is fetched in pieces, since several connections are quicker than one and a retry repeats less.
const PIECE_BYTES: u64 = 4 << 20;

/// Reads `ranges` through `fetch`, with up to `in_flight` requests at once.
pub(crate) async fn read_in_pieces<F>(
    ranges: Vec<Range<u64>>,
    in_flight: usize,
    fetch: impl Fn(Range<u64>) -> F,
) -> Result<Vec<Bytes>>
where
    F: Future<Output = Result<Bytes>>,
{
    let requests: Vec<Range<u64>> = ranges.iter().flat_map(pieces).collect();
    let replies: Vec<Bytes> = stream::iter(requests.clone()).map(fetch).buffered(in_flight).try_collect().await?;
    if replies.iter().zip(requests).any(|(bytes, range)| bytes.len() as u64 != range.end - range.start) {
        return Err(changed());
    }
    let mut replies = replies.into_iter();
    let join = |range| match &replies.by_ref().take(pieces(range).count()).collect::<Vec<_>>()[..] {
        [whole] => whole.clone(),
        pieces => pieces.concat().into(),
    };
    Ok(ranges.iter().map(join).collect())
}

fn pieces(range: &Range<u64>) -> impl Iterator<Item = Range<u64>> {
    range.clone().step_by(index(PIECE_BYTES)).map(|start| start..range.end.min(start + PIECE_BYTES))
}
