//! A dataset's filter, divided for each file by where its parts can be applied.

use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use tatami_expr::{Filter, Predicate};
use tatami_runtime::fork::Mutex;
use tatami_runtime::{Cancel, Result};

use crate::projection::{Column, place_in_file};
use crate::{Dataset, Projection};

pub(super) struct TableFilter {
    table: SchemaRef,
    cancel: Cancel,
    /// The columns that the predicates below are bound to.
    pub scope: Projection,
    /// For each file of a collection, whether the manifest lets it pass the conjuncts over stored columns alone.
    pub may_match: Option<Vec<bool>>,
    /// The conjuncts over `_file` and the columns of folders alone.
    pub by_file: Option<Predicate>,
    /// The conjuncts over `_row`, and no stored column.
    pub by_row: Option<Predicate>,
    others: Vec<(Filter, Vec<Column>)>,
    /// Binding a long list of keys is slow, and most files share a schema.
    splits: Mutex<Vec<(SchemaRef, Arc<Split>)>>,
}

/// The conjuncts that need a file's columns.
#[derive(Default)]
pub(super) struct Split {
    /// Those that the file applies itself, bound to its schema.
    pub pushed: Option<Predicate>,
    /// Those over a column that the file lacks or keeps in a narrower type, bound to the scope.
    pub residual: Option<Predicate>,
}

impl TableFilter {
    pub fn new(filter: &Filter, dataset: &Dataset) -> Result<Self> {
        let scope = Projection::everything(dataset.schema());
        let (mut stored, mut by_file, mut by_row, mut others) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let is_of_folders = |place| {
            dataset
                .fragments()
                .first()
                .is_some_and(|file| file.folder_value(scope.schema().field(place).name()).is_some())
        };
        for conjunct in filter.conjuncts() {
            let bound = conjunct.bind(scope.schema()).map_err(|error| error.at(dataset.location()))?;
            let columns: Vec<Column> = bound.columns().into_iter().map(|place| scope.columns[place]).collect();
            let is_stored = |column: &Column| matches!(*column, Column::Stored(place) if !is_of_folders(place));
            if columns.iter().all(is_stored) {
                stored.push(conjunct.clone());
                others.push((conjunct, columns));
            } else if columns.iter().any(is_stored) || !bound.matches().is_empty() {
                others.push((conjunct, columns));
            } else if columns.contains(&Column::Row) {
                by_row.push(conjunct);
            } else {
                by_file.push(conjunct);
            }
        }
        let stored = match dataset.catalog() {
            Some(catalog) => bind_all(stored, dataset.schema())?.map(|stored| (catalog, stored)),
            None => None,
        };
        Ok(Self {
            table: dataset.schema().clone(),
            cancel: dataset.resources.cancel.clone(),
            may_match: stored.map(|(catalog, stored)| catalog.may_match(&stored)).transpose()?,
            by_file: bind_all(by_file, scope.schema())?,
            by_row: bind_all(by_row, scope.schema())?,
            scope,
            others,
            splits: Mutex::default(),
        })
    }

    pub fn split_for(&self, file: &SchemaRef) -> Result<Arc<Split>> {
        let mut splits = self.splits.lock();
        if let Some((_, split)) = splits.iter().find(|(schema, _)| schema.fields() == file.fields()) {
            return Ok(split.clone());
        }
        let is_as_in_table = |column: &Column| {
            let Column::Stored(place) = *column else { return false };
            let same_type = |in_file| file.field(in_file).data_type() == self.table.field(place).data_type();
            place_in_file(&self.table, file, place).is_some_and(same_type)
        };
        let (mut pushed, mut residual) = (Vec::new(), Vec::new());
        for (conjunct, columns) in &self.others {
            if columns.iter().all(is_as_in_table) { &mut pushed } else { &mut residual }.push(conjunct.clone());
        }
        let stoppable = |predicate: Predicate| predicate.with_cancel(&self.cancel);
        let (pushed, residual) = (bind_all(pushed, file)?, bind_all(residual, self.scope.schema())?);
        let split = Arc::new(Split { pushed: pushed.map(stoppable), residual: residual.map(stoppable) });
        splits.push((file.clone(), split.clone()));
        Ok(split)
    }
}

fn bind_all(conjuncts: Vec<Filter>, schema: &Schema) -> Result<Option<Predicate>> {
    conjuncts.into_iter().reduce(Filter::and).map(|filter| filter.bind(schema)).transpose()
}
