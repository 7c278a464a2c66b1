//! Every encoder: whatever values go in come back. An input is a byte each for the type, preset and page, then values.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BinaryArray, BinaryViewArray, UInt32Array, make_array};
use arrow::array::{ArrayData, AsArray};
use arrow::buffer::Buffer;
use arrow::compute::take;
use arrow::datatypes::DataType;
use tatami_codec::{ChunkDecoder, Compression, EncodeOptions, StoredPage, encode_chunk, raw_bytes};
use tatami_runtime::Result;

use super::Target;
use crate::parts::pick;
use crate::samples::ENCODINGS;

pub const TARGET: Target = Target { name: "values", seeds, run, files: None };

const TYPES: [DataType; 8] = [
    DataType::Binary,
    DataType::BinaryView,
    DataType::Int64,
    DataType::Float64,
    DataType::Float32,
    DataType::UInt8,
    DataType::Int16,
    DataType::Decimal128(38, 0),
];

fn seeds() -> Vec<Vec<u8>> {
    let seed = |column: &ArrayRef| {
        let (kind, values) = match column.as_string_opt::<i32>() {
            Some(texts) => (0, texts.iter().flatten().collect::<Vec<_>>().join("\n").into_bytes()),
            None => {
                (TYPES.iter().position(|known| known == column.data_type())?, column.to_data().buffers()[0].to_vec())
            }
        };
        Some([&[kind as u8, 1, 255], &values[..values.len().min(3000)]].concat())
    };
    ENCODINGS.columns().iter().filter_map(seed).collect()
}

fn array(data_type: &DataType, bytes: &[u8]) -> ArrayRef {
    let lines = bytes.split(|&byte| byte == b'\n').map(|line| Some(line).filter(|line| line != b"\0"));
    match data_type.primitive_width() {
        None if *data_type == DataType::Binary => Arc::new(BinaryArray::from_iter(lines)),
        None => Arc::new(BinaryViewArray::from_iter(lines)),
        Some(width) => {
            let values = ArrayData::builder(data_type.clone()).len(bytes.len() / width);
            make_array(values.add_buffer(Buffer::from_slice_ref(bytes)).build().unwrap())
        }
    }
}

fn run(input: &[u8]) -> Result<()> {
    let &[kind, preset, page, ref values @ ..] = input else { return Ok(()) };
    let array = array(pick(&TYPES, kind), values);
    let compression = *pick(&[Compression::Fast, Compression::Default, Compression::Small], preset);
    let options = EncodeOptions { page_rows: 4 * usize::from(page) + 5, ..EncodeOptions::new(compression) };
    let chunk = encode_chunk(std::slice::from_ref(&array), &options).unwrap();
    let decoder = ChunkDecoder::new(array.data_type(), &chunk.shared, raw_bytes(&array, 0..array.len())).unwrap();
    let annex = &|range: Range<usize>| Ok(chunk.annex[range].to_vec());
    let pages: Vec<_> =
        chunk.pages.iter().map(|page| StoredPage { bytes: &page.bytes, rows: page.rows, selection: None }).collect();
    assert_eq!(&decoder.decode(&pages, annex).unwrap(), &array);
    if let Some(&first) = pages.first() {
        let some: Vec<u32> = (1..first.rows as u32).step_by(usize::from(preset) + 1).collect();
        let found = decoder.decode(&[StoredPage { selection: Some(&some), ..first }], annex).unwrap();
        assert_eq!(&found, &take(&array, &UInt32Array::from(some), None).unwrap());
    }
    Ok(())
}
