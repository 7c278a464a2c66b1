//! A dataset's filter, divided by where its conjuncts can be applied.

use arrow::datatypes::Schema;
use tatami_expr::{Filter, Predicate};
use tatami_runtime::Result;

use crate::projection::ColumnRef;
use crate::{Dataset, Projection};

pub(super) struct TableFilter {
    /// The columns that the predicates below are bound to.
    pub scope: Projection,
    /// For each file of a collection, whether the manifest lets it pass the conjuncts over stored columns alone.
    pub may_match: Option<Vec<bool>>,
    /// The conjuncts over `_file` and the columns of folders alone.
    pub by_file: Option<Predicate>,
    /// The conjuncts over `_row`, and no stored column.
    pub by_row: Option<Predicate>,
    /// The other conjuncts, which need a fragment's columns or its index.
    pub by_value: Option<Predicate>,
}

impl TableFilter {
    pub fn new(filter: &Filter, dataset: &Dataset) -> Result<Self> {
        let scope = Projection::everything(dataset.schema());
        let mut stored = Vec::new();
        let mut by_file = Vec::new();
        let mut by_row = Vec::new();
        let mut by_value = Vec::new();
        let is_of_folders =
            |column| dataset.fragments().first().is_some_and(|file| file.folder_value(column).is_some());
        for conjunct in filter.conjuncts() {
            let bound = conjunct
                .bind_under(scope.schema(), &dataset.resources)
                .map_err(|error| error.at(dataset.location()))?;
            let columns: Vec<ColumnRef> = bound.columns().into_iter().map(|index| scope.columns[index]).collect();
            let is_stored = |column: &ColumnRef| matches!(*column, ColumnRef::Stored(index) if !is_of_folders(index));
            if columns.iter().all(is_stored) {
                stored.push(conjunct.clone());
                by_value.push(conjunct);
            } else if columns.iter().any(is_stored) || !bound.matches().is_empty() {
                by_value.push(conjunct);
            } else if columns.contains(&ColumnRef::Row) {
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
            may_match: stored.map(|(catalog, stored)| catalog.may_match(&stored)).transpose()?,
            by_file: bind_all(by_file, scope.schema())?,
            by_row: bind_all(by_row, scope.schema())?,
            by_value: bind_all(by_value, scope.schema())?.map(|bound| bound.with_cancel(&dataset.resources.cancel)),
            scope,
        })
    }
}

fn bind_all(conjuncts: Vec<Filter>, schema: &Schema) -> Result<Option<Predicate>> {
    conjuncts.into_iter().reduce(Filter::and).map(|filter| filter.bind(schema)).transpose()
}
