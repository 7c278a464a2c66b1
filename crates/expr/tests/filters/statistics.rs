//! Bounds and bloom filters on their own.

use arrow::array::{Array, AsArray, Decimal128Array, Float64Array, Int32Array, Int64Array, StringArray};
use arrow::datatypes::{DataType, Float64Type};
use tatami_expr::{Bounds, Keys, bloom};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[test]
fn long_text_bounds_are_cut_between_characters() {
    let bounds = Bounds::of(&StringArray::from(vec![Some("語".repeat(100)), None, Some("a".into())]));
    assert_eq!((bounds.is_exact(), bounds.nulls(), bounds.rows()), (false, 1, 3));
    assert_eq!(bounds.min_array(&DataType::Utf8View).unwrap().as_string_view().value(0), "a");
    assert_eq!(bounds.max_array(&DataType::Utf8).unwrap().as_string::<i32>().value(0), "語".repeat(21));
    assert!(bounds.may_hold("語".repeat(200).as_bytes()) && !bounds.may_hold(b"A"));
}

#[test]
fn bounds_merge_across_a_widening() {
    let mut bounds = Bounds::all_null(2);
    assert!(bounds.min_array(&DataType::Int32).unwrap().is_null(0));
    bounds.merge(&Bounds::of(&Int32Array::from(vec![-3, 7])));
    bounds.merge(&Bounds::of(&Float64Array::from(vec![7.5])));
    let ends = [bounds.min_array(&DataType::Float64).unwrap(), bounds.max_array(&DataType::Float64).unwrap()];
    assert_eq!(ends.map(|end| end.as_primitive::<Float64Type>().value(0)), [-3.0, 7.5]);
    assert_eq!((bounds.nulls(), bounds.rows()), (2, 5));
}

#[test]
fn stored_keys_are_those_of_the_format() {
    let keys = Keys::of(&Int64Array::from(vec![0, 300, -2])).unwrap();
    assert_eq!([0, 1, 2].map(|row| keys.get(row).unwrap()), [&[0x80][..], &[0x82, 0x01, 0x2c], &[0x7e, 0xfe]]);
}

#[test]
fn stored_hashes_are_those_of_the_format() {
    let hash = |array: &dyn Array| bloom::hashes(array).unwrap()[0];
    let decimal = |digits| Decimal128Array::from(vec![digits]).with_precision_and_scale(9, 2).unwrap();
    assert_eq!(hash(&StringArray::from(vec![""])), 0x2d06_8005_38d3_94c2);
    for seven in [&Int32Array::from(vec![7]) as &dyn Array, &Float64Array::from(vec![7.0]), &decimal(700)] {
        assert_eq!(hash(seven), xxh3_64_with_seed(&7_i64.to_le_bytes(), 0));
    }
    assert_eq!(hash(&decimal(750)), xxh3_64_with_seed(&75_i64.to_le_bytes(), 1));
    assert_eq!(hash(&Float64Array::from(vec![-f64::NAN])), xxh3_64_with_seed(&(0x7ff8_u64 << 48).to_le_bytes(), 256));
    assert_eq!(hash(&Float64Array::from(vec![2_f64.powi(63)])), xxh3_64_with_seed(&i64::MAX.to_le_bytes(), 0));
}

#[test]
fn a_bloom_filter_holds_its_values_and_few_others() {
    let hashes = bloom::hashes(&Int64Array::from_iter_values(0..40_000)).unwrap();
    let (held, absent) = hashes.split_at(20_000);
    let filter = bloom::build(held, 10);
    assert!(held.iter().all(|&hash| bloom::may_contain(&filter[bloom::block_range(filter.len(), hash)], hash)));
    let mistaken = absent.iter().filter(|&&hash| bloom::may_contain(&filter, hash)).count();
    assert!(mistaken < 320, "{mistaken}");
}
