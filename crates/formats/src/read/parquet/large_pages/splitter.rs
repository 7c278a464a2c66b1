//! Rewrites one data page as small pages of plain values.

use std::mem;
use std::sync::Arc;

use parquet::basic::Encoding;
use parquet::column::page::Page;
use parquet::schema::types::ColumnDescPtr;
use tatami_runtime::{Error, Result};

use super::body::PageBody;
use super::dictionary::SpilledDictionary;
use crate::hybrid::{HybridDecoder, write_packed};
use crate::read::parquet::thrift::PageHeader;

/// A small page ends at this many bytes, or at [`PIECE_VALUES`] values. Both are rules of thumb.
const PIECE_BYTES: u64 = 512 << 10;
const PIECE_VALUES: u32 = 1 << 16;

pub(super) struct Splitter {
    body: PageBody,
    repetitions: Levels,
    definitions: Levels,
    /// If the page has keys in place of values, those and their dictionary.
    keys: Option<(HybridDecoder, Arc<SpilledDictionary>)>,
    /// How many values are still to come, nulls included.
    left: u64,
}

impl Splitter {
    pub fn new(
        mut body: PageBody,
        header: &PageHeader,
        column: ColumnDescPtr,
        dictionary: Option<Arc<SpilledDictionary>>,
    ) -> Result<Self> {
        let [repetitions, definitions] = mem::take(&mut body.levels);
        let mut keys = None;
        if let Some(dictionary) = dictionary {
            // The first byte is the keys' width. A page of nulls may lack even that.
            let mut bytes = body.rest()?;
            let width = if bytes.is_empty() { 0 } else { bytes.remove(0) };
            keys = Some((HybridDecoder::new(bytes, width.into())?, dictionary));
        }
        Ok(Self {
            body,
            repetitions: Levels::new(repetitions, column.max_rep_level())?,
            definitions: Levels::new(definitions, column.max_def_level())?,
            keys,
            left: header.values,
        })
    }

    /// A piece may end within a row, as pages of the first version may.
    pub fn next_piece(&mut self) -> Result<Option<Page>> {
        if self.left == 0 {
            return self.body.finish().map(|()| None);
        }
        let mut values = Vec::new();
        // Values of one width are copied all at once, at the end.
        let mut fixed_bytes = 0;
        let mut num_values = 0;
        while self.left > 0 && num_values < PIECE_VALUES && values.len() as u64 + fixed_bytes < PIECE_BYTES {
            self.left -= 1;
            num_values += 1;
            self.repetitions.advance()?;
            if self.definitions.advance()? < self.definitions.max {
                continue;
            }
            match (&mut self.keys, self.body.width()) {
                (Some((keys, dictionary)), _) => dictionary.copy_value(keys.next()?, &mut values)?,
                (None, Some(width)) => fixed_bytes += width,
                (None, None) => self.body.copy_value(&mut values)?,
            }
        }
        self.body.copy_bytes(fixed_bytes, &mut values)?;

        let mut levels = Vec::new();
        self.repetitions.write_taken(&mut levels)?;
        self.definitions.write_taken(&mut levels)?;
        Ok(Some(Page::DataPage {
            buf: [levels, values].concat().into(),
            num_values,
            encoding: Encoding::PLAIN,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        }))
    }
}

/// A page's levels of one kind. A column whose greatest level is zero stores none.
struct Levels {
    max: u32,
    width: u32,
    stored: HybridDecoder,
    /// Those of the piece that is being made.
    taken: Vec<u32>,
}

impl Levels {
    fn new(bytes: Vec<u8>, max: i16) -> Result<Self> {
        let max = u32::from(max.unsigned_abs());
        let width = u32::BITS - max.leading_zeros();
        Ok(Self { max, width, stored: HybridDecoder::new(bytes, width)?, taken: Vec::new() })
    }

    fn advance(&mut self) -> Result<u32> {
        if self.max == 0 {
            return Ok(0);
        }
        let level = self.stored.next()?;
        self.taken.push(level);
        Ok(level)
    }

    fn write_taken(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.max > 0 {
            let mut packed = Vec::new();
            write_packed(&self.taken, self.width, &mut packed);
            self.taken.clear();
            out.extend(u32::try_from(packed.len()).map_err(Error::limit)?.to_le_bytes());
            out.extend(packed);
        }
        Ok(())
    }
}
