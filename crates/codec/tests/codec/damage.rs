//! Damaged bytes give an error or a valid array of the right length: never a panic or a huge allocation.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, ListArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::{DataType, Field};
use fastrand::Rng;
use tatami_codec::{ChunkDecoder, EncodeOptions, StoredPage, encode_chunk};

use crate::{annex, encodings, generate, scale, size};

thread_local! {
    static LARGEST: Cell<usize> = const { Cell::new(0) };
}

struct Watched;

// SAFETY: every call is passed on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watched {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST.set(LARGEST.get().max(layout.size()));
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watched = Watched;

fn damage(bytes: &mut Vec<u8>, random: &mut Rng) {
    // Headers matter most, and they come first and, in a shared piece, last.
    let near = random.usize(..bytes.len().min(24));
    let at = [near, bytes.len() - 1 - near, random.usize(..bytes.len())][random.usize(..3)];
    match random.u8(..6) {
        0 => bytes.truncate(at),
        1 => bytes[at] = random.u8(..12),
        2 => bytes[at] = random.u8(..),
        3 => drop(bytes.splice(at..=at, [0xff; 9].into_iter().skip(random.usize(..9)).chain([1]))),
        _ => bytes[at] ^= 1 << random.u8(..8),
    }
}

fn survives(array: &ArrayRef, options: &EncodeOptions, rounds: usize, random: &mut Rng) {
    let chunk = encode_chunk(std::slice::from_ref(array), options).unwrap();
    let rows = chunk.pages[0].rows;
    for _ in 0..rounds {
        let mut shared = chunk.shared.clone();
        let mut bytes = chunk.pages[0].bytes.clone();
        damage(if random.bool() { &mut shared } else { &mut bytes }, random);
        LARGEST.set(0);
        if let Ok(decoder) = ChunkDecoder::new(array.data_type(), &shared, size(&chunk)) {
            let some: Vec<u32> = (random.u32(..rows as u32)..rows as u32).step_by(13).collect();
            let selection = random.bool().then_some(some.as_slice());
            let read = if random.u8(..4) == 0 { ChunkDecoder::decode_coded } else { ChunkDecoder::decode };
            if let Ok(found) = read(&decoder, &[StoredPage { bytes: &bytes, rows, selection }], &annex(&chunk)) {
                assert_eq!(found.len(), selection.map_or(rows, <[u32]>::len));
                found.to_data().validate_full().unwrap();
            }
        }
        assert!(LARGEST.get() < 32 << 20, "{} bytes for {}", LARGEST.get(), array.data_type());
    }
}

#[test]
fn every_encoding_survives_damage() {
    let random = &mut Rng::with_seed(1);
    for example in encodings::examples() {
        survives(&example.array, &example.options, 200 * scale(), random);
    }
}

#[test]
fn every_type_survives_damage() {
    for seed in 0..300 * scale() as u64 {
        let random = &mut Rng::with_seed(seed);
        let array = generate::array(&generate::data_type(random.usize(..4), random), 40, true, random);
        survives(&array, &EncodeOptions::default(), 50, random);
    }
}

#[test]
fn a_few_bytes_cannot_unfold_past_the_size_that_their_chunk_declares() {
    let item = Field::new("item", DataType::Int64, true);
    let items = 1 << 18;
    let zeros = Arc::new(Int64Array::from(vec![0; items]));
    let array: ArrayRef = Arc::new(ListArray::new(item.into(), OffsetBuffer::from_lengths([items]), zeros, None));
    let chunk = encode_chunk(std::slice::from_ref(&array), &EncodeOptions::default()).unwrap();
    for declared in [100, 7 * items] {
        LARGEST.set(0);
        let decoder = ChunkDecoder::new(array.data_type(), &chunk.shared, declared).unwrap();
        assert!(decoder.decode(&crate::pages(&chunk), &annex(&chunk)).is_err() && LARGEST.get() < 10_000);
    }
}
