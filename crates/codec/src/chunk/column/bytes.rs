//! Strings and binary values, out of a stream and into each of Arrow's layouts.
#![expect(clippy::cast_possible_truncation, reason = "buffers are checked to fit their offsets")]

use std::hint::select_unpredictable;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, AsArray, DictionaryArray, FixedSizeBinaryArray, GenericByteArray, GenericByteViewArray, OffsetSizeTrait,
    UInt32Array,
};
use arrow::buffer::{Buffer, OffsetBuffer};
use arrow::datatypes::{
    ArrowNativeType, BinaryType, BinaryViewType, ByteArrayType, ByteViewType, DataType, LargeBinaryType, LargeUtf8Type,
    StringViewType, Utf8Type,
};
use tatami_runtime::Result;

use super::{picked, too_large};
use crate::cascade::blocks::DecodeOnce;
use crate::cascade::{Pick, SharedPieceReader};
use crate::strings::{LOW_BYTES, StringBuffer, StringDecoder, StringDictionary};
use crate::wire::{PageInput, damaged, ensure};

/// A view holds a value of up to this many bytes itself.
pub const INLINE: usize = 12;

pub struct BytesAssembler {
    strings: StringDecoder,
    /// The dictionary, if there is one, as an array of the leaf's type.
    entries: DecodeOnce<ArrayRef>,
}

impl BytesAssembler {
    pub fn open(piece: &mut SharedPieceReader) -> Result<Self> {
        Ok(Self { strings: StringDecoder::open(piece)?, entries: DecodeOnce::new() })
    }

    pub fn read(
        &self,
        data_type: &DataType,
        inputs: &mut [PageInput],
        picks: &[Pick],
        coded: bool,
    ) -> Result<ArrayRef> {
        let rows = picked(picks);
        if let (Some(dictionary), Some(&page)) = (self.strings.as_dictionary(), inputs.first()) {
            // For a few rows of a large dictionary, copying them out is quicker than checking every entry. The quarter
            // is a rule of thumb.
            let shares = self.entries.get().is_some() || rows >= dictionary.len() / 4;
            let entries = || self.entries.get_or_make(|| entries_of(dictionary, data_type, &page));
            match data_type {
                _ if coded => {
                    let codes = look_up(dictionary, inputs, picks, |code| code as u32)?;
                    return with_codes(codes, entries()?.clone());
                }
                DataType::Utf8View if shares => {
                    return share_views(entries()?.as_string_view(), dictionary, inputs, picks);
                }
                DataType::BinaryView if shares => {
                    return share_views(entries()?.as_binary_view(), dictionary, inputs, picks);
                }
                _ => {}
            }
        }
        // A damaged limit must not set aside much more than the page could well hold.
        let whole = inputs.iter().zip(picks).filter(|(_, pick)| pick.rows.is_none());
        let bytes = whole.map(|(input, _)| input.limit.min((64 << 10) + 16 * input.rest().len())).sum();
        let mut pages = inputs.iter_mut().zip(picks);
        to_array(data_type, rows, bytes, &mut |text| {
            let Some((input, &pick)) = pages.next() else { return Ok(false) };
            let start = text.data.len();
            self.strings.read(input, pick, text)?;
            // Values of a fixed size were counted against the chunk's raw size along with their rows.
            if !matches!(data_type, DataType::FixedSizeBinary(_)) {
                input.spend(text.data.len() - start, 1)?;
            }
            Ok(true)
        })
    }
}

fn with_codes(codes: Vec<u32>, entries: ArrayRef) -> Result<ArrayRef> {
    // Arrow's own check stops at the first bad code, and so takes them one at a time.
    let count = u32::try_from(entries.len()).unwrap_or(u32::MAX);
    let any_outside = codes.iter().fold(false, |any, &code| any | (code >= count));
    ensure(!any_outside, "a code is not in its dictionary")?;
    // SAFETY: every code is below the number of entries, as was just checked.
    Ok(Arc::new(unsafe { DictionaryArray::new_unchecked(UInt32Array::from(codes), entries) }))
}

fn entries_of(dictionary: &StringDictionary, data_type: &DataType, page: &PageInput) -> Result<ArrayRef> {
    let mut entries = Some(dictionary.to_text(page)?);
    to_array(data_type, dictionary.len(), 0, &mut |text| {
        let Some(all) = entries.take() else { return Ok(false) };
        *text = all;
        Ok(true)
    })
}

fn look_up<T>(
    dictionary: &StringDictionary,
    inputs: &mut [PageInput],
    picks: &[Pick],
    entry: impl Fn(usize) -> T,
) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(picked(picks));
    for (input, &pick) in inputs.iter_mut().zip(picks) {
        values.extend(dictionary.codes(input, pick)?.into_iter().map(|code| entry(code as usize)));
    }
    Ok(values)
}

/// Views into the dictionary's own buffers, so that no text is copied or checked again.
fn share_views<T: ByteViewType>(
    entries: &GenericByteViewArray<T>,
    dictionary: &StringDictionary,
    inputs: &mut [PageInput],
    picks: &[Pick],
) -> Result<ArrayRef> {
    let all: &[u128] = entries.views();
    let views = look_up(dictionary, inputs, picks, |code| all[code])?;
    // SAFETY: every view is one of a valid array with the same buffers.
    Ok(Arc::new(unsafe {
        GenericByteViewArray::<T>::new_unchecked(views.into(), entries.data_buffers().clone(), None)
    }))
}

/// Appends the next page's values to a text, or says that there is none.
type NextPage<'a> = &'a mut dyn FnMut(&mut StringBuffer) -> Result<bool>;

/// An array of `rows` values that take about `bytes`.
fn to_array(data_type: &DataType, rows: usize, bytes: usize, next: NextPage) -> Result<ArrayRef> {
    // Decoders write a little past the end of their text.
    let mut text =
        StringBuffer { data: Vec::with_capacity(if bytes == 0 { 0 } else { bytes + 4096 }), ends: Vec::new() };
    match *data_type {
        DataType::Utf8 => with_offsets::<Utf8Type>(text, rows, true, next),
        DataType::LargeUtf8 => with_offsets::<LargeUtf8Type>(text, rows, true, next),
        DataType::Binary => with_offsets::<BinaryType>(text, rows, false, next),
        DataType::LargeBinary => with_offsets::<LargeBinaryType>(text, rows, false, next),
        DataType::Utf8View => with_views::<StringViewType>(text, rows, next),
        DataType::FixedSizeBinary(size) => {
            while next(&mut text)? {}
            ensure(text.values().all(|value| value.len() == size as usize), "a value has the wrong size")?;
            let array = FixedSizeBinaryArray::try_new_with_len(size, Buffer::from_vec(text.data), None, rows);
            Ok(Arc::new(array.map_err(damaged)?))
        }
        _ => with_views::<BinaryViewType>(text, rows, next),
    }
}

/// Checks the values from `start` on, a page at a time so that they are still in the cache.
fn check(text: &StringBuffer, start: usize, utf8: bool) -> Result<()> {
    let in_order = text.ends.is_sorted() && text.ends.first().is_none_or(|&end| end >= start);
    ensure(in_order && text.ends.last().unwrap_or(&start) == &text.data.len(), "strings overlap")?;
    if !utf8 || text.data[start..].is_ascii() {
        return Ok(());
    }
    let page = simdutf8::basic::from_utf8(&text.data[start..]);
    ensure(page.is_ok_and(|page| text.ends.iter().all(|end| page.is_char_boundary(end - start))), "text is not UTF-8")
}

fn with_offsets<T: ByteArrayType>(mut text: StringBuffer, rows: usize, utf8: bool, next: NextPage) -> Result<ArrayRef> {
    let mut offsets = Vec::with_capacity(rows + 1);
    offsets.push(T::Offset::default());
    let mut start = 0;
    while next(&mut text)? {
        if text.data.len() > T::Offset::MAX_OFFSET {
            return Err(too_large(&T::DATA_TYPE));
        }
        check(&text, start, utf8)?;
        offsets.extend(text.ends.drain(..).map(T::Offset::usize_as));
        start = text.data.len();
    }
    // SAFETY: `check` saw that the offsets ascend from zero to the end of the data, and that text is UTF-8.
    let array = unsafe {
        GenericByteArray::<T>::new_unchecked(
            OffsetBuffer::new_unchecked(offsets.into()),
            Buffer::from_vec(text.data),
            None,
        )
    };
    Ok(Arc::new(array))
}

fn with_views<T: ByteViewType>(mut text: StringBuffer, rows: usize, next: NextPage) -> Result<ArrayRef> {
    const MAX_BUFFER: usize = i32::MAX as usize;
    let mut views: Vec<u128> = Vec::with_capacity(rows);
    let mut buffers = Vec::new();
    let mut start = 0;
    while next(&mut text)? {
        check(&text, start, T::IS_UTF8)?;
        if text.data.len() > MAX_BUFFER {
            let page = text.data.split_off(start);
            buffers.push(Buffer::from_vec(std::mem::replace(&mut text.data, page)));
            text.ends.iter_mut().for_each(|end| *end -= start);
            start = 0;
            ensure(text.data.len() <= MAX_BUFFER, "a page is too large")?;
        }
        let end = text.data.len();
        let buffer = buffers.len() as u128;
        text.data.extend([0; 16]);
        // Both forms of a view are worked out and one is chosen, since short and long values mix unpredictably.
        views.extend(text.spans_from(start).map(|span| {
            let head = text.data[span.start..].first_chunk().map_or(0, |head| u128::from_le_bytes(*head));
            let inline = head & LOW_BYTES[span.len().min(INLINE)];
            let pointer = head & 0xffff_ffff | buffer << 32 | (span.start as u128) << 64;
            select_unpredictable(span.len() <= INLINE, inline, pointer) << 32 | span.len() as u128
        }));
        text.data.truncate(end);
        text.ends.clear();
        start = end;
    }
    buffers.push(Buffer::from_vec(text.data));
    // SAFETY: `check` saw that the spans lie in the buffer and that text is UTF-8, and each view is laid out as Arrow
    // defines: a length, then the value padded with zeros, or its first four bytes, its buffer and its offset.
    Ok(Arc::new(unsafe { GenericByteViewArray::<T>::new_unchecked(views.into(), buffers.into(), None) }))
}

#[cfg(test)]
mod tests {
    use arrow::array::StringArray;

    use super::*;

    #[test]
    fn codes_are_taken_exactly_when_arrow_takes_them() {
        let entries: ArrayRef = Arc::new(StringArray::from(vec!["a", "b"]));
        for codes in [vec![], vec![1, 0, 1], vec![0, 2], vec![u32::MAX]] {
            let checked = DictionaryArray::try_new(UInt32Array::from(codes.clone()), entries.clone());
            let checked = checked.ok().map(|array| Arc::new(array) as ArrayRef);
            assert_eq!(with_codes(codes, entries.clone()).ok(), checked);
        }
    }
}
