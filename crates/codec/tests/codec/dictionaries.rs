//! Arrow dictionaries that differ from batch to batch, and dictionaries too large for a shared piece.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Int8Array, Int16Array, Int64Array, RunArray, StringArray, StructArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use tatami_codec::*;
use tatami_runtime::ErrorKind;

use crate::{annex, assert_same, pages, round_trip, size, stored};

fn dictionary(values: &[impl AsRef<str>], keys: impl IntoIterator<Item = Option<i8>>) -> ArrayRef {
    Arc::new(DictionaryArray::new(Int8Array::from_iter(keys), Arc::new(StringArray::from_iter_values(values))))
}

/// Each of these numbers once, and a null.
fn lots(numbers: Range<usize>) -> ArrayRef {
    let keys = (0..numbers.len()).map(|key| Some(key as i8)).chain([None]);
    dictionary(&numbers.map(|number| format!("lot{number}")).collect::<Vec<_>>(), keys)
}

fn texts(array: &ArrayRef) -> Vec<Option<String>> {
    cast(array, &DataType::Utf8).unwrap().as_string::<i32>().iter().map(|text| text.map(str::to_owned)).collect()
}

#[test]
fn categories_keep_their_order_and_their_unused_values() {
    let all = ["small", "medium", "large", "huge"];
    let arrays =
        [dictionary(&["small", "huge"], [Some(1)]), dictionary(&["large"], [None]), dictionary(&all, [Some(1)])];
    for merged in [stored(&arrays), concat(&arrays).unwrap()] {
        assert_eq!(texts(merged.as_any_dictionary().values()), all.map(|size| Some(size.to_owned())));
        assert_eq!(texts(&merged), [Some("huge".to_owned()), None, Some("medium".to_owned())]);
    }
}

#[test]
fn contradictory_orders_lose_no_value() {
    let arrays =
        [dictionary(&["a", "b", "c"], [Some(0), Some(2)]), dictionary(&["c", "d", "a", "c"], [Some(1), Some(3)])];
    assert_eq!(texts(&stored(&arrays)), [texts(&arrays[0]), texts(&arrays[1])].concat());
}

#[test]
fn all_128_keys_can_be_used_beside_nulls() {
    let arrays = [lots(0..100), lots(28..128)];
    let expected = [texts(&arrays[0]), texts(&arrays[1])].concat();
    assert_eq!(texts(&stored(&arrays)), expected);
    assert_eq!(texts(&concat(&arrays).unwrap()), expected);
}

#[test]
fn rows_of_dictionaries_too_large_together_can_be_picked_at_any_depth() {
    let flat = [lots(0..128), lots(128..256)];
    let wrap = |array: &ArrayRef| -> ArrayRef {
        Arc::new(StructArray::from(vec![(Arc::new(Field::new("lot", array.data_type().clone(), true)), array.clone())]))
    };
    let rows = [(1, 127), (0, 128), (0, 3), (0, 4), (1, 127)];
    let picked = interleave(&flat, &rows).unwrap();
    let expected = [Some("lot255"), None, Some("lot3"), Some("lot4"), Some("lot255")];
    assert_eq!(texts(&picked), expected.map(|text| text.map(str::to_owned)));
    assert_same(&interleave(&[wrap(&flat[0]), wrap(&flat[1])], &rows).unwrap(), &wrap(&picked));
    assert_eq!(concat(&flat).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_row_group_ends_before_its_keys_or_run_ends_overflow() {
    let mut fit = ChunkFit::default();
    let admitted = [0..100, 50..128, 127..129, 0..5].map(|numbers| fit.admit(&[lots(numbers)]).unwrap());
    assert_eq!(admitted, [true, true, false, true]);

    let run: ArrayRef =
        Arc::new(RunArray::try_new(&Int16Array::from(vec![16_000]), &Int8Array::from(vec![1])).unwrap());
    let mut fit = ChunkFit::default();
    assert_eq!([(); 3].map(|()| fit.admit(std::slice::from_ref(&run)).unwrap()), [true, true, false]);
}

#[test]
fn predicates_get_the_codes_of_a_stored_dictionary() {
    let mut random = fastrand::Rng::with_seed(1);
    let hosts: ArrayRef =
        Arc::new(StringArray::from_iter((0..500).map(|_| ["a.example", "b.example"].get(random.usize(..3)))));
    let chunk = encode_chunk(std::slice::from_ref(&hosts), &EncodeOptions::default()).unwrap();
    let coded = ChunkDecoder::new(&DataType::Utf8, &chunk.shared, size(&chunk))
        .unwrap()
        .decode_coded(&pages(&chunk), &annex(&chunk))
        .unwrap();
    assert_eq!(coded.as_any_dictionary().values().len(), 2);
    assert_eq!(texts(&coded), texts(&hosts));
}

#[test]
fn one_row_fetches_one_block_of_a_large_dictionary_and_a_failed_fetch_is_not_remembered() {
    let random = &mut fastrand::Rng::with_seed(1);
    let pool: Vec<i64> = (0..12_000).map(|_| random.i64(..)).collect();
    let numbers: ArrayRef = Arc::new(Int64Array::from_iter_values((0..100_000).map(|_| pool[random.usize(..12_000)])));
    let names = cast(&numbers, &DataType::Utf8).unwrap();
    let typed = cast(&names, &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into())).unwrap();
    for array in [numbers, names, typed] {
        let chunk = round_trip(&array, &EncodeOptions::default(), random);
        assert!(chunk.shared.len() < 48 << 10 && chunk.annex.len() > 64 << 10, "{:?}", chunk.trials);
        let decoder = ChunkDecoder::new(array.data_type(), &chunk.shared, size(&chunk)).unwrap();
        let fetched = std::cell::Cell::new(0);
        let counted =
            |bytes: Range<usize>| annex(&chunk)(bytes).inspect(|bytes| fetched.update(|sum| sum + bytes.len()));
        let found = decoder.decode(&[StoredPage { selection: Some(&[7]), ..pages(&chunk)[0] }], &counted).unwrap();
        assert_same(&found, &array.slice(7, 1));
        assert!((1..8 << 10).contains(&fetched.get()));

        assert!(decoder.decode(&pages(&chunk), &|_| Err(tatami_runtime::Error::input("offline"))).is_err());
        assert_same(&decoder.decode(&pages(&chunk), &counted).unwrap(), &array);
    }
}
