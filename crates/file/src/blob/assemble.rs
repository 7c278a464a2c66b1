//! Builds an array from spans of frames, decompressing each frame once and holding it no longer than it must.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, GenericByteArray, NullBufferBuilder};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowNativeType, BinaryType, ByteArrayType, DataType, LargeBinaryType, LargeUtf8Type, Utf8Type,
};
use tatami_runtime::{Error, Resources, Result};

use super::values::{is_text, is_utf8_cut_at};
use super::{FrameLengths, FrameSpan};

/// Below this, starting a thread costs more than it saves.
const BYTES_PER_THREAD: usize = 512 << 10;

/// Is shown a frame's text.
pub(crate) type TextReader<'a> = &'a mut dyn FnMut(&[u8]) -> Result<()>;

/// The rows of `spans`, in their order. A span's frame is its place in `frames`, whose text `decompress` shows,
/// up to the byte that it is given.
/// `order` lists every frame once.
pub(crate) fn assemble(
    data_type: &DataType,
    frames: &[FrameLengths],
    spans: &[FrameSpan],
    order: &[usize],
    decompress: impl Fn(usize, usize, TextReader) -> Result<()> + Sync,
    resources: &Resources,
) -> Result<ArrayRef> {
    let array = match data_type {
        DataType::Utf8 => build::<Utf8Type>(frames, spans, order, &decompress, resources),
        DataType::Binary => build::<BinaryType>(frames, spans, order, &decompress, resources),
        DataType::LargeUtf8 | DataType::Utf8View => {
            build::<LargeUtf8Type>(frames, spans, order, &decompress, resources)
        }
        _ => build::<LargeBinaryType>(frames, spans, order, &decompress, resources),
    }?;
    Ok(if array.data_type() == data_type { array } else { arrow::compute::cast(&array, data_type)? })
}

pub(crate) fn too_large_for_an_array() -> Error {
    Error::limit("the values pass the 2 GiB that one array holds").with_hint("ask for fewer rows")
}

/// Where each of a frame's rows starts in its text, and where the last ends.
fn starts_of(lengths: &FrameLengths) -> Vec<usize> {
    let mut end = 0;
    let ends = (0..lengths.rows).map(|row| {
        end += lengths.get(row).unwrap_or(0);
        end
    });
    std::iter::once(0).chain(ends).collect()
}

fn build<B: ByteArrayType>(
    frames: &[FrameLengths],
    spans: &[FrameSpan],
    order: &[usize],
    decompress: &(impl Fn(usize, usize, TextReader) -> Result<()> + Sync),
    resources: &Resources,
) -> Result<ArrayRef> {
    let starts: Vec<_> = frames.iter().map(starts_of).collect();
    let bytes_of = |span: &FrameSpan| starts[span.frame][span.rows.start]..starts[span.frame][span.rows.end];
    let size: usize = spans.iter().map(|span| bytes_of(span).len()).sum();
    if B::Offset::from_usize(size).is_none() {
        return Err(too_large_for_an_array());
    }
    let rows = spans.iter().map(|span| span.rows.len()).sum();
    let mut offsets = Vec::with_capacity(rows + 1);
    let mut nulls = NullBufferBuilder::new(rows);
    offsets.push(B::Offset::usize_as(0));
    let mut text = vec![0u8; size];
    let mut copies: Vec<Vec<(Range<usize>, &mut [u8])>> = frames.iter().map(|_| Vec::new()).collect();
    let mut unfilled = &mut text[..];
    for span in spans {
        let from = bytes_of(span);
        let filled = size - unfilled.len();
        for row in span.rows.clone() {
            offsets.push(B::Offset::usize_as(filled + starts[span.frame][row + 1] - from.start));
            nulls.append(frames[span.frame].get(row).is_some());
        }
        let to;
        (to, unfilled) = unfilled.split_at_mut(from.len());
        copies[span.frame].push((span.rows.clone(), to));
    }
    let is_text = is_text(&B::DATA_TYPE);
    let work: usize = starts.iter().filter_map(|starts| starts.last()).sum();
    let resources = Resources { threads: resources.threads.min(work / BYTES_PER_THREAD), ..resources.clone() };
    resources.map(order.iter().map(|&frame| (frame, std::mem::take(&mut copies[frame]))), |(frame, mut copies)| {
        let wanted = copies.iter().map(|(rows, _)| starts[frame][rows.end]).max().unwrap_or(0);
        decompress(frame, wanted, &mut |plain| {
            for (rows, to) in &mut copies {
                let starts = &starts[frame][rows.start..=rows.end];
                let from = &plain[starts[0]..starts[0] + to.len()];
                if is_text && !is_utf8_cut_at(from, starts.iter().map(|start| start - starts[0])) {
                    return Err(Error::corrupt("a blob frame is damaged: its text is not UTF-8"));
                }
                to.copy_from_slice(from);
            }
            Ok(())
        })
    })?;
    let offsets = OffsetBuffer::new(offsets.into());
    let text = Buffer::from_vec(text);
    // SAFETY: the last offset is the text's length, each row has one null bit, and for the text types every span was
    // checked above to be UTF-8 that its rows cut between characters.
    Ok(Arc::new(unsafe { GenericByteArray::<B>::new_unchecked(offsets, text, nulls.finish()) }))
}
