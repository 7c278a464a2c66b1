//! Every type comes back exactly.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, BinaryArray, FixedSizeListArray, Int32Array, StringArray, StructArray, make_array, new_empty_array,
};
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, UnionFields, UnionMode};
use fastrand::Rng;
use tatami_codec::*;
use tatami_runtime::ErrorKind;

use crate::{annex, assert_same, generate, pages, round_trip, scale, size, stored};

fn options(random: &mut Rng) -> EncodeOptions {
    EncodeOptions {
        compression: random.choice([Compression::Fast, Compression::Default, Compression::Small]).unwrap(),
        page_rows: random.choice([1, 4, 70, 1000]).unwrap(),
        page_bytes: random.choice([0, 200, 1 << 20]).unwrap(),
        row_bytes: 0,
    }
}

#[test]
fn every_leaf_type_comes_back() {
    let random = &mut Rng::with_seed(1);
    for data_type in generate::leaf_types() {
        for rows in [0, 1, 9, 100, 100, 300] {
            round_trip(&generate::array(&data_type, rows, true, random), &options(random), random);
        }
    }
}

#[test]
fn nested_types_come_back_with_nulls_at_every_level() {
    for seed in 0..1000 * scale() as u64 {
        let random = &mut Rng::with_seed(seed);
        let data_type = generate::data_type(4, random);
        let array = generate::array(&data_type, random.usize(..40), true, random);
        round_trip(&array, &options(random), random);
    }
}

#[test]
fn how_rows_are_sliced_changes_no_byte() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let array = generate::array(&generate::data_type(random.usize(..3), random), 60, true, random);
        let a = random.usize(..30);
        let b = random.usize(30..=60);
        let arrays = [array.slice(0, a), array.slice(a, b - a), array.slice(b, 60 - b)];
        let options = options(random);
        assert_eq!(
            encode_chunk(&arrays, &options).unwrap(),
            encode_chunk(std::slice::from_ref(&array), &options).unwrap()
        );
        assert_eq!(
            arrays.iter().map(|piece| raw_bytes(piece, 0..piece.len())).sum::<usize>(),
            raw_bytes(&array, 0..60)
        );
        assert_same(&concat(&arrays).unwrap(), &array);
    }
}

#[test]
fn types_without_content_keep_their_length_and_nulls() {
    let nulls = Some(NullBuffer::from(vec![true, false, true]));
    let item = Arc::new(Field::new("item", DataType::Int32, true));
    let hollow = FixedSizeListArray::try_new_with_length(item, 0, new_empty_array(&DataType::Int32), nulls.clone(), 3);
    for array in [Arc::new(StructArray::new_empty_fields(3, nulls)) as ArrayRef, Arc::new(hollow.unwrap())] {
        assert_eq!(&stored(std::slice::from_ref(&array)), &array);
    }
}

#[test]
fn pages_end_at_multiples_of_the_rows_and_before_the_bytes_run_out() {
    let lengths = [1, 1, 1, 1, 1, 500, 46, 46, 46, 1];
    let array: ArrayRef = Arc::new(StringArray::from_iter_values(lengths.map(|length| "x".repeat(length))));
    let chunk = encode_chunk(&[array], &EncodeOptions { page_rows: 4, page_bytes: 100, ..Default::default() }).unwrap();
    let cuts: Vec<_> = chunk.pages.iter().map(|page| (page.rows, page.raw_bytes)).collect();
    assert_eq!(cuts, [(4, 20), (1, 5), (1, 504), (2, 100), (2, 55)]);
}

#[test]
fn unions_and_endless_nesting_are_refused() {
    let union = DataType::Union(UnionFields::empty(), UnionMode::Dense);
    assert!(check_type(&DataType::new_list(union, true)).unwrap_err().message().contains("Union"));

    let nest = |depth| (0..depth).fold(DataType::Int8, |item, _| DataType::new_list(item, true));
    assert_eq!(check_type(&nest(MAX_NESTING + 1)).unwrap_err().kind(), ErrorKind::Limit);
    let deepest = (0..MAX_NESTING).fold(Arc::new(Int32Array::from(vec![7])) as ArrayRef, |item, _| {
        Arc::new(FixedSizeListArray::new(Arc::new(Field::new("item", item.data_type().clone(), true)), 1, item, None))
    });
    assert_eq!(&stored(std::slice::from_ref(&deepest)), &deepest);
}

#[test]
fn a_selection_out_of_order_or_range_is_an_error() {
    let chunk = encode_chunk(&[Arc::new(Int32Array::from(vec![1, 2, 3]))], &Default::default()).unwrap();
    let decoder = ChunkDecoder::new(&DataType::Int32, &chunk.shared, size(&chunk)).unwrap();
    for rows in [&[1, 1][..], &[2, 0], &[3]] {
        assert!(decoder.decode(&[StoredPage { selection: Some(rows), ..pages(&chunk)[0] }], &annex(&chunk)).is_err());
    }
}

#[test]
fn nulls_that_the_type_forbids_are_refused_rather_than_stored_unreadably() {
    let fields = vec![Field::new("count", DataType::Int32, false)];
    let children = vec![Arc::new(Int32Array::from(vec![Some(1), None])) as ArrayRef];
    // SAFETY: only the promise of no nulls is broken, as it can be in an array from pyarrow.
    let array = unsafe { StructArray::new_unchecked(fields.into(), children, None) };
    let error = encode_chunk(&[Arc::new(array)], &EncodeOptions::default()).unwrap_err();
    assert_eq!(error.message(), "the field \"count\" holds nulls, but its type forbids them");
}

#[test]
fn text_that_is_not_utf8_is_refused_rather_than_stored_unreadably() {
    let halves: [&[u8]; 2] = [b"\xc3", b"\xa9"];
    for values in [&halves[..], &[b"long enough to lie outside its view \xff"]] {
        for (binary, text) in [(DataType::Binary, DataType::Utf8), (DataType::BinaryView, DataType::Utf8View)] {
            let data = cast(&BinaryArray::from_iter_values(values), &binary).unwrap().to_data();
            // SAFETY: only the promise of UTF-8 is broken, and nothing reads the values as text.
            let array = make_array(unsafe { data.into_builder().data_type(text).build_unchecked() });
            assert_eq!(encode_chunk(&[array], &EncodeOptions::default()).unwrap_err().kind(), ErrorKind::Input);
        }
    }
}
