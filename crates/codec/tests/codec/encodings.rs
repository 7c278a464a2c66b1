//! Each kind of data gets the encoding that was made for it, and comes back from it.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeListArray, Float32Array, Float64Array, Int64Array, StringArray,
};
use arrow::compute::{cast, nullif};
use arrow::datatypes::{DataType, Float64Type};
use fastrand::Rng;
use tatami_codec::Compression::{self, Default, Fast, Small};
use tatami_codec::{Candidate, EncodeOptions};

use crate::{round_trip, scale};

pub struct Example {
    /// How the winner's description starts.
    pub winner: &'static str,
    pub options: EncodeOptions,
    pub array: ArrayRef,
}

pub fn examples() -> Vec<Example> {
    const ROWS: usize = 3000;
    let random = &mut Rng::with_seed(3);
    let numbers = |value: &mut dyn FnMut(i64) -> i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values((0..ROWS as i64).map(value)))
    };
    let floats = |value: &mut dyn FnMut(usize) -> f64| -> ArrayRef {
        Arc::new(Float64Array::from_iter_values((0..ROWS).map(value)))
    };
    let texts = |value: &mut dyn FnMut(usize) -> String| -> ArrayRef {
        Arc::new(StringArray::from_iter_values((0..ROWS).map(value)))
    };
    let word = |length, random: &mut Rng| (0..length).map(|_| random.alphanumeric()).collect::<String>();
    let words: Vec<String> = (0..300).map(|index| word(3 + index % 9, random) + ["é ", " "][index % 2]).collect();
    let sentence = |length, kinds: usize, random: &mut Rng| {
        (0..length).map(|_| words[random.usize(..kinds)].as_str()).collect::<String>()
    };
    let wide: Vec<i64> = (0..ROWS).map(|_| random.i64(..)).collect();
    let specials = [f64::NAN, -0.0, f64::INFINITY, 0.1 + 0.2, f64::MIN_POSITIVE, f64::from_bits(0xfff0_0000_0000_0123)];

    let examples: Vec<(&str, Compression, ArrayRef)> = vec![
        ("constant", Default, numbers(&mut |_| i64::MIN)),
        ("plain", Default, numbers(&mut |row| wide[row as usize])),
        ("bitpack", Default, numbers(&mut |_| -5_000_000 + 1000 * random.i64(0..4096))),
        ("radix", Default, numbers(&mut |_| 7 * random.i64(-4..5))),
        ("radix", Default, numbers(&mut |row| if row < 2000 { random.i64(0..2100) } else { 5 })),
        ("runs", Default, numbers(&mut |row| Rng::with_seed(row as u64 / 3).i64(..))),
        ("delta(constant)", Default, numbers(&mut |row| (i64::MAX - 100).wrapping_add(3 * row))),
        ("delta", Default, numbers(&mut |row| 100 * row + random.i64(0..16))),
        ("patched", Default, numbers(&mut |row| if row % 97 == 0 { random.i64(..) } else { random.i64(0..1024) })),
        ("dictionary", Default, numbers(&mut |_| wide[random.usize(..16)])),
        ("zstd", Default, numbers(&mut |row| wide[row as usize % 61] & 0xff)),
        (
            "alp",
            Default,
            floats(&mut |row| *specials.get(row % 500).unwrap_or(&(random.i32(-50_000..50_000) as f64 / 100.0))),
        ),
        (
            "alp",
            Default,
            Arc::new(Float32Array::from_iter_values((0..ROWS).map(|_| random.i32(0..8000) as f32 / 10.0))),
        ),
        ("zstd", Default, numbers(&mut |_| [0, 0, 0, 0, 0, 0, 1, 3][random.usize(..8)] * i64::from(random.bool()))),
        ("exponents", Default, Arc::new(Float32Array::from_iter_values((0..ROWS).map(|_| random.f32() - 0.5)))),
        (
            "exponents",
            Default,
            floats(&mut |row| if row % 500 == 0 { specials[row / 500] } else { random.f64() - 0.5 }),
        ),
        ("pco", Small, floats(&mut |row| (row as f64 / 300.0).sin())),
        ("pco", Small, Arc::new(Float32Array::from_iter_values((0..ROWS).map(|row| (row as f32 / 300.0).sin())))),
        ("plain", Default, Arc::new(BinaryArray::from_iter_values(wide.iter().map(|value| value.to_le_bytes())))),
        ("dictionary", Default, texts(&mut |_| words[random.usize(..40)].repeat(4))),
        ("dictionary", Default, cast(&texts(&mut |_| words[random.usize(..40)].clone()), &DataType::Utf8View).unwrap()),
        ("runs", Default, texts(&mut |row| word(9, &mut Rng::with_seed(row as u64 / 3)))),
        ("hex", Default, texts(&mut |_| format!("{:032x}", random.u128(..)))),
        ("hex", Default, texts(&mut |row| format!("{:08X}", random.u32(..)).repeat(row % 2))),
        (
            "prefix",
            Default,
            texts(&mut |row| {
                format!("https://{}.example/{}", word(20, &mut Rng::with_seed(row as u64 / 20)), row * row)
            }),
        ),
        (
            "template",
            Default,
            texts(&mut |_| {
                format!("urn:{:09x}-4{:03o}-{:017}", random.u64(..1 << 36), random.u16(..512), random.u64(..1 << 56))
            }),
        ),
        ("template", Default, texts(&mut |row| format!("Customer#{row:09}"))),
        ("dictionary", Default, texts(&mut |_| word(20, &mut Rng::with_seed(random.u64(..900))))),
        ("alphabet", Default, texts(&mut |row| word(row % 40, random))),
        ("tokens", Default, texts(&mut |row| sentence(row % 12, 300, random))),
        (
            "fsst",
            Default,
            texts(&mut |row| {
                sentence(1 + row % 2, 20, random) + &random.u16(..).to_string() + ["", "~"][row % 50 / 49]
            }),
        ),
        ("zstd", Fast, texts(&mut |_| sentence(4, 300, random))),
        ("zstd", Small, texts(&mut |row| sentence(2 + row % 3, 300, random) + &"long and much the same; ".repeat(6))),
    ];
    let options = |compression| EncodeOptions { page_rows: 1000, ..EncodeOptions::new(compression) };
    examples
        .into_iter()
        .map(|(winner, compression, array)| Example { winner, options: options(compression), array })
        .collect()
}

#[test]
fn each_kind_of_data_gets_its_encoding() {
    let random = &mut Rng::with_seed(1);
    for Example { winner, options, array } in examples() {
        let trial = round_trip(&array, &options, random).trials.remove(0);
        assert!(trial.winner.starts_with(winner), "{winner} lost: {trial:?}");
        round_trip(&array, &options, random);
    }
}

#[test]
fn prose_gets_short_frames_and_a_dictionary() {
    let random = &mut Rng::with_seed(1);
    let mut phrase = |length| (0..length).map(|_| random.alphanumeric()).collect::<String>();
    let phrases: Vec<String> = (0..900).map(|number| phrase(30 + number % 40)).collect();
    let lengths = |row: usize| if row == 500 { 2000 } else { row % 7 };
    let texts =
        (0..6000).map(|row| (0..lengths(row)).map(|_| phrases[random.usize(..900)].as_str()).collect::<String>());
    let array: ArrayRef = Arc::new(StringArray::from_iter_values(texts));
    for _ in 0..3 {
        let chunk = round_trip(&array, &EncodeOptions::default(), random);
        assert!(chunk.trials[0].winner.starts_with("zstd") && (16 << 10..68 << 10).contains(&chunk.shared.len()));
    }
}

#[test]
fn the_trial_says_when_the_smallest_lost_for_being_slow() {
    let random = &mut Rng::with_seed(1);
    let skewed: ArrayRef =
        Arc::new(Int64Array::from_iter_values((0..4000).map(|_| (random.i64(0..256) & random.i64(0..256)) ^ 0x55)));
    let chunk = round_trip(&skewed, &EncodeOptions::default(), random);
    let trial = &chunk.trials[0];
    assert_eq!((trial.winner.as_str(), trial.candidates[0].encoding.as_str()), ("bitpack", "zstd"));
    assert!(trial.reason.ends_with("smaller, but slower to read"), "{}", trial.reason);
    assert!(trial.candidates.contains(&Candidate { encoding: "plain".to_owned(), bytes: 8 * 4000 + 1 }));
}

#[test]
fn outliers_that_the_sample_misses_do_not_widen_their_pages() {
    let random = &mut Rng::with_seed(1);
    let sampled = |row: i64| [2, 7].contains(&(row / 4096));
    let value = |row| if row % 1000 == 0 && !sampled(row) { random.i64(..) } else { random.i64(0..4) };
    let array: ArrayRef = Arc::new(Int64Array::from_iter_values((0..40_960).map(value)));
    let chunk = round_trip(&array, &EncodeOptions::default(), random);
    assert!(chunk.pages.iter().map(|page| page.bytes.len()).sum::<usize>() < array.len() / 2);
}

#[test]
fn data_that_changes_kind_within_a_chunk_comes_back() {
    let examples = examples();
    for seed in 0..40 * scale() as u64 {
        let random = &mut Rng::with_seed(seed);
        let first = &random.choice(&examples).unwrap().array;
        let alike: Vec<_> = examples.iter().filter(|other| other.array.data_type() == first.data_type()).collect();
        let mut arrays = vec![first.clone()];
        for _ in 0..random.usize(1..4) {
            let rows = random.choice([1, 20, 2000]).unwrap();
            let piece = random.choice(&alike).unwrap().array.slice(random.usize(..1000), rows);
            let share = random.choice([0.0, 0.02, 0.5, 1.0]).unwrap();
            let nulls: BooleanArray = (0..rows).map(|_| Some(random.f64() < share)).collect();
            arrays.insert(random.usize(..=arrays.len()), nullif(&piece, &nulls).unwrap());
        }
        let compression = random.choice([Fast, Default, Default, Small]).unwrap();
        let options =
            EncodeOptions { page_rows: random.choice([7, 300, 8192]).unwrap(), ..EncodeOptions::new(compression) };
        round_trip(&tatami_codec::concat(&arrays).unwrap(), &options, random);
    }
}

#[test]
fn embeddings_are_copied_unless_they_compress_well() {
    let random = &mut Rng::with_seed(4);
    let mut lists = |value: fn(f64) -> f64| -> ArrayRef {
        let vector =
            |row: usize| (row % 7 != 3).then(|| (0..64).map(|_| Some(value(random.f64() - 0.5))).collect::<Vec<_>>());
        Arc::new(FixedSizeListArray::from_iter_primitive::<Float64Type, _, _>((0..900).map(vector), 64))
    };
    let (precise, rounded) = (lists(|value| value), lists(|value| (value * 10.0).round()));
    for item in [DataType::Float16, DataType::Float32, DataType::Float64] {
        for list in [DataType::new_fixed_size_list(item.clone(), 64, true), DataType::new_list(item.clone(), true)] {
            let mut is_copied = |array: &ArrayRef, compression| {
                let array = cast(array, &list).unwrap().slice(5, 890);
                let chunk = round_trip(&array, &EncodeOptions::new(compression), random);
                chunk.trials.last().unwrap().reason.ends_with("reading them is a copy")
            };
            assert!(is_copied(&precise, Default) && is_copied(&precise, Fast), "{list}");
            assert!(!is_copied(&precise, Small) && !is_copied(&rounded, Default), "{list}");
        }
    }
}
