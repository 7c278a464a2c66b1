//! Arrow dictionaries that differ from batch to batch.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Int8Array, Int16Array, RunArray, StringArray, StructArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field};
use tatami_codec::*;
use tatami_runtime::ErrorKind;

use crate::{assert_same, pages};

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

fn stored(parts: &[ArrayRef]) -> ArrayRef {
    let chunk = encode_chunk(parts, &EncodeOptions::default()).unwrap();
    Decoder::new(parts[0].data_type(), &chunk.shared).unwrap().decode(&pages(&chunk)).unwrap()
}

#[test]
fn categories_keep_their_order_and_their_unused_values() {
    let all = ["small", "medium", "large", "huge"];
    let parts =
        [dictionary(&["small", "huge"], [Some(1)]), dictionary(&["large"], [None]), dictionary(&all, [Some(1)])];
    for merged in [stored(&parts), concat(&parts).unwrap()] {
        assert_eq!(texts(merged.as_any_dictionary().values()), all.map(|size| Some(size.to_owned())));
        assert_eq!(texts(&merged), [Some("huge".to_owned()), None, Some("medium".to_owned())]);
    }
}

#[test]
fn contradictory_orders_lose_no_value() {
    let parts =
        [dictionary(&["a", "b", "c"], [Some(0), Some(2)]), dictionary(&["c", "d", "a", "c"], [Some(1), Some(3)])];
    assert_eq!(texts(&stored(&parts)), [texts(&parts[0]), texts(&parts[1])].concat());
}

#[test]
fn all_128_keys_can_be_used_beside_nulls() {
    let parts = [lots(0..100), lots(28..128)];
    let expected = [texts(&parts[0]), texts(&parts[1])].concat();
    assert_eq!(texts(&stored(&parts)), expected);
    assert_eq!(texts(&concat(&parts).unwrap()), expected);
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
    let coded = Decoder::new(&DataType::Utf8, &chunk.shared).unwrap().decode_coded(&pages(&chunk)).unwrap();
    assert_eq!(coded.as_any_dictionary().values().len(), 2);
    assert_eq!(texts(&coded), texts(&hosts));
}
