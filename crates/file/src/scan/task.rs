//! A scan's unit of work: filters some rows conjunct by conjunct, then reads the other columns for those that passed.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder, new_empty_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, take};
use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use tatami_expr::{ColumnPath, Predicate, Verdict};
use tatami_runtime::{Resources, Result};

use super::{ScanRequest, Scanned};
use crate::Reader;
use crate::layout::{index, narrow};
use crate::read::{ChunkRead, GroupRows, SharedClaims, batch_of};

/// A task can always hold a page of this many columns. Where memory is short, it reads no more at once.
pub(super) const WIDE_COLUMNS: usize = 256;

/// What a scan's tasks have in common.
pub(super) struct FileScan {
    pub reader: Reader,
    pub request: ScanRequest,
    pub conjuncts: Vec<Predicate>,
    /// The columns that the predicate reads, in order.
    pub filtered: Vec<usize>,
    /// The paths of each of them, as the bounds are stored.
    paths: Vec<Vec<ColumnPath>>,
    schema: SchemaRef,
    /// A task is one thread's work.
    resources: Resources,
}

impl FileScan {
    pub fn new(reader: &Reader, request: &ScanRequest, filtered: Vec<usize>) -> Self {
        let paths = filtered.iter().map(|&column| ColumnPath::all(column, reader.schema().field(column).data_type()));
        Self {
            reader: reader.clone(),
            request: request.clone(),
            conjuncts: request.predicate.as_ref().map(Predicate::conjuncts).unwrap_or_default(),
            paths: paths.collect(),
            filtered,
            schema: reader.projected(&request.columns),
            resources: Resources { threads: 1, ..Resources::default() },
        }
    }

    /// The column's place among the filtered ones, and the path's among the column's.
    pub fn place_of(&self, path: &ColumnPath) -> Option<(usize, usize)> {
        let place = self.filtered.binary_search(&path.column).ok()?;
        Some((place, self.paths[place].binary_search(path).ok()?))
    }

    /// The schema of a result with these arrays, some of which may be coded.
    fn schema_of(&self, arrays: &[ArrayRef]) -> SchemaRef {
        if self.request.coded.is_empty() {
            return self.schema.clone();
        }
        let typed =
            |(field, array): (&FieldRef, &ArrayRef)| Field::clone(field).with_data_type(array.data_type().clone());
        Schema::new(self.schema.fields().iter().zip(arrays).map(typed).collect::<Vec<_>>()).into()
    }

    pub fn filters_key(&self) -> bool {
        self.reader.sort_key().is_some_and(|key| self.filtered.contains(&key))
    }

    pub fn in_file(&self, group: usize, rows: &Range<usize>) -> Range<u64> {
        let first = self.reader.group_rows(group).start;
        first + rows.start as u64..first + rows.end as u64
    }
}

/// Some rows of one group, which any thread may scan.
pub struct ScanTask {
    scan: Arc<FileScan>,
    pub(super) group: usize,
    /// Covers all of `stretches`.
    pub(super) rows: Range<usize>,
    /// What pruning left.
    stretches: Vec<Range<usize>>,
    /// Those that statistics did not settle, cheapest first.
    conjuncts: Vec<usize>,
    memory: usize,
    /// `None` if memory is too short for the group's tasks to share what they read.
    claims: Option<Arc<SharedClaims>>,
}

impl ScanTask {
    /// A task with no rows yet, which starts at `row`.
    pub(super) fn new(scan: &Arc<FileScan>, group: usize, row: usize, claims: Option<Arc<SharedClaims>>) -> Self {
        let scan = scan.clone();
        Self { scan, group, rows: row..row, stretches: Vec::new(), conjuncts: Vec::new(), memory: 0, claims }
    }

    /// Adds later rows, of so many bytes each. `by_cost` orders the conjuncts, and `verdicts` has one for each.
    pub(super) fn extend(&mut self, rows: Range<usize>, row_bytes: usize, by_cost: &[usize], verdicts: &[Verdict]) {
        let is_open = |conjunct: &usize| verdicts[*conjunct] == Verdict::Maybe || self.conjuncts.contains(conjunct);
        self.conjuncts = by_cost.iter().copied().filter(is_open).collect();
        self.memory = self.memory.saturating_add(row_bytes.saturating_mul(2 * rows.len()));
        self.rows.end = rows.end;
        self.stretches.push(rows);
    }

    /// The rows of the file that it answers for.
    pub fn rows(&self) -> Range<u64> {
        self.scan.in_file(self.group, &self.rows)
    }

    /// Where its file is.
    pub fn location(&self) -> &tatami_storage::Location {
        self.scan.reader.object().location()
    }

    /// About how many bytes it holds while it runs.
    pub fn memory(&self) -> usize {
        self.memory
    }

    /// The same work as tasks that end at each of `cuts`, which are ascending rows of the file.
    pub fn split(self, cuts: &[u64]) -> Vec<Self> {
        let Range { start, end } = self.rows();
        let inside = cuts[cuts.partition_point(|&cut| cut <= start)..].iter().take_while(|&&cut| cut < end);
        let ends = inside.map(|cut| self.rows.start + index(cut - start)).chain([self.rows.end]);
        let mut pieces = Vec::<Self>::new();
        for end in ends {
            let rows = pieces.last().map_or(self.rows.start, |last| last.rows.end)..end;
            let stretches = self.stretches.iter().map(|stretch| stretch.start.max(rows.start)..stretch.end.min(end));
            pieces.push(Self {
                scan: self.scan.clone(),
                group: self.group,
                stretches: stretches.filter(|stretch| !stretch.is_empty()).collect(),
                conjuncts: self.conjuncts.clone(),
                memory: self.memory.div_ceil(self.rows.len()).saturating_mul(rows.len()),
                claims: self.claims.clone(),
                rows,
            });
        }
        if let Some(claims) = &self.claims {
            claims.split(&self.rows, pieces.iter().map(|piece| piece.rows.clone()));
        }
        pieces
    }

    /// Reads the rows that pass.
    pub fn run(&self) -> Result<Scanned> {
        self.run_within(None)
    }

    /// Reads the rows that pass, of those that are `allowed`: it has a bit for each of the task's rows.
    pub fn run_within(&self, allowed: Option<&BooleanBuffer>) -> Result<Scanned> {
        let scanned = self.scan_rows(allowed);
        self.skip();
        self.scan.reader.placed(scanned)
    }

    /// Tells the other tasks of its group to keep nothing more for it.
    pub fn skip(&self) {
        if let Some(claims) = &self.claims {
            claims.release(&self.rows);
        }
    }

    fn scan_rows(&self, allowed: Option<&BooleanBuffer>) -> Result<Scanned> {
        let scan = &*self.scan;
        let first = index(self.rows().start);
        let mut rows = self.candidates(allowed);
        // Columns that a conjunct has read, cut down to `rows`.
        let mut held: Vec<(usize, ArrayRef)> = Vec::new();
        for (turn, &conjunct) in self.conjuncts.iter().enumerate() {
            if rows.len() == 0 {
                break;
            }
            let conjunct = &scan.conjuncts[conjunct];
            self.read_missing(&conjunct.columns(), &rows, true, &mut held)?;
            let sets = scan.request.sets.iter().map(|set| match &rows {
                GroupRows::Range(_) => set.slice(first, rows.len()),
                GroupRows::Listed(rows) => {
                    rows.iter().map(|&row| set.value(first + row as usize - self.rows.start)).collect()
                }
            });
            let passed = conjunct.evaluate(&|column| find(&held, column), rows.len(), &sets.collect::<Vec<_>>())?;
            let later = &self.conjuncts[turn + 1..];
            held.retain(|(column, _)| {
                scan.request.columns.contains(column)
                    || later.iter().any(|&at| scan.conjuncts[at].columns().contains(column))
            });
            if passed.count_set_bits() < rows.len() {
                rows = narrowed(&rows, &passed);
                let mask = BooleanArray::new(passed, None);
                held.iter_mut().try_for_each(|(_, array)| filter(array, &mask).map(|kept| *array = kept))?;
            }
        }
        let mut batch = None;
        if rows.len() > 0 {
            self.read_missing(&scan.request.columns, &rows, false, &mut held)?;
            let arrays = scan.request.columns.iter().zip(scan.schema.fields()).map(|(&column, field)| {
                let array = find(&held, column);
                let needs_values = array.data_type() != field.data_type() && !scan.request.coded.contains(&column);
                match array.as_any_dictionary_opt().filter(|_| needs_values) {
                    Some(coded) => take(coded.values(), coded.keys(), None),
                    None => Ok(array),
                }
            });
            let arrays = arrays.collect::<Result<Vec<_>, _>>()?;
            batch = Some(batch_of(scan.schema_of(&arrays), arrays, rows.len())?);
        }
        let passed = match &rows {
            GroupRows::Listed(rows) if rows.len() < self.rows.len() => {
                let mut words = vec![0u64; self.rows.len().div_ceil(64)];
                for place in rows.iter().map(|&row| row as usize - self.rows.start) {
                    words[place / 64] |= 1 << (place % 64);
                }
                Some(BooleanBuffer::new(words.into(), 0, self.rows.len()))
            }
            _ => None,
        };
        Ok(Scanned { batch, passed })
    }

    /// The rows that neither pruning, nor the request's selection, nor `allowed` rules out.
    fn candidates(&self, allowed: Option<&BooleanBuffer>) -> GroupRows {
        let all = GroupRows::Range(self.rows.clone());
        let selection = self.scan.request.selection.as_ref();
        if selection.is_none() && allowed.is_none() && self.stretches.iter().map(Range::len).sum::<usize>() == all.len()
        {
            return all;
        }
        let mut mask = BooleanBufferBuilder::new(all.len());
        for stretch in &self.stretches {
            mask.advance(stretch.start - self.rows.start - mask.len());
            mask.append_n(stretch.len(), true);
        }
        mask.resize(all.len());
        let mut mask = mask.finish();
        if let Some(allowed) = allowed {
            mask = &mask & allowed;
        }
        if let Some(selection) = selection {
            mask = &mask & &selection.slice(index(self.rows().start), all.len());
        }
        if mask.count_set_bits() == all.len() { all } else { narrowed(&all, &mask) }
    }

    /// Adds to `held`, which stays in the order of its columns.
    fn read_missing(
        &self,
        columns: &[usize],
        rows: &GroupRows,
        coded: bool,
        held: &mut Vec<(usize, ArrayRef)>,
    ) -> Result<()> {
        let mut missing = columns.to_vec();
        missing.sort_unstable();
        missing.dedup();
        missing.retain(|column| held.binary_search_by_key(column, |(column, _)| *column).is_err());
        let read = |&column: &usize| ChunkRead {
            group: self.group,
            column,
            rows,
            coded: coded || self.scan.request.coded.contains(&column),
        };
        let at_once = if self.claims.is_some() { usize::MAX } else { WIDE_COLUMNS };
        for columns in missing.chunks(at_once) {
            let reads: Vec<_> = columns.iter().map(read).collect();
            let arrays = self.scan.reader.read_chunks(&reads, self.claims.as_deref(), &self.scan.resources)?;
            held.extend(columns.iter().copied().zip(arrays));
        }
        held.sort_by_key(|&(column, _)| column);
        Ok(())
    }
}

fn find(held: &[(usize, ArrayRef)], column: usize) -> ArrayRef {
    let place = held.binary_search_by_key(&column, |&(column, _)| column);
    place.map_or_else(|_| new_empty_array(&DataType::Null), |place| held[place].1.clone())
}

fn narrowed(rows: &GroupRows, passed: &BooleanBuffer) -> GroupRows {
    let mut kept = Vec::with_capacity(passed.count_set_bits());
    match rows {
        GroupRows::Range(range) => kept.extend(passed.set_indices_u32().map(|place| narrow(range.start) + place)),
        GroupRows::Listed(rows) => kept.extend(passed.set_indices().map(|place| rows[place])),
    }
    GroupRows::Listed(kept)
}
