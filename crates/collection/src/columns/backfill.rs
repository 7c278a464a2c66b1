//! Fills a column by calling a function, file by file, so that work that takes days can stop and go on.
//!
//! Each commit gives some files their values and marks them as done. Files that are added meanwhile have no mark, and a
//! merge carries the marks over to its rows. The last commit takes all marks away.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::filter_record_batch;
use arrow::datatypes::{DataType, Field, Schema};
use roaring::RoaringBitmap;
use serde::{Deserialize, Serialize};
use tatami_expr::Filter;
use tatami_expr::schema::{common_type, type_name};
use tatami_runtime::{Error, ErrorKind, Place, Result, Unit};

use crate::change::delete::is_positional;
use crate::columns::new_parts::NewParts;
use crate::columns::part_writer::PartWriter;
use crate::columns::spool::Spool;
use crate::columns::update::{READER_SHARE, SPOOL_SHARE, Updated};
use crate::commit::edit::Edit;
use crate::commit::protocol::settle;
use crate::format::bitmap::span;
use crate::format::columns::describe_widenings;
use crate::format::data_file::DataFile;
use crate::format::key_values::digest_bytes;
use crate::format::log::Operation;
use crate::format::progress::{BackfillId, Progress};
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::object::ObjectId;
use crate::store::record::{decode, encode};
use crate::store::signing_key::KEY_VARIABLE;

const DEFAULT_BATCH_ROWS: usize = 1024;
/// A file is given up when other writers have spoilt its values this often. A rule of thumb.
const MAX_TRIES: u32 = 20;
/// What the values are called in errors.
const INPUT: &str = "the function";

/// Makes a value for each row of a batch.
pub type BatchFunction<'a> = dyn FnMut(&RecordBatch) -> Result<ArrayRef> + 'a;

/// What a backfill writes and reads. One that is the same but for `batch_rows` resumes where an earlier one stopped.
#[derive(Clone, Debug)]
pub struct Backfill {
    /// The column to add or overwrite.
    pub column: String,
    /// The columns that the function is given, in order.
    pub columns: Vec<String>,
    /// Only these rows get a value.
    pub filter: Option<Filter>,
    /// Stands for the function. Under another name, all rows are done anew.
    pub name: String,
    /// The most rows that the function is given at once.
    pub batch_rows: usize,
}

/// One file's values: written, but not committed.
#[doc(hidden)]
#[derive(Serialize, Deserialize)]
pub struct StagedValues {
    parts: NewParts,
    is_signed: bool,
}

impl StagedValues {
    /// A short description, to send to the process that commits it.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        encode(self)
    }

    /// Reads what [`StagedValues::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }
}

/// What the process that drives a backfill keeps track of.
#[doc(hidden)]
#[derive(Debug, Default)]
pub struct BackfillState {
    tries: HashMap<ObjectId, u32>,
    /// What it has done so far.
    pub updated: Updated,
}

impl Collection {
    /// Gives rows the values that `function` makes of them, with a commit for each file. It ends when no row is left,
    /// those that other writers add meanwhile included.
    pub fn backfill(&self, backfill: &Backfill, function: &mut BatchFunction<'_>) -> Result<Updated> {
        let mut state = BackfillState::default();
        loop {
            let files = backfill.pending(self, &mut state)?;
            if files.is_empty() {
                return Ok(state.updated);
            }
            for file in files {
                let staged = backfill.stage(self, &file, function)?;
                backfill.commit(self, Vec::from_iter(staged), &mut state)?;
            }
        }
    }
}

impl Backfill {
    /// For all rows.
    pub fn new(column: &str, columns: &[&str], name: &str) -> Self {
        let columns = columns.iter().map(|&name| name.to_owned()).collect();
        Self { column: column.to_owned(), columns, filter: None, name: name.to_owned(), batch_rows: DEFAULT_BATCH_ROWS }
    }

    /// The files that have rows left to do. If there are none, it ends the backfill.
    #[doc(hidden)]
    pub fn pending(&self, collection: &Collection, state: &mut BackfillState) -> Result<Vec<String>> {
        let mut pending = Vec::new();
        let (latest, _) = collection.snapshot(None)?.transact(Operation::Set, |edit| {
            let base = edit.base;
            let id = self.id(base)?;
            let has_rows = |file| Ok(!self.rows_to_do(base, file, &id)?.1.is_empty());
            let has_rows = collection.io_resources().map(base.data_files(), has_rows)?;
            pending =
                base.data_files().iter().zip(has_rows).filter(|(_, has)| *has).map(|(file, _)| file.id()).collect();
            Ok((pending.is_empty() && edit.forget_progress(&|other| *other == id)).then_some(()))
        })?;
        if state.tries.is_empty() && !pending.is_empty() {
            let id = self.id(&latest)?;
            let begun = latest.data_files().iter().filter(|file| progress_of(file, &id).is_some()).count();
            if begun > 0 {
                let total = latest.data_files().len();
                collection.resources.note(format_args!("resuming: an earlier run got to {begun} of {total} files"));
            }
        }
        state.updated.version = latest.version();
        for file in &pending {
            let tries = state.tries.entry(*file).or_default();
            *tries += 1;
            if *tries > MAX_TRIES {
                return Err(Error::limit(format_args!(
                    "other writers have changed its columns {MAX_TRIES} times meanwhile"
                ))
                .at(collection.locate(*file))
                .with_hint("the same call resumes"));
            }
        }
        Ok(pending.iter().map(ToString::to_string).collect())
    }

    /// Writes the values of a [pending](Self::pending) file. `None` if another writer has done or replaced it.
    #[doc(hidden)]
    pub fn stage(
        &self,
        collection: &Collection,
        file: &str,
        function: &mut BatchFunction<'_>,
    ) -> Result<Option<StagedValues>> {
        let base = collection.snapshot(None)?;
        base.check_writable()?;
        let id = ObjectId::parse(file);
        let Some(file) = base.data_files().iter().find(|file| Some(file.id()) == id) else { return Ok(None) };
        match self.write(&base, file, function) {
            Ok(parts) => Ok(parts.map(|parts| StagedValues { parts, is_signed: base.collection().is_signed })),
            Err(error) if error.kind() == ErrorKind::NotFound && base.is_overtaken_by_vacuum()? => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Commits those of `staged` that other writers have not spoilt, as one version. The others stay pending.
    #[doc(hidden)]
    pub fn commit(&self, collection: &Collection, staged: Vec<StagedValues>, state: &mut BackfillState) -> Result<()> {
        if staged.is_empty() {
            return Ok(());
        }
        let base = collection.snapshot(None)?;
        let draft = base.draft();
        draft.claim(staged.iter().flat_map(|staged| staged.parts.objects()));
        let mut widenings = Vec::new();
        let outcome = base.transact(Operation::Set, |edit| {
            let mut rows = None;
            for staged in &staged {
                if self.attach(edit, staged)? {
                    *rows.get_or_insert(0) += staged.parts.rows;
                }
            }
            widenings = describe_widenings(edit.base.schema(), &edit.state.columns.schema);
            Ok(rows)
        });
        let (latest, rows) = settle(draft, outcome)?;
        widenings.iter().for_each(|widening| collection.resources.note(widening));
        state.updated.version = latest.version();
        state.updated.rows += rows.unwrap_or(0);
        Ok(())
    }

    fn attach(&self, edit: &mut Edit<'_>, StagedValues { parts, is_signed }: &StagedValues) -> Result<bool> {
        let base = edit.base;
        if *is_signed != base.collection().is_signed {
            let cause = format!("only some of the table's writers have {KEY_VARIABLE}");
            return Err(Error::input(cause).at(&base.collection().root));
        }
        let Some(index) = edit.files.iter().position(|file| file.id() == parts.source.id()) else { return Ok(false) };
        if !parts.fit(base, &edit.files[index])? {
            return Ok(false);
        }
        match base.check_not_condemned(&parts.objects().collect::<HashSet<_>>()) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
            checked => checked?,
        }
        // This also takes away any earlier mark of this backfill.
        parts.attach(edit, index, INPUT)?;
        edit.files[index].parts_mut().progress.push(Progress { backfill: self.id(base)?, some_rows: None });
        edit.state.extensions.history.unstable.insert(self.column.clone());
        Ok(true)
    }

    /// The columns that the function is given, or that hold the fields that it is given.
    fn columns_read(&self, table: &Snapshot) -> Result<Vec<String>> {
        let projection = table.dataset_of(&[], &table.collection().resources).projection(Some(&self.columns))?;
        if projection.stored().count() < self.columns.len() || self.columns.is_empty() {
            return Err(Error::usage("the function needs one or more of the collection's own columns"));
        }
        Ok(projection.stored().map(|column| table.schema().field(column).name().clone()).collect())
    }

    /// It also checks the backfill against the table.
    fn id(&self, table: &Snapshot) -> Result<BackfillId> {
        table.check_has_named_columns()?;
        table.check_name(&self.column)?;
        table.check_values_may_change(&self.column, "overwritten")?;
        let read = self.columns_read(table)?;
        let mut columns = vec![self.column.clone()];
        // A function of the column's own values must not run twice on a row, whatever else changes.
        if !read.contains(&self.column) {
            columns.extend(read);
        }
        let described = encode(&(&self.name, &self.columns, self.filter.as_ref().map(ToString::to_string)))?;
        Ok(BackfillId { hash: digest_bytes(&described), columns })
    }

    /// The table as the filter sees it. Before the first commit it lacks the column, which a filter such as
    /// `vector IS NULL` may name all the same.
    fn with_column(&self, table: &Snapshot, file: &Arc<DataFile>) -> Result<Snapshot> {
        let mut state = table.state().clone();
        if table.schema().index_of(&self.column).is_err() {
            state.columns.widen_some(&Schema::new(vec![Field::new(&self.column, DataType::Null, true)]), INPUT)?;
        }
        Ok(table.variant(state, vec![file.clone()]))
    }

    /// The live rows of a file that pass the filter, and those of them that are not done.
    fn rows_to_do(
        &self,
        table: &Snapshot,
        file: &Arc<DataFile>,
        id: &BackfillId,
    ) -> Result<(RoaringBitmap, RoaringBitmap)> {
        let collection = table.collection();
        let done = progress_of(file, id).map(|done| done.load(collection, file.rows)).transpose()?.unwrap_or_default();
        let passing = match &self.filter {
            _ if done.len() == u64::from(file.rows) => RoaringBitmap::new(),
            Some(filter) => {
                let table = self.with_column(table, file)?;
                let scan = table.dataset(&collection.resources.share(READER_SHARE)).scan().filter(filter.clone());
                let passing = scan.passing_positions()?.pop().unwrap_or_default();
                if is_positional(filter, &table) {
                    return Err(Error::usage(
                        "a backfill cannot use _row or _file, which name other rows in each version",
                    ));
                }
                passing
            }
            None => span(0..file.rows) - file.load_deleted(collection)?,
        };
        let to_do = &passing - done;
        Ok((passing, to_do))
    }

    fn write(
        &self,
        base: &Snapshot,
        file: &Arc<DataFile>,
        function: &mut BatchFunction<'_>,
    ) -> Result<Option<NewParts>> {
        let (passing, to_do) = self.rows_to_do(base, file, &self.id(base)?)?;
        if to_do.is_empty() {
            return Ok(None);
        }
        let (data_type, values) = self.compute(base, file, (&passing, &to_do), function)?;

        let mut edit = Edit::new(base);
        // The commit checks the other files.
        edit.files = vec![file.clone()];
        let schema = edit.make_room_for(&Schema::new(vec![Field::new(&self.column, data_type, true)]), INPUT, 0..0)?;
        let table = edit.table();
        let mut reads = self.columns_read(base)?;
        reads.extend(self.filter.iter().flat_map(|filter| table.columns_read_by(filter)));
        let mut parts = NewParts::new(&table, file, &schema, &reads);
        let mut writer = PartWriter::new(&table, file, &schema, &edit.draft)?;
        let mut positions = to_do.iter();
        for batch in Arc::new(values).batches() {
            let batch = batch?;
            writer.write(&positions.by_ref().take(batch.num_rows()).collect::<Vec<_>>(), &batch)?;
        }
        parts.rows = to_do.len();
        parts.complete(&table, writer.finish()?, &edit.draft)?;
        edit.draft.release();
        Ok(Some(parts))
    }

    /// The function's values for the rows to do, and the type that holds them all.
    fn compute(
        &self,
        base: &Snapshot,
        file: &Arc<DataFile>,
        (passing, to_do): (&RoaringBitmap, &RoaringBitmap),
        function: &mut BatchFunction<'_>,
    ) -> Result<(DataType, Spool)> {
        let resources = &base.collection().resources;
        let mut scan =
            self.with_column(base, file)?.dataset(&resources.share(READER_SHARE)).scan().columns(&self.columns);
        if let Some(filter) = &self.filter {
            scan = scan.filter(filter.clone());
        }
        resources.begin(&format!("computing {} of {}", self.column, file.id()), Some(to_do.len()), Unit::Items);
        let mut positions = passing.iter();
        let mut spool = Spool::new(resources.share(SPOOL_SHARE));
        let mut data_type = DataType::Null;
        let step = self.batch_rows.max(1);
        for batch in scan.batches()? {
            let batch = batch?;
            let is_to_do: BooleanArray =
                positions.by_ref().take(batch.num_rows()).map(|row| to_do.contains(row)).collect();
            let batch = filter_record_batch(&batch, &is_to_do)?;
            for start in (0..batch.num_rows()).step_by(step) {
                let rows = batch.slice(start, step.min(batch.num_rows() - start));
                let values = function(&rows)?;
                data_type = self.check_values(&values, rows.num_rows(), &data_type)?;
                resources.advance(values.len() as u64);
                spool.push(RecordBatch::try_from_iter([(&self.column, values)])?)?;
            }
        }
        Ok((data_type, spool))
    }

    /// Gives the type that holds both `values` and the `earlier` ones.
    fn check_values(&self, values: &ArrayRef, rows: usize, earlier: &DataType) -> Result<DataType> {
        let place = Place::column(&self.column);
        if values.len() != rows {
            return Err(
                Error::input(format_args!("the function gave {} values for {rows} rows", values.len())).at(place)
            );
        }
        common_type(earlier, values.data_type()).ok_or_else(|| {
            let [earlier, later] = [earlier, values.data_type()].map(type_name);
            Error::input(format_args!("the function gave {earlier} for some rows, and {later} for others")).at(place)
        })
    }
}

fn progress_of<'a>(file: &'a DataFile, id: &BackfillId) -> Option<&'a Progress> {
    file.parts().progress.iter().find(|progress| progress.backfill == *id)
}

impl Edit<'_> {
    /// Takes away the marks of some backfills, and says whether there were any.
    pub fn forget_progress(&mut self, is_over: &dyn Fn(&BackfillId) -> bool) -> bool {
        let mut has_changed = false;
        for file in &mut self.files {
            if file.parts().progress.iter().any(|progress| is_over(&progress.backfill)) {
                file.parts_mut().progress.retain(|progress| !is_over(&progress.backfill));
                has_changed = true;
            }
        }
        has_changed
    }
}
