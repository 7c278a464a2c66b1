//! Every decoder. An input is a byte for the type, a byte for the rows to pick, a shared piece and a page.

use std::sync::LazyLock;

use arrow::array::{Array, ArrayRef};
use tatami_codec::{ChunkBytes, ChunkDecoder, Compression, EncodeOptions, StoredPage, encode_chunk};
use tatami_runtime::{Error, Result};

use super::Target;
use crate::parts::{join, pick, split};
use crate::samples::{ANNEXED, ENCODINGS, TYPES};

pub const TARGET: Target = Target { name: "codec", seeds, run, files: None };

/// What the chunk is said to hold. A few bytes of runs can honestly decode to that much, and must not to more.
const RAW_BYTES: usize = 1 << 19;
const MAX_SEED_BYTES: usize = 16 << 10;

static COLUMNS: LazyLock<Vec<ArrayRef>> =
    LazyLock::new(|| [TYPES.columns(), ENCODINGS.columns(), ANNEXED.columns()].concat());
/// An annex is too large for an input, so all share one.
static ANNEX: LazyLock<Vec<u8>> = LazyLock::new(|| encode(&ANNEXED["entry"], Compression::Default).annex);

fn encode(column: &ArrayRef, compression: Compression) -> ChunkBytes {
    let options = EncodeOptions { page_rows: 300, ..EncodeOptions::new(compression) };
    encode_chunk(std::slice::from_ref(column), &options).unwrap()
}

fn seeds() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (number, column) in COLUMNS.iter().enumerate() {
        let chunks = [Compression::Fast, Compression::Default, Compression::Small].map(|preset| encode(column, preset));
        let usable = chunks.iter().filter(|chunk| chunk.annex.is_empty() || chunk.annex == *ANNEX);
        let parts = usable.map(|chunk| join(&[&chunk.shared, &chunk.pages[0].bytes]));
        seeds.extend(
            parts.filter(|parts| parts.len() < MAX_SEED_BYTES).map(|parts| [vec![number as u8, 3], parts].concat()),
        );
    }
    seeds
}

fn run(input: &[u8]) -> Result<()> {
    let &[column, step, ref rest @ ..] = input else { return Ok(()) };
    let [shared, bytes] = split(rest);
    let Ok(rows @ 0..RAW_BYTES) = postcard::from_bytes(bytes) else { return Ok(()) };
    let decoder = ChunkDecoder::new(pick(&COLUMNS, column).data_type(), shared, RAW_BYTES)?;
    let annex = &|range| ANNEX.get(range).map(<[u8]>::to_vec).ok_or_else(|| Error::corrupt("the annex ends early"));
    let some: Vec<u32> = (step.into()..rows as u32).step_by(usize::from(step) + 1).collect();
    let (whole, part) =
        (StoredPage { bytes, rows, selection: None }, StoredPage { bytes, rows, selection: Some(&some) });
    let decoded = [
        (decoder.decode(&[whole], annex), rows),
        (decoder.decode(&[part], annex), some.len()),
        (decoder.decode_coded(&[part, whole], annex), some.len() + rows),
    ];
    let check = |(array, rows): (Result<ArrayRef>, usize)| {
        let array = array?;
        assert_eq!(array.len(), rows);
        array.to_data().validate_full().unwrap();
        Ok(())
    };
    decoded.map(check).into_iter().collect()
}
