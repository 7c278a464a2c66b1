//! Embeddings: long lists of floats, all of one length.
//!
//! Their bits are nearly random. An encoding saves about a seventh, and makes them several times as slow to write and to
//! read. So they are copied as they are, in the `plain` encoding, unless a trial shows that these floats are of another sort.

use arrow::array::{ArrayData, ArrayRef};
use arrow::buffer::MutableBuffer;
use arrow::datatypes::{DataType, Field};
use tatami_runtime::Result;

use super::nested::PickedItems;
use super::{PagedRows, Shredder, build, fixed, shred_validity};
use crate::cascade::StreamSink;
use crate::numbers;
use crate::options::{Compression, EncodeOptions};
use crate::report::Trial;
use crate::wire::PageInput;

/// Shorter lists are points, boxes and the like.
const MIN_DIMENSIONS: i64 = 32;
/// Floats are encoded if that leaves at most this percentage of them.
const MAX_ENCODED_PERCENT: usize = 70;
/// The trial takes this many of a chunk's first floats.
const SAMPLE_FLOATS: usize = 2048;

/// Whether lists of `item` with these lengths are treated as embeddings.
pub fn are_vectors(item: &Field, lengths: &[i64], options: &EncodeOptions) -> bool {
    let is_of_one_length = |first: &i64| *first >= MIN_DIMENSIONS && lengths.iter().all(|length| length == first);
    options.compression != Compression::Small
        && item.data_type().is_floating()
        && lengths.first().is_some_and(is_of_one_length)
}

/// Writes the items of such lists.
pub fn shred(items: &PagedRows, nullable: bool, path: &str, shredder: &mut Shredder) -> Result<()> {
    let valid = shred_validity(items, nullable, path, shredder)?;
    let items = valid.as_ref().unwrap_or(items);
    let width = items.data_type().primitive_width().unwrap_or(1);
    if compresses_well(&sample(items), width, shredder.options)? {
        return fixed::shred(items, path, shredder);
    }

    let sink = &mut shredder.sink;
    fixed::start_one_limb(sink);
    numbers::start_plain(sink, width);
    let data: Vec<ArrayData> = items.arrays.iter().map(|array| array.to_data()).collect();
    for ((pieces, count), page) in items.pages.iter().zip(items.counts()).zip(&mut sink.pages) {
        page.reserve(count * width);
        for (array, ranges) in pieces {
            let floats = &data[*array].buffers()[0][data[*array].offset() * width..];
            ranges.iter().for_each(|range| page.extend_from_slice(&floats[range.start * width..range.end * width]));
        }
    }
    shredder.trials.push(Trial::of_vectors(format!("{path}values"), items.counts().sum::<usize>() * width));
    Ok(())
}

/// Copies the items of some lists out of pages that store them plainly, with `width` bytes each.
pub fn read(item: &DataType, width: usize, inputs: &mut [PageInput], picks: &[PickedItems]) -> Result<ArrayRef> {
    // The pages vouch for the counts before any memory is set aside.
    let mut pieces = Vec::with_capacity(picks.len());
    for (input, PickedItems { count, spans }) in inputs.iter_mut().zip(picks) {
        let page = input.take(count * width)?;
        match spans {
            Some(spans) => pieces.extend(spans.iter().map(|span| &page[span.start * width..span.end * width])),
            None => pieces.push(page),
        }
    }
    let mut values = MutableBuffer::with_capacity(pieces.iter().map(|piece| piece.len()).sum());
    pieces.into_iter().for_each(|piece| values.extend_from_slice(piece));
    build(ArrayData::builder(item.clone()).len(values.len() / width).add_buffer(values.into()))
}

fn sample(items: &PagedRows) -> PagedRows {
    let mut room = SAMPLE_FLOATS;
    let mut page = Vec::new();
    for (array, ranges) in items.pages.iter().flatten() {
        for range in ranges {
            let taken = range.len().min(room);
            page.extend((taken > 0).then(|| (*array, Vec::from_iter(Some(range.start..range.start + taken)))));
            room -= taken;
        }
    }
    PagedRows { arrays: items.arrays.clone(), pages: vec![page] }
}

fn compresses_well(sample: &PagedRows, width: usize, options: EncodeOptions) -> Result<bool> {
    let mut trial = Shredder::new(StreamSink::new(1), options);
    fixed::shred(sample, "", &mut trial)?;
    let encoded = trial.sink.common_bytes() + trial.sink.page_bytes();
    Ok(encoded * 100 <= sample.counts().sum::<usize>() * width * MAX_ENCODED_PERCENT)
}
