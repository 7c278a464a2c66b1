//! Plans a scan of a fragment: which part tests which conjunct, and which rows no part needs to read.
//!
//! Each part prunes by its own statistics, and what one rules out the others skip too. Their tasks are then cut at the
//! same rows, so that a [`FragmentTask`] is one task of each part.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::DataType;
use tatami_expr::Predicate;
use tatami_file::{GroupPruning, Reader, ScanRequest};
use tatami_runtime::Result;

use super::task::PartTask;
use super::{Fragment, FragmentTask};
use crate::FilePosition;

/// What to read of a fragment. Columns are named by their index in the table.
#[derive(Clone, Debug, Default)]
pub struct PlanRequest {
    /// The columns to read, in any order.
    pub columns: Vec<usize>,
    /// Those of them that may come as dictionary arrays, where they are stored as such.
    pub coded: Vec<usize>,
    /// Bound to the table's schema, which may have more columns after it, such as `_row`.
    pub predicate: Option<Predicate>,
    /// For each `match()` of the predicate, the rows that it finds.
    pub sets: Vec<BooleanBuffer>,
    /// The only rows that may be returned. Deleted rows are returned unless this leaves them out.
    pub selection: Option<BooleanBuffer>,
    /// The only range of rows that is looked at.
    pub positions: Option<Range<FilePosition>>,
    /// The most bytes of values that a task should decode, where a page of every column would be more.
    pub max_task_bytes: Option<usize>,
}

/// A scan of a fragment after pruning.
pub struct FragmentPlan {
    /// In row order. A row that is in none of them does not pass.
    pub tasks: Vec<FragmentTask>,
    /// The conjuncts that the caller has to test: those over several parts, and those over a column that is not stored,
    /// or is stored in a narrower type. The tasks read their stored columns too.
    pub residual: Option<Predicate>,
    /// What became of each row group of the main part. Rows that another part ruled out count as excluded.
    pub pruning: Vec<GroupPruning>,
    /// How many of those groups have a task.
    pub groups_scanned: u64,
}

/// What is read of one column part.
pub(super) struct PartRead<'a> {
    part: usize,
    pub reader: &'a Reader,
    /// Ascending.
    pub in_table: Vec<usize>,
    /// The same columns' indexes in the part's file.
    pub in_file: Vec<usize>,
    /// The conjuncts that the part tests, bound to its file.
    conjuncts: Vec<Predicate>,
    /// What each row takes in the columns that no part stores.
    null_bytes: usize,
}

impl Fragment {
    /// Prunes, and cuts what is left into tasks. No page is read.
    pub fn plan(&self, request: &PlanRequest) -> Result<FragmentPlan> {
        let mut pushed = Vec::new();
        let mut residual = Vec::new();
        for conjunct in request.predicate.iter().flat_map(Predicate::conjuncts) {
            // What SQL evaluates may fail on rows that an earlier conjunct rules out, so it must not overtake one.
            let is_in_turn = |part: usize| residual.is_empty() && pushed.iter().all(|&(earlier, _)| earlier == part);
            match self.pushed_down(&conjunct)? {
                Some(in_part) if !conjunct.has_sql() || is_in_turn(in_part.0) => pushed.push(in_part),
                _ => residual.push(conjunct),
            }
        }
        let columns = request.columns.iter().copied().chain(residual.iter().flat_map(Predicate::columns));
        let mut reads = self.reads_of(columns)?;
        for (part, conjunct) in pushed {
            self.read_of(part, &mut reads)?.conjuncts.push(conjunct);
        }
        let mut null_bytes = 0_usize;
        for &column in &request.columns {
            if !self.stores(column)? {
                null_bytes = null_bytes.saturating_add(bytes_of_null(self.table.arrow().field(column).data_type()));
            }
        }
        // The main part always takes part, since the rows are reported by its groups.
        self.read_of(0, &mut reads)?.null_bytes = null_bytes;
        let plan = match <[PartRead; 1]>::try_from(reads) {
            Ok([main]) => main.plan(request, request.selection.clone())?,
            Err(reads) => self.plan_parts(reads, &residual, request)?,
        };
        Ok(FragmentPlan { residual: Predicate::all_of(residual), ..plan })
    }

    /// The stored ones among `columns`, by part.
    pub(super) fn reads_of(&self, columns: impl Iterator<Item = usize>) -> Result<Vec<PartRead<'_>>> {
        let mut columns: Vec<usize> = columns.collect();
        columns.sort_unstable();
        columns.dedup();
        let mut reads = Vec::new();
        for column in columns {
            if let Some(stored) = self.stored(column)? {
                let read = self.read_of(stored.part, &mut reads)?;
                read.in_table.push(column);
                read.in_file.push(stored.index);
            }
        }
        Ok(reads)
    }

    /// The entry of `reads` for a part, which is added if there is none.
    fn read_of<'a, 'r>(&'a self, part: usize, reads: &'r mut Vec<PartRead<'a>>) -> Result<&'r mut PartRead<'a>> {
        let entry = reads.iter().position(|read| read.part == part).unwrap_or(reads.len());
        if entry == reads.len() {
            let reader = self.reader(part)?;
            reads.push(PartRead {
                part,
                reader,
                in_table: Vec::new(),
                in_file: Vec::new(),
                conjuncts: Vec::new(),
                null_bytes: 0,
            });
        }
        Ok(&mut reads[entry])
    }

    /// The part that has every column of `predicate` in the table's type, and the predicate bound to that part's file.
    fn pushed_down(&self, predicate: &Predicate) -> Result<Option<(usize, Predicate)>> {
        let mut part = None;
        let mut in_file = BTreeMap::new();
        for column in predicate.columns() {
            let Some(stored) = self.stored(column)? else { return Ok(None) };
            let stored_type = stored.reader.schema().field(stored.index).data_type();
            if *part.get_or_insert(stored.part) != stored.part
                || stored_type != self.table.arrow().field(column).data_type()
            {
                return Ok(None);
            }
            in_file.insert(column, stored.index);
        }
        Ok(Some((part.unwrap_or(0), predicate.with_columns_at(&|column| in_file[&column]))))
    }

    fn plan_parts(
        &self,
        mut reads: Vec<PartRead>,
        residual: &[Predicate],
        request: &PlanRequest,
    ) -> Result<FragmentPlan> {
        let mut selection = request.selection.clone().unwrap_or_else(|| BooleanBuffer::new_set(self.rows as usize));
        for conjunct in residual {
            selection = self.may_pass(conjunct, selection, request)?;
        }
        // The main part comes after the others that filter, so that its report shows all that was ruled out.
        reads.sort_by_key(|read| (read.part != 0 && read.conjuncts.is_empty(), read.part == 0));
        let part_count = reads.len();
        let mut tasks = Vec::new();
        let mut pruning = Vec::new();
        for read in reads {
            let is_main = read.part == 0;
            let plan = read.plan(request, Some(selection.clone()))?;
            selection = &selection & &unpruned(&plan.pruning);
            tasks.extend(plan.tasks);
            if is_main {
                pruning = plan.pruning;
            }
        }
        let tasks = FragmentTask::align(tasks, part_count, &selection);
        let main = self.reader(0)?;
        let group = |task: &FragmentTask| main.group_of(task.positions().start.0);
        let groups_scanned = tasks.chunk_by(|a, b| group(a) == group(b)).count() as u64;
        Ok(FragmentPlan { tasks, residual: None, pruning, groups_scanned })
    }

    /// Those of `rows` that statistics do not rule out, for a predicate that may span parts. For `a = 1 OR b = 2`, they
    /// are the rows that the part with `a` keeps, and those that the part with `b` does.
    fn may_pass(&self, predicate: &Predicate, rows: BooleanBuffer, request: &PlanRequest) -> Result<BooleanBuffer> {
        if let Some((part, in_part)) = self.pushed_down(predicate)? {
            let request = ScanRequest { predicate: Some(in_part), ..request.for_file(Some(rows.clone())) };
            return Ok(&rows & &unpruned(&self.reader(part)?.plan(&request)?.pruning));
        }
        if let disjuncts @ [_, _, ..] = &predicate.disjuncts()[..] {
            let mut any = BooleanBuffer::new_unset(rows.len());
            for disjunct in disjuncts {
                any = &any | &self.may_pass(disjunct, rows.clone(), request)?;
            }
            return Ok(any);
        }
        match &predicate.conjuncts()[..] {
            all @ [_, _, ..] => all.iter().try_fold(rows, |rows, conjunct| self.may_pass(conjunct, rows, request)),
            _ => Ok(rows),
        }
    }
}

impl PlanRequest {
    /// What it asks of every part, with no columns and no predicate.
    fn for_file(&self, selection: Option<BooleanBuffer>) -> ScanRequest {
        ScanRequest {
            sets: self.sets.clone(),
            selection,
            rows: self.positions.as_ref().map(|positions| positions.start.0..positions.end.0),
            max_task_bytes: self.max_task_bytes,
            ..ScanRequest::default()
        }
    }
}

impl PartRead<'_> {
    /// Plans this part as if it were the only one.
    fn plan(self, request: &PlanRequest, selection: Option<BooleanBuffer>) -> Result<FragmentPlan> {
        let filters = !self.conjuncts.is_empty();
        let index_in_file = |column| self.in_table.binary_search(column).ok().map(|entry| self.in_file[entry]);
        let coded = request.coded.iter().filter_map(index_in_file).collect();
        let plan = self.reader.plan(&ScanRequest {
            columns: self.in_file,
            coded,
            predicate: Predicate::all_of(self.conjuncts),
            added_row_bytes: self.null_bytes,
            ..request.for_file(selection)
        })?;
        let columns: Arc<[usize]> = self.in_table.into();
        let tasks = plan.tasks.into_iter().map(|task| PartTask { task, columns: columns.clone(), filters }.into());
        Ok(FragmentPlan {
            tasks: tasks.collect(),
            residual: None,
            pruning: plan.pruning,
            groups_scanned: plan.groups_scanned,
        })
    }
}

/// The size of a null that is as large as any other value, as that of a vector is. Smaller ones do not count.
fn bytes_of_null(data_type: &DataType) -> usize {
    match data_type {
        DataType::FixedSizeList(item, size) => {
            let item = item.data_type().primitive_width().unwrap_or_else(|| bytes_of_null(item.data_type()).max(1));
            item.saturating_mul(size.unsigned_abs() as usize)
        }
        DataType::FixedSizeBinary(size) => size.unsigned_abs() as usize,
        DataType::Struct(fields) => {
            fields.iter().map(|field| bytes_of_null(field.data_type())).fold(0, usize::saturating_add)
        }
        _ => 0,
    }
}

/// A bit for each row of a file, which is set unless pruning skipped the row.
fn unpruned(groups: &[GroupPruning]) -> BooleanBuffer {
    let mut bits = BooleanBufferBuilder::new(0);
    let mut append = |rows: &Range<u64>, is_kept| bits.append_n((rows.end - rows.start) as usize, is_kept);
    for group in groups {
        if group.zones.is_empty() {
            append(&group.rows, group.skipped.is_none());
        }
        for zone in &group.zones {
            append(&zone.rows, zone.skipped.is_none());
        }
    }
    bits.finish()
}
