//! Strings and binary values, out of each of Arrow's layouts and into a stream.
#![expect(clippy::cast_possible_truncation, reason = "views are cut into their fields")]

use std::hint::select_unpredictable;
use std::ops::Range;

use arrow::array::{Array, AsArray, GenericByteArray, GenericByteViewArray};
use arrow::buffer::Buffer;
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType, DataType};
use tatami_runtime::{Error, Result};

use super::bytes::INLINE;
use super::{PagedRows, Shredder};
use crate::cascade::NumberKind;

pub fn shred(rows: &PagedRows, path: &str, shredder: &mut Shredder) -> Result<()> {
    // An array from another library may never have been checked, and what is not UTF-8 could not be read back.
    let mut sound = true;
    let stream = rows.stream(|array, range, out| {
        let array = &rows.arrays[array];
        let start = out.len();
        match array.data_type() {
            DataType::Utf8 => sound &= is_text(between_offsets(array.as_string::<i32>(), range, out), &out[start..]),
            DataType::LargeUtf8 => {
                sound &= is_text(between_offsets(array.as_string::<i64>(), range, out), &out[start..])
            }
            DataType::Utf8View => {
                behind_views(array.as_string_view(), range.clone(), out);
                sound &= views_are_text(&array.as_string_view().views()[range], &out[start..]);
            }
            DataType::Binary => _ = between_offsets(array.as_binary::<i32>(), range, out),
            DataType::LargeBinary => _ = between_offsets(array.as_binary::<i64>(), range, out),
            DataType::BinaryView => behind_views(array.as_binary_view(), range, out),
            _ => {
                let array = array.as_fixed_size_binary();
                out.extend(range.map(|row| array.value(row)));
            }
        }
    });
    if !sound {
        return Err(Error::input("a string is not valid UTF-8").with_hint("give the column a binary type"));
    }
    shredder.raise_limits(stream.pages().map(|page| page.iter().map(|value| value.len()).sum()));
    shredder.encode(&stream, NumberKind::Integer, path, "values")
}

/// Whether `values`, which lie end to end in `joined`, are each UTF-8.
fn is_text(joined: &[u8], values: &[&[u8]]) -> bool {
    let starts_a_character = |value: &&[u8]| value.first().is_none_or(|byte| byte & 0xc0 != 0x80);
    joined.is_ascii() || (simdutf8::basic::from_utf8(joined).is_ok() && values.iter().all(starts_a_character))
}

fn views_are_text(views: &[u128], values: &[&[u8]]) -> bool {
    const HIGH_BITS: u128 = (u128::MAX / 255 * 0x80) << 32;
    let short_and_ascii =
        views.iter().fold(true, |all, &view| all & (view as u32 as usize <= INLINE) & (view & HIGH_BITS == 0));
    short_and_ascii || values.iter().all(|value| value.is_ascii() || simdutf8::basic::from_utf8(value).is_ok())
}

/// Appends the values, and gives them all as one.
fn between_offsets<'a, T: ByteArrayType>(
    array: &'a GenericByteArray<T>,
    rows: Range<usize>,
    out: &mut Vec<&'a [u8]>,
) -> &'a [u8] {
    let offsets = &array.value_offsets()[rows.start..=rows.end];
    let data = array.value_data();
    out.extend(offsets.windows(2).map(|span| &data[span[0].as_usize()..span[1].as_usize()]));
    &data[offsets[0].as_usize()..offsets[rows.len()].as_usize()]
}

fn behind_views<'a, T: ByteViewType>(array: &'a GenericByteViewArray<T>, rows: Range<usize>, out: &mut Vec<&'a [u8]>) {
    let buffers = array.data_buffers();
    out.extend(array.views()[rows].iter().map(|view| {
        let length = *view as u32 as usize;
        let start = (view >> 96) as usize;
        // Both are worked out and one chosen, since short and long values mix unpredictably.
        let outside =
            buffers.get((view >> 64) as u32 as usize * usize::from(length > INLINE)).map_or(&[][..], Buffer::as_slice);
        let (bytes, start) = select_unpredictable(length <= INLINE, (bytemuck::bytes_of(view), 4), (outside, start));
        &bytes[start..start + length]
    }));
}
