//! Reads the codes of a column: for the rows that match at first, and for all rows once searches keep asking.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use foldhash::HashMap;
use tatami_expr::schema::list_item;
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Error, ErrorKind, Place, Result, message, option};
use tatami_storage::cache::{self, Owner};

use super::codes::{CodeWriter, ColumnCodes, coded_type};
use crate::fragment::once;
use crate::live::RowSet;
use crate::search::matches::Matches;
use crate::{Dataset, RowNumber};

/// All rows are read from this use of a column on. Even few matches touch many of its pages. A rule of thumb.
const STEADY_USES: u32 = 2;
/// A column's codes are kept only if they take at most one part in so many of the process's cache.
const CACHE_PARTS: u64 = 4;
/// The percentage of the memory budget for the codes of one column, and their values.
const CODES_SHARE: usize = 60;
/// What a match takes beside its code: its row, in a vector that may be half empty.
const ROW_BYTES: usize = 16;

/// Knows which columns' codes a dataset has in the process's cache.
pub(in crate::search) struct CodeCache {
    owner: Owner,
    columns: Mutex<HashMap<String, ColumnUse>>,
}

#[derive(Clone, Copy)]
struct ColumnUse {
    /// Names it in the cache.
    number: u64,
    /// Since all its rows were last read.
    uses: u32,
    is_too_large: bool,
}

impl Default for CodeCache {
    fn default() -> Self {
        Self { owner: Owner::unique(), columns: Mutex::default() }
    }
}

impl CodeCache {
    fn update(&self, column: &str, change: impl FnOnce(&mut ColumnUse)) -> ColumnUse {
        let mut columns = self.columns.lock();
        let unused = ColumnUse { number: columns.len() as u64, uses: 0, is_too_large: false };
        let known = columns.entry(column.to_owned()).or_insert(unused);
        change(known);
        *known
    }
}

impl Drop for CodeCache {
    fn drop(&mut self) {
        self.columns.lock().values().for_each(|column| self.owner.remove([column.number, 0]));
    }
}

impl Dataset {
    /// The type of a column that `option_name` can go by.
    pub(in crate::search) fn type_to_go_by(&self, column: &str, option_name: &'static str) -> Result<DataType> {
        let data_type = self.projection(Some(&[column]))?.schema().field(0).data_type().clone();
        let is_counted = matches!(option_name, "facet" | "histogram");
        let cause = if coded_type(&data_type).is_nested() {
            format!("it holds {data_type}")
        } else if !is_counted && list_item(&data_type).is_some() {
            "a row has several values in it".to_owned()
        } else if once(&self.shared.search.blobs, || self.blob_columns())?.iter().any(|blob| blob == column) {
            "its values are large".to_owned()
        } else {
            return Ok(data_type);
        };
        Err(Error::usage(message![option(option_name), format!(" cannot go by column {column:?}, since {cause}")]))
    }

    /// The codes of at least these matches, by the numbers that the search gives them.
    pub(super) fn codes(&self, column: &str, matches: &Matches) -> Result<Arc<ColumnCodes>> {
        let CodeCache { owner, .. } = &self.shared.search.codes;
        let known = self.shared.search.codes.update(column, |known| known.uses = known.uses.saturating_add(1));
        if let Some(codes) = owner.get([known.number, 0]) {
            return Ok(codes);
        }
        let room = usize::try_from(cache::limit() / CACHE_PARTS).unwrap_or(usize::MAX);
        if known.uses >= STEADY_USES && !known.is_too_large && self.searched_rows() <= room as u64 / 4 {
            let all = self.codes_of_all(column, room);
            let is_too_large = all.as_ref().is_err_and(|error| error.kind() == ErrorKind::Limit);
            self.shared.search.codes.update(column, |known| *known = ColumnUse { uses: 0, is_too_large, ..*known });
            if !is_too_large {
                let all = Arc::new(all?);
                owner.put([known.number, 0], all.bytes(), all.clone());
                return Ok(all);
            }
        }
        self.codes_of_matches(column, matches).map(Arc::new)
    }

    /// The codes of some ascending rows, by their `_row`.
    pub(super) fn codes_of_rows(&self, column: &str, rows: Vec<u64>) -> Result<ColumnCodes> {
        let sets = self.sets_of(rows.iter().copied().map(RowNumber))?;
        self.read_codes(column, sets, 0, usize::MAX)?.finish(rows)
    }

    fn codes_of_all(&self, column: &str, room: usize) -> Result<ColumnCodes> {
        let search = &self.shared.search;
        let mut sets = vec![RowSet::from_words(Vec::new(), 0); self.fragments().len()];
        for &file in &search.files {
            sets[file] = self.live_rows_of(file)?;
        }
        let live: Vec<BooleanBuffer> = search.files.iter().map(|&file| sets[file].bits()).collect();
        let rows = live
            .iter()
            .zip(&search.first_rows)
            .flat_map(|(live, first)| live.set_indices().map(move |row| first + row as u64));
        // The writer's estimate is about twice what is kept.
        self.read_codes(column, sets, 0, room.saturating_mul(2))?.finish_for_all(rows, self.searched_rows() as usize)
    }

    fn codes_of_matches(&self, column: &str, matches: &Matches) -> Result<ColumnCodes> {
        let mut rows = Vec::new();
        matches.for_each(&mut |first_row, found| {
            rows.extend(found.iter().map(|&row| first_row + u64::from(row)));
            self.hold(column, ROW_BYTES * rows.len(), usize::MAX)
        })?;
        let sets = self.sets_at(rows.iter().map(|&row| Ok(self.searched_position(row))))?;
        self.read_codes(column, sets, ROW_BYTES * rows.len(), usize::MAX)?.finish(rows)
    }

    /// Reads these rows of each file. The caller holds `held` bytes already.
    fn read_codes(&self, column: &str, sets: Vec<RowSet>, held: usize, most: usize) -> Result<CodeWriter> {
        let scan = self.scan().columns([column]);
        let mut writer = CodeWriter::new(scan.schema()?.field(0).data_type())?;
        let scan = if self.is_coded(column)? && scan.schema()?.field(0).data_type().is_string() {
            scan.coded(&[column.to_owned()])
        } else {
            scan
        };
        for batch in scan.batches_in(sets)? {
            writer.push(batch?.column(0))?;
            self.hold(column, held + writer.bytes(), most)?;
        }
        Ok(writer)
    }

    fn hold(&self, column: &str, bytes: usize, most: usize) -> Result<()> {
        if bytes > most.min(self.resources.share(CODES_SHARE).memory) {
            let hint = message!["narrow the search, or raise ", option("memory")];
            return Err(Error::limit("the matches and their values do not fit in memory")
                .at(Place::column(column))
                .with_hint(hint));
        }
        self.resources.reserve(bytes)
    }
}
