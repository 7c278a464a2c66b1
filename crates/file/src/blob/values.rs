//! The values of one column in one group, as bytes, whatever arrays they came in.

use std::ops::Range;

use arrow::array::{Array, ArrayAccessor, ArrayRef, AsArray};
use arrow::datatypes::DataType;

pub(crate) fn can_be_blob(data_type: &DataType) -> bool {
    use DataType::{Binary, BinaryView, LargeBinary, LargeUtf8, Utf8, Utf8View};
    matches!(data_type, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
}

pub(crate) fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

/// Whether `bytes` are UTF-8, and each of `cuts` lies between characters.
pub(super) fn is_utf8_cut_at(bytes: &[u8], mut cuts: impl Iterator<Item = usize>) -> bool {
    simdutf8::basic::from_utf8(bytes).is_ok_and(|text| cuts.all(|cut| text.is_char_boundary(cut)))
}

pub(crate) struct BlobValues {
    parts: Vec<ArrayRef>,
    /// The row after each part's last.
    ends: Vec<usize>,
}

impl BlobValues {
    pub fn new(parts: Vec<ArrayRef>) -> Self {
        let ends = parts.iter().scan(0, |end, part| {
            *end += part.len();
            Some(*end)
        });
        Self { ends: ends.collect(), parts }
    }

    pub fn is_text(&self) -> bool {
        self.parts.first().is_some_and(|part| is_text(part.data_type()))
    }

    pub fn rows(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    pub fn visit<'a>(&'a self, rows: Range<usize>, mut each: impl FnMut(Option<&'a [u8]>)) {
        let first = self.ends.partition_point(|&end| end <= rows.start);
        for (part, &end) in self.parts[first..].iter().zip(&self.ends[first..]) {
            let start = end - part.len();
            if start >= rows.end {
                break;
            }
            let within = rows.start.saturating_sub(start)..rows.end.min(end) - start;
            match part.data_type() {
                DataType::Utf8 => visit(part.as_string::<i32>(), within, &mut each),
                DataType::LargeUtf8 => visit(part.as_string::<i64>(), within, &mut each),
                DataType::Utf8View => visit(part.as_string_view(), within, &mut each),
                DataType::Binary => visit(part.as_binary::<i32>(), within, &mut each),
                DataType::LargeBinary => visit(part.as_binary::<i64>(), within, &mut each),
                _ => visit(part.as_binary_view(), within, &mut each),
            }
        }
    }
}

fn visit<'a, T: AsRef<[u8]> + ?Sized + 'a>(
    array: impl ArrayAccessor<Item = &'a T>,
    rows: Range<usize>,
    each: &mut impl FnMut(Option<&'a [u8]>),
) {
    rows.for_each(|row| each(array.is_valid(row).then(|| array.value(row).as_ref())));
}
