//! The rows that differ between two versions.
//!
//! Files that both have alike are not read, but for the rows that only one has deleted. The other rows are reduced to
//! digests, which are sorted by key, so that memory does not limit how many there are.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, FixedSizeBinaryArray, LargeStringArray, RecordBatch, StringArray, UInt64Array,
};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef, UInt64Type};
use arrow::row::{RowConverter, SortField};
use arrow::util::display::{ArrayFormatter, FormatOptions};
use roaring::RoaringTreemap;
use tatami_dataset::{Dataset, KeyColumns, Projection};
use tatami_expr::Keys;
use tatami_expr::schema::{common_type, conform};
use tatami_file::Sorter;
use tatami_runtime::{Error, Result, Unit};

use crate::format::bitmap::span;
use crate::format::data_file::DataFile;
use crate::format::key_values::{DIGEST_BYTES, digest_bytes, plain};
use crate::read::snapshot::Snapshot;
use crate::read::tags::Version;
use crate::store::collection::Collection;

/// The column that says what became of a key.
pub const CHANGE_COLUMN: &str = "_change";

// Percentages of the memory budget.
const SORT_SHARE: usize = 40;
const READER_SHARE: usize = 30;

/// How two versions differ.
pub struct Diff {
    /// The keys, or with no key the rows, that only the later version has.
    pub added: u64,
    /// Those that only the earlier one has.
    pub removed: u64,
    /// The keys whose rows have other values.
    pub changed: u64,
    /// The key's columns, or with no key all columns, and then `_change`.
    pub schema: SchemaRef,
    /// A row for each of them: the added, the removed and then the changed, each in row order.
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>> + Send>,
}

/// Rows by their numbers. Those of the later version count on from the earlier one's.
#[derive(Default)]
struct Changes {
    added: RoaringTreemap,
    removed: RoaringTreemap,
    changed: RoaringTreemap,
}

/// The rows that one key has in each version: the digest of their values, and their number.
#[derive(Default)]
struct KeyRows {
    key: Vec<u8>,
    earlier: Vec<([u8; DIGEST_BYTES], u64)>,
    later: Vec<([u8; DIGEST_BYTES], u64)>,
}

impl Collection {
    /// What has changed from one version to another, or else to the latest. A column that was only renamed changes no
    /// row, and one that a version lacks counts as null there.
    pub fn diff(&self, from: &Version, to: Option<&Version>) -> Result<Diff> {
        let latest = self.snapshot(None)?;
        let at = |version: &Version| latest.at(latest.number_of(version)?);
        at(from)?.diff(&at(to.unwrap_or(&latest.version().into()))?)
    }
}

impl Snapshot {
    fn diff(&self, later: &Self) -> Result<Diff> {
        let resources = &self.collection().resources;
        let (from, to) = match self.version() <= later.version() {
            true => (self.named_as(later)?, later.clone()),
            false => (self.clone(), later.named_as(self)?),
        };
        let schema = schema_of_both(from.schema(), to.schema());
        let key = match (from.key(), to.key()) {
            (Some(_), Some(_)) if from.key() != to.key() => {
                return Err(Error::input("the two versions have different keys").at(&self.collection().root));
            }
            (ours, theirs) => ours.or(theirs).map(|key| KeyColumns::new(&schema, key)).transpose()?,
        };
        let [earlier_rows, later_rows] = [&from, &to].map(|table| {
            let whole: Vec<_> = table.data_files().iter().map(|file| file.whole()).collect();
            table.dataset_of(&whole, &resources.share(READER_SHARE))
        });
        let offset = earlier_rows.rows();

        let mut sorter = Sorter::new(entry_schema(), 0, &resources.share(SORT_SHARE))?;
        resources.begin("comparing", None, Unit::Items);
        let digester = Arc::new(Digester { schema: schema.clone(), key: key.clone() });
        from.push_own_rows(&to, (&earlier_rows, 0), &digester, &mut sorter)?;
        to.push_own_rows(&from, (&later_rows, offset), &digester, &mut sorter)?;
        let changes = Changes::find(&mut sorter.finish()?, offset, key.is_some())?;

        let shown = Projection::new(&schema, key.map(|key| key.names()).as_deref())?;
        let optional = shown.schema().fields().iter().map(|field| field.as_ref().clone().with_nullable(true));
        let change = Field::new(CHANGE_COLUMN, DataType::Utf8, false);
        let result = Arc::new(Schema::new(optional.chain([change]).collect::<Vec<_>>()));
        let Changes { added, removed, changed } = changes;
        let [added_count, removed_count, changed_count] = [&added, &removed, &changed].map(RoaringTreemap::len);
        let batches = rows_of(&later_rows, added, offset, "added", &result)?
            .chain(rows_of(&earlier_rows, removed, 0, "removed", &result)?)
            .chain(rows_of(&later_rows, changed, offset, "changed", &result)?);
        Ok(Diff {
            added: added_count,
            removed: removed_count,
            changed: changed_count,
            schema: result,
            batches: Box::new(batches),
        })
    }

    /// Gives the sorter its live rows that `other` is not known to have too. `rows` has its deleted rows as well, and
    /// numbers start at `offset`.
    fn push_own_rows(
        &self,
        other: &Self,
        (rows, offset): (&Dataset, u64),
        digester: &Arc<Digester>,
        sorter: &mut Sorter,
    ) -> Result<()> {
        let collection = self.collection();
        let theirs: HashMap<_, _> = other.data_files().iter().map(|file| (file.id(), file)).collect();
        // A key of chunks has changed, and is not gone, if only some of its rows are.
        let is_chunked = [self, other].iter().any(|table| table.settings().is_some_and(|settings| settings.chunked));
        for (index, file) in self.data_files().iter().enumerate() {
            let first = rows.first_row(index).0;
            let deleted = file.load_deleted(collection)?;
            let twin = theirs.get(&file.id()).filter(|twin| !is_chunked && self.reads_alike(file, other, twin));
            let (positions, batches): (_, Box<dyn Iterator<Item = _>>) = match twin {
                Some(twin) => {
                    let positions = twin.load_deleted(collection)? - deleted;
                    let numbers = positions.iter().map(|position| first + u64::from(position)).collect();
                    (positions, Box::new(rows.take_batches(numbers, rows.projection(None::<&[&str]>)?)))
                }
                None => {
                    let live = self.dataset_of(std::slice::from_ref(file), rows.resources()).scan().batches()?;
                    (span(0..file.rows) - deleted, Box::new(live))
                }
            };
            let mut numbers = positions.into_iter().map(|position| offset + first + u64::from(position));
            let numbered = batches.map(|batch: Result<RecordBatch>| {
                let batch = batch?;
                Ok((UInt64Array::from_iter_values(numbers.by_ref().take(batch.num_rows()).collect::<Vec<_>>()), batch))
            });
            let digester = digester.clone();
            for entries in rows.resources().stream(numbered, move |(numbers, batch)| digester.entries(&batch, numbers))
            {
                let entries = entries?;
                collection.resources.advance(entries.num_rows() as u64);
                sorter.push(entries)?;
            }
        }
        Ok(())
    }

    /// Whether every column of `file` has the values that it has in `twin`, the same main file in `other`.
    fn reads_alike(&self, file: &DataFile, other: &Self, twin: &DataFile) -> bool {
        let source = |table: &Self, file: &DataFile, column: &str| {
            table.schema().index_of(column).ok()?;
            let (id, written) = match file.parts().holder_of(column, table.history()) {
                Some(part) => (part.stored.id, part.name_of(column, table.history())?),
                None => (file.id(), table.history().name_at(file.parts().epoch, column)?),
            };
            file.may_store(id, written).then(|| (id, written.to_owned()))
        };
        let mut columns = self.schema().fields().iter().chain(other.schema().fields());
        columns.all(|field| source(self, file, field.name()) == source(other, twin, field.name()))
    }
}

/// Every column of either, in a type that holds the values of both. One that has become text is compared as text.
fn schema_of_both(earlier: &Schema, later: &Schema) -> SchemaRef {
    let mut fields = Vec::new();
    for field in later.fields() {
        let own = field.data_type();
        let other = earlier.field_with_name(field.name()).map_or(own, Field::data_type);
        fields.push(Field::new(field.name(), common_type(own, other).unwrap_or(DataType::LargeUtf8), true));
    }
    let dropped = earlier.fields().iter().filter(|field| later.index_of(field.name()).is_err());
    fields.extend(dropped.map(|field| field.as_ref().clone().with_nullable(true)));
    Schema::new(fields).into()
}

fn entry_schema() -> SchemaRef {
    let digest = |name| Field::new(name, DataType::FixedSizeBinary(DIGEST_BYTES as i32), false);
    Schema::new(vec![digest("key"), digest("values"), Field::new("number", DataType::UInt64, false)]).into()
}

struct Digester {
    schema: SchemaRef,
    key: Option<KeyColumns>,
}

impl Digester {
    /// With no key, a row's values stand in for one.
    fn entries(&self, batch: &RecordBatch, numbers: UInt64Array) -> Result<RecordBatch> {
        let batch = conform(batch, &self.schema)?;
        let columns = batch.columns().iter().map(comparable).collect::<Result<Vec<_>>>()?;
        let converter =
            RowConverter::new(columns.iter().map(|column| SortField::new(column.data_type().clone())).collect())?;
        let values = digests(&mut converter.convert_columns(&columns)?.iter().map(|row| digest_bytes(row.data())))?;
        let keys = match &self.key {
            Some(key) => {
                let keys = Keys::of(&plain(&key.of_rows(&batch)?)?)?;
                digests(&mut (0..keys.len()).map(|row| digest_bytes(keys.get(row).unwrap_or_default())))?
            }
            None => values.clone(),
        };
        Ok(RecordBatch::try_new(entry_schema(), vec![keys, values, Arc::new(numbers)])?)
    }
}

fn digests(each: &mut dyn Iterator<Item = [u8; DIGEST_BYTES]>) -> Result<ArrayRef> {
    let bytes: Vec<u8> = each.flatten().collect();
    Ok(Arc::new(FixedSizeBinaryArray::try_new(DIGEST_BYTES as i32, bytes.into(), None)?))
}

/// The values in a type that Arrow can turn into rows of bytes: their own, or else text.
fn comparable(values: &ArrayRef) -> Result<ArrayRef> {
    if RowConverter::supports_fields(&[SortField::new(values.data_type().clone())]) {
        return Ok(values.clone());
    }
    let formatter = ArrayFormatter::try_new(values, &FormatOptions::default().with_null("\0"))?;
    let texts: LargeStringArray = (0..values.len()).map(|row| Some(formatter.value(row).to_string())).collect();
    Ok(Arc::new(texts))
}

impl Changes {
    fn find(sorted: &mut dyn Iterator<Item = Result<RecordBatch>>, offset: u64, has_key: bool) -> Result<Self> {
        let mut changes = Self::default();
        let mut rows = KeyRows::default();
        for batch in sorted {
            let batch = batch?;
            let [keys, values] = [0, 1].map(|column| batch.column(column).as_fixed_size_binary());
            for (entry, &number) in batch.column(2).as_primitive::<UInt64Type>().values().iter().enumerate() {
                if rows.key != keys.value(entry) {
                    changes.judge(&mut rows, has_key);
                    rows.key = keys.value(entry).to_vec();
                }
                let side = if number < offset { &mut rows.earlier } else { &mut rows.later };
                side.push((values.value(entry).try_into().map_err(Error::internal)?, number));
            }
        }
        changes.judge(&mut rows, has_key);
        Ok(changes)
    }

    /// Takes all the rows of one key.
    fn judge(&mut self, KeyRows { earlier, later, .. }: &mut KeyRows, has_key: bool) {
        if has_key {
            earlier.sort_unstable();
            later.sort_unstable();
            let is_same = earlier.iter().map(|row| row.0).eq(later.iter().map(|row| row.0));
            match (earlier.first(), later.first()) {
                (None, Some(row)) => self.added.extend([row.1]),
                (Some(row), None) => self.removed.extend([row.1]),
                (_, Some(row)) if !is_same => self.changed.extend([row.1]),
                _ => {}
            }
        } else {
            // The rows are all equal, so only their count can differ.
            self.added.extend(later.iter().skip(earlier.len()).map(|row| row.1));
            self.removed.extend(earlier.iter().skip(later.len()).map(|row| row.1));
        }
        earlier.clear();
        later.clear();
    }
}

/// The rows of `dataset` with these `numbers`, which start at `offset`, as rows of the result.
fn rows_of(
    dataset: &Dataset,
    numbers: RoaringTreemap,
    offset: u64,
    change: &'static str,
    result: &SchemaRef,
) -> Result<impl Iterator<Item = Result<RecordBatch>> + Send + use<>> {
    const ROWS_AT_ONCE: usize = 1 << 20;
    let shown = Arc::new(Schema::new(result.fields()[..result.fields().len() - 1].to_vec()));
    let is_there = |name: &&String| dataset.projection(Some(&[name])).is_ok();
    let names: Vec<&String> = shown.fields().iter().map(|field| field.name()).filter(is_there).collect();
    let projection = dataset.projection(Some(&names))?;
    let mut rows = numbers.into_iter().map(move |number| number - offset);
    let pieces = std::iter::from_fn(move || {
        Some(rows.by_ref().take(ROWS_AT_ONCE).collect::<Vec<_>>()).filter(|rows| !rows.is_empty())
    });
    let dataset = dataset.clone();
    let result = result.clone();
    Ok(pieces.flat_map(move |rows| dataset.take_batches(rows, projection.clone())).map(move |batch| {
        let (_, mut columns, rows) = conform(&batch?, &shown)?.into_parts();
        columns.push(Arc::new(StringArray::new_repeated(change, rows)));
        Ok(RecordBatch::try_new(result.clone(), columns)?)
    }))
}
