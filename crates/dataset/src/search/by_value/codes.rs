//! A column's values as codes: each value's number among the distinct ones in ascending order, with null last.

use std::hash::BuildHasher;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, new_null_array};
use arrow::compute::{SortOptions, cast};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use arrow::row::{RowConverter, Rows, SortField};
use hashbrown::HashTable;
use tatami_expr::schema::list_item;
use tatami_expr::value_type;
use tatami_runtime::Result;

/// The codes of some or all of the rows that a search covers.
pub(in crate::search) struct ColumnCodes {
    /// The value of each code. The last is null.
    pub values: ArrayRef,
    codes: Vec<u32>,
    /// For a column of lists, where each row's codes start, and the last one's end. A row has each code once.
    starts: Option<Vec<usize>>,
    /// The ascending rows that it has. With `None`, it has all.
    rows: Option<Vec<u64>>,
}

impl ColumnCodes {
    /// The code of null.
    pub fn null(&self) -> u32 {
        self.values.len() as u32 - 1
    }

    pub fn bytes(&self) -> usize {
        self.values.get_array_memory_size() + 4 * self.codes.len() + 8 * self.starts.as_ref().map_or(0, Vec::len)
    }

    /// Replaces `out` with the codes of the ascending `rows`, which count from `first_row`.
    pub fn gather(&self, first_row: u64, rows: &[u32], out: &mut Vec<u32>) {
        out.clear();
        if let (None, None) = (&self.rows, &self.starts) {
            let codes = &self.codes[first_row as usize..];
            return out.extend(rows.iter().map(|&row| codes[row as usize]));
        }
        let mut index = 0;
        for row in rows.iter().map(|&row| first_row + u64::from(row)) {
            index = match &self.rows {
                Some(known) if known.get(index + 1) == Some(&row) => index + 1,
                Some(known) => known.partition_point(|&other| other < row),
                None => row as usize,
            };
            match &self.starts {
                Some(starts) => out.extend_from_slice(&self.codes[starts[index]..starts[index + 1]]),
                None => out.push(self.codes[index]),
            }
        }
    }
}

/// The type of the values that a column of this type is counted and ordered by.
pub(super) fn coded_type(column: &DataType) -> &DataType {
    value_type(list_item(column).map_or(column, |item| item.data_type()))
}

/// Numbers values as they come, in Arrow's row format, whose bytes compare as the values do.
pub(super) struct CodeWriter {
    data_type: DataType,
    converter: RowConverter,
    /// The distinct values. The first is null.
    distinct: Rows,
    ids: HashTable<u32>,
    hasher: foldhash::fast::RandomState,
    codes: Vec<u32>,
    starts: Option<Vec<usize>>,
}

impl CodeWriter {
    pub fn new(column: &DataType) -> Result<Self> {
        let data_type = coded_type(column).clone();
        let order = SortOptions { descending: false, nulls_first: false };
        let converter = RowConverter::new(vec![SortField::new_with_options(data_type.clone(), order)])?;
        let mut writer = Self {
            distinct: converter.empty_rows(0, 0),
            converter,
            ids: HashTable::new(),
            hasher: Default::default(),
            codes: Vec::new(),
            starts: list_item(column).map(|_| vec![0]),
            data_type,
        };
        writer.identify(&new_null_array(&writer.data_type, 1))?;
        Ok(writer)
    }

    /// About the most that it and its result take together.
    pub fn bytes(&self) -> usize {
        2 * self.distinct.size()
            + 16 * self.ids.len()
            + 8 * self.codes.len()
            + 16 * self.starts.as_ref().map_or(0, Vec::len)
    }

    /// Adds the next rows.
    pub fn push(&mut self, array: &ArrayRef) -> Result<()> {
        let Some(item) = list_item(array.data_type()) else {
            let ids = self.identify(array)?;
            self.codes.extend(ids);
            return Ok(());
        };
        let lists = cast(array, &DataType::LargeList(item.clone()))?;
        let lists = lists.as_list::<i64>();
        let offsets = lists.offsets();
        let first = offsets[0] as usize;
        let ids = self.identify(&lists.values().slice(first, offsets[lists.len()] as usize - first))?;
        let mut own = Vec::new();
        for (row, ends) in offsets.windows(2).enumerate() {
            own.clear();
            own.extend_from_slice(if lists.is_null(row) {
                &[0]
            } else {
                &ids[ends[0] as usize - first..ends[1] as usize - first]
            });
            own.sort_unstable();
            own.dedup();
            self.codes.extend_from_slice(&own);
            self.starts.get_or_insert_default().push(self.codes.len());
        }
        Ok(())
    }

    fn identify(&mut self, array: &ArrayRef) -> Result<Vec<u32>> {
        if let Some(coded) =
            array.as_any_dictionary_opt().filter(|coded| (1..=array.len()).contains(&coded.values().len()))
        {
            let ids = self.identify(coded.values())?;
            let keys = coded.normalized_keys().into_iter().enumerate();
            return Ok(keys.map(|(row, key)| if array.is_null(row) { 0 } else { ids[key] }).collect());
        }
        let rows = self.converter.convert_columns(&[with_one_zero(cast(array, &self.data_type)?)])?;
        let Self { distinct, ids, hasher, .. } = self;
        let id_of = |row: arrow::row::Row<'_>| {
            let is_same = |&id: &u32| distinct.row(id as usize) == row;
            let entry = ids.entry(hasher.hash_one(row), is_same, |&id| hasher.hash_one(distinct.row(id as usize)));
            let id = *entry.or_insert(distinct.num_rows() as u32).get();
            if id as usize == distinct.num_rows() {
                distinct.push(row);
            }
            id
        };
        Ok(rows.iter().map(id_of).collect())
    }

    /// The codes of `rows`, which are those that were added.
    pub fn finish(self, rows: Vec<u64>) -> Result<ColumnCodes> {
        let Self { converter, distinct, mut codes, starts, .. } = self;
        let mut ascending: Vec<u32> = (0..distinct.num_rows() as u32).collect();
        ascending.sort_unstable_by_key(|&id| distinct.row(id as usize));
        let mut code_of_id = vec![0; ascending.len()];
        (0..).zip(&ascending).for_each(|(code, &id)| code_of_id[id as usize] = code);
        codes.iter_mut().for_each(|id| *id = code_of_id[*id as usize]);
        codes.shrink_to_fit();
        let values = converter.convert_rows(ascending.iter().map(|&id| distinct.row(id as usize)))?.swap_remove(0);
        Ok(ColumnCodes { values, codes, starts, rows: Some(rows) })
    }

    /// The codes of `total` rows, of which the ascending `rows` were added. The others must never be asked for.
    pub fn finish_for_all(self, rows: impl Iterator<Item = u64>, total: usize) -> Result<ColumnCodes> {
        let mut all = ColumnCodes { rows: None, ..self.finish(Vec::new())? };
        match &mut all.starts {
            Some(starts) => {
                let mut spread = Vec::with_capacity(total + 1);
                rows.zip(&*starts).for_each(|(row, &start)| spread.resize(row as usize + 1, start));
                spread.resize(total + 1, all.codes.len());
                *starts = spread;
            }
            None if all.codes.len() < total => {
                let mut spread = vec![0; total];
                rows.zip(&all.codes).for_each(|(row, &code)| spread[row as usize] = code);
                all.codes = spread;
            }
            None => {}
        }
        Ok(all)
    }
}

/// As in SQL, the two zeros of a float are one value, and so are all its NaNs.
fn with_one_zero(array: ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>();
            Arc::new(floats.unary::<_, Float32Type>(|value| if value.is_nan() { f32::NAN } else { value + 0.0 }))
        }
        DataType::Float64 => {
            let floats = array.as_primitive::<Float64Type>();
            Arc::new(floats.unary::<_, Float64Type>(|value| if value.is_nan() { f64::NAN } else { value + 0.0 }))
        }
        _ => array,
    }
}
