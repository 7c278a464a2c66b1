//! Stores an array of Arrow's dictionary type: its keys in the pages, and its values once, as a chunk of their own.
#![expect(clippy::cast_possible_truncation, reason = "keys are checked against their dictionary")]

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Int64Type};
use tatami_runtime::Result;

use super::fixed::{FixedAssembler, limbs};
use super::{PagedRows, Shredder};
use crate::cascade::blocks::{self, BLOCK, DecodeOnce, DictionaryBlocks};
use crate::cascade::{NumberKind, Pick, SharedPieceReader};
use crate::chunk::combine::{KEEP_UNUSED_BYTES, MergedDictionaries, capacity, with_values};
use crate::chunk::{ChunkDecoder, StoredPage, encode_chunk};
use crate::options::{EncodeOptions, MAX_PAGE_BYTES};
use crate::wire::{PageInput, Put, ReadAnnex, damaged, ensure};

/// Up to this many rows of an annexed dictionary come with only the values that they use. Each may cost a read, so more
/// load the whole dictionary. A rule of thumb.
const FEW_ROWS: usize = 16;

pub fn shred(rows: &PagedRows, path: &str, shredder: &mut Shredder) -> Result<()> {
    let dictionaries: Vec<_> = rows.arrays.iter().map(|array| array.as_any_dictionary()).collect();
    let merged = MergedDictionaries::new(&dictionaries.iter().map(|array| array.values()).collect::<Vec<_>>())?;
    let arrays = dictionaries.iter().map(|array| array.keys().slice(0, array.len())).collect();
    let own_keys = limbs(&PagedRows { arrays, pages: rows.pages.clone() }).swap_remove(0);
    let mut own_keys = own_keys.values.iter();
    let mut keys = rows.stream(|array, range, out| {
        let new_keys = merged.new_keys(array);
        out.extend(own_keys.by_ref().take(range.len()).map(|&key| new_keys[key as usize]));
    });
    let values = merged.fit(&mut keys.values, dictionaries[0].keys().data_type())?;
    let options = EncodeOptions { page_rows: BLOCK, page_bytes: usize::MAX, ..shredder.options };
    let count = values.len();
    let chunk = encode_chunk(&[values], &options)?;
    let sink = &mut shredder.sink;
    sink.shared.put_size(count);
    sink.shared.put_counted(&chunk.shared);
    sink.shared.put_counted(&chunk.annex);
    blocks::write(chunk.pages.iter().map(|page| page.bytes.as_slice()), sink);
    sink.shared.put_size(1);
    shredder.encode(&keys, NumberKind::Integer, path, "keys")
}

pub struct DictionaryAssembler {
    key_type: DataType,
    keys: FixedAssembler,
    /// The values are a chunk of their own. These are its decoder, its annex and its pages.
    decoder: ChunkDecoder,
    annex: Vec<u8>,
    pages: DictionaryBlocks,
    values: DecodeOnce<ArrayRef>,
}

impl DictionaryAssembler {
    pub fn open(key_type: &DataType, value_type: &DataType, piece: &mut SharedPieceReader) -> Result<Self> {
        let count = piece.input.size(capacity(key_type))?;
        let decoder =
            ChunkDecoder::new(value_type, piece.input.counted()?, piece.raw_bytes.saturating_add(KEEP_UNUSED_BYTES))?;
        let annex = piece.input.counted()?.to_vec();
        let before = piece.memory;
        let pages = DictionaryBlocks::open(count, piece)?;
        // Decoded, the values take a few times what their pages do.
        let memory = (4 * (piece.memory - before) + 8 * count).min(MAX_PAGE_BYTES);
        piece.note("dictionary", decoder.memory() + annex.len() + memory);
        let keys = FixedAssembler::open(key_type, piece)?;
        Ok(Self { key_type: key_type.clone(), keys, decoder, annex, pages, values: DecodeOnce::new() })
    }

    pub fn read(&self, inputs: &mut [PageInput], picks: &[Pick]) -> Result<ArrayRef> {
        let keys = self.keys.read(&self.key_type, inputs, picks)?;
        let Some(annex) = inputs.first().map(|page| page.annex) else {
            return with_values(&keys, &self.decode(&[], &[])?);
        };
        if self.pages.is_annexed() && keys.len() <= FEW_ROWS && picks.iter().all(|pick| pick.rows.is_some()) {
            return self.with_used_values(&keys, annex);
        }
        let values = self.values.get_or_make(|| {
            let mut pages = Vec::new();
            self.pages.read(self.pages.all(), annex, |bytes, rows| {
                pages.push((bytes.to_vec(), rows));
                Ok(())
            })?;
            self.decode(&pages, &[])
        })?;
        with_values(&keys, values)
    }

    fn with_used_values(&self, keys: &ArrayRef, annex: ReadAnnex) -> Result<ArrayRef> {
        let keys = cast(keys, &DataType::Int64)?;
        let keys = keys.as_primitive::<Int64Type>().values();
        ensure(keys.iter().all(|key| (0..self.pages.count as i64).contains(key)), "a key is not in its dictionary")?;
        let mut used: Vec<usize> = keys.iter().map(|&key| key as usize).collect();
        used.sort_unstable();
        used.dedup();
        let mut pages = Vec::new();
        let mut selections = Vec::new();
        for keys in used.chunk_by(|a, b| a / BLOCK == b / BLOCK) {
            selections.push(keys.iter().map(|key| (key % BLOCK) as u32).collect());
            self.pages.read(keys[0] / BLOCK..keys[0] / BLOCK + 1, annex, |bytes, rows| {
                pages.push((bytes.to_vec(), rows));
                Ok(())
            })?;
        }
        let new_keys = keys.iter().map(|&key| used.partition_point(|&other| other < key as usize) as i64);
        with_values(&cast(&Int64Array::from_iter_values(new_keys), &self.key_type)?, &self.decode(&pages, &selections)?)
    }

    /// The values of pages, each with its number of rows: those selected, or all if it has no selection.
    fn decode(&self, pages: &[(Vec<u8>, usize)], selections: &[Vec<u32>]) -> Result<ArrayRef> {
        let pages = pages.iter().enumerate().map(|(number, (bytes, rows))| StoredPage {
            bytes,
            rows: *rows,
            selection: selections.get(number).map(Vec::as_slice),
        });
        let annex = |bytes| self.annex.get(bytes).map(<[u8]>::to_vec).ok_or_else(|| damaged("an annex ends early"));
        self.decoder.decode(&pages.collect::<Vec<_>>(), &annex)
    }
}
