//! The sorter against the standard library's stable sort.

use arrow::array::{
    Array, ArrayRef, AsArray, DictionaryArray, Float64Array, Int8Array, ListArray, StringArray, StringViewArray,
    UInt32Array,
};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{Field, UInt32Type};
use arrow::util::display::array_value_to_string;

use super::*;

/// Sorts `keys` with each row's number beside it, and gives those numbers.
fn sorted(keys: ArrayRef, batch_rows: usize, resources: &Resources) -> Vec<usize> {
    let numbers = Arc::new(UInt32Array::from_iter_values((0..).take(keys.len())));
    let all = RecordBatch::try_from_iter([("row", numbers as ArrayRef), ("key", keys)]).unwrap();
    let mut sorter = Sorter::new(all.schema(), 1, resources).unwrap();
    for start in (0..all.num_rows()).step_by(batch_rows) {
        sorter.push(all.slice(start, batch_rows.min(all.num_rows() - start))).unwrap();
        assert!(sorter.held_bytes <= resources.memory && sorter.runs.len() <= 16);
    }
    let batches: Vec<_> = sorter.finish().unwrap().map(Result::unwrap).collect();
    assert!(batches.iter().all(|batch| batch.schema() == all.schema()));
    batches
        .iter()
        .flat_map(|batch| batch.column(0).as_primitive::<UInt32Type>().values())
        .map(|&row| row as usize)
        .collect()
}

fn budgets() -> [Resources; 3] {
    [(1, 1 << 30), (3, 1 << 30), (2, 100_000)].map(|(threads, memory)| Resources {
        threads,
        memory,
        ..Resources::default()
    })
}

#[test]
fn text_sorts_stably_in_memory_and_out_of_core() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut text =
        || (0..rng.usize(..5)).map(|_| rng.choice(["https://", "\0", "a", "é"]).unwrap()).collect::<String>();
    let keys: Vec<Option<String>> = (0..15_000).map(|row| (row % 11 > 0).then(&mut text)).collect();
    let mut expected: Vec<usize> = (0..keys.len()).collect();
    expected.sort_by_key(|&row| (keys[row].is_none(), &keys[row]));
    for resources in budgets() {
        assert_eq!(sorted(Arc::new(StringViewArray::from(keys.clone())), 4001, &resources), expected);
    }
}

#[test]
fn nan_sorts_after_numbers_and_zeros_tie() {
    let keys = [None, Some(f64::NAN), Some(0.0), Some(-f64::NAN), Some(-0.0), Some(f64::INFINITY), Some(-1.0)];
    assert_eq!(sorted(Arc::new(Float64Array::from(keys.to_vec())), 1, &Resources::default()), [6, 2, 4, 5, 1, 3, 0]);
    assert_eq!(sorted(Arc::new(Float64Array::new_null(0)), 1, &Resources::default()), [0; 0]);
}

#[test]
fn eight_bit_dictionaries_survive_at_any_depth() {
    let batch = |part: usize| {
        let names = StringArray::from_iter_values((0..128).map(|code| format!("{code:03}-{part:02}")));
        let names: ArrayRef = Arc::new(DictionaryArray::new(Int8Array::from_iter_values(0..=127), Arc::new(names)));
        let item = Field::new("item", names.data_type().clone(), true);
        let lists = ListArray::new(item.into(), OffsetBuffer::from_lengths([1; 128]), names.clone(), None);
        RecordBatch::try_from_iter([("name", names), ("list", Arc::new(lists))]).unwrap()
    };
    for resources in budgets() {
        let mut sorter = Sorter::new(batch(0).schema(), 0, &resources).unwrap();
        (0..20).for_each(|part| sorter.push(batch(part)).unwrap());
        let mut expected = (0..128).flat_map(|code| (0..20).map(move |part| format!("{code:03}-{part:02}")));
        for sorted in sorter.finish().unwrap().map(Result::unwrap) {
            assert_eq!(sorted.schema(), batch(0).schema());
            for (row, name) in (0..sorted.num_rows()).zip(&mut expected) {
                let values = [0, 1].map(|column| array_value_to_string(sorted.column(column), row).unwrap());
                assert_eq!(values, [name.clone(), format!("[{name}]")]);
            }
        }
        assert_eq!(expected.next(), None);
    }
    assert!(Sorter::new(batch(0).schema(), 1, &Resources::default()).is_err());
}
