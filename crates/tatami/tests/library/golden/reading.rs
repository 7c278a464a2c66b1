//! Values, filters, look-ups and rankings, against what was worked out without tatami.

use std::sync::Arc;

use tatami::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, make_comparator};
use tatami::arrow::compute::cast;
use tatami::arrow::datatypes::{DataType, Float64Type};
use tatami::internal::FindOptions;
use tatami::sdb::Database;
use tatami::{Dataset, Filter, Resources};

use super::{Case, cases, released};
use crate::corpus::row_numbers;

/// The comparator tells floats by their bits and, unlike `==`, sees through runs, views and dictionaries.
fn assert_rows(case: &Case, found: &[RecordBatch], twin_rows: &[usize]) {
    let (twin, mut expected) = (case.twin(), twin_rows);
    for batch in found {
        let rows = expected.split_off(..batch.num_rows()).unwrap();
        for field in twin.schema().fields() {
            let (ours, theirs) = (&batch[field.name().as_str()], &twin[field.name().as_str()]);
            // Rows taken from anywhere in a table may have wider dictionary keys.
            let ours = cast(ours, theirs.data_type()).unwrap();
            let compare = make_comparator(&ours, theirs, Default::default()).unwrap();
            let wrong = rows.iter().enumerate().find(|&(place, &row)| compare(place, row).is_ne());
            assert_eq!(wrong, None, "{}, column {}", case.source, field.name());
        }
    }
    assert!(expected.is_empty(), "{} lacks rows", case.source);
}

pub fn check_values(case: &Case, dataset: &Dataset) {
    let (twin, rows) = (case.twin().schema(), case.twin_rows());
    assert_eq!(dataset.schema(), &twin, "{}", case.source);
    assert_rows(case, &dataset.scan().collect().unwrap(), &rows);
    let (some, expected): (Vec<u64>, Vec<usize>) = (0..).zip(rows).step_by(7).unzip();
    assert_rows(case, &[dataset.take(&some).unwrap()], &expected);
}

pub fn check_searches(case: &Case, dataset: &Dataset) {
    for expected in &case.searches {
        let search = dataset.search(&expected.query).ranking(expected.ranking);
        let place = format!("{}: {}", case.source, expected.query);
        assert_eq!(search.count().unwrap(), expected.count, "{place}");
        let hits = search.hits(expected.top.len().max(1)).unwrap();
        assert_eq!(hits.len(), expected.top.len(), "{place}");
        for (hit, &(row, score)) in hits.iter().zip(&expected.top) {
            assert!(
                hit.row == row && (hit.score - score).abs() <= score * 1e-4,
                "{place}: {hit:?}, not {row} at {score}"
            );
        }
    }
}

#[test]
fn values_and_types_are_those_of_the_twins() {
    cases().iter().for_each(|case| check_values(case, &case.open()));
}

#[test]
fn filters_pass_the_rows_that_duckdb_passed() {
    for case in cases() {
        let dataset = case.open();
        for expected in &case.filters {
            let scan = dataset.scan().columns(["_row"]).filter(Filter::parse(&expected.filter).unwrap());
            assert_eq!(row_numbers(&scan.collect().unwrap()), expected.rows, "{}: {}", case.source, expected.filter);
        }
    }
}

/// As keys, all NaNs are equal, and so are both zeros.
fn as_keys(column: &ArrayRef) -> ArrayRef {
    if !column.data_type().is_floating() {
        return column.clone();
    }
    let floats = cast(column, &DataType::Float64).unwrap();
    let same = |float: f64| if float.is_nan() { f64::NAN } else { float + 0.0 };
    Arc::new(floats.as_primitive::<Float64Type>().unary::<_, Float64Type>(same))
}

/// A changed hash or key would hide rows behind the stored bloom filters, bounds and key index.
#[test]
fn values_are_found_by_every_kind_of_key() {
    for case in cases() {
        let (dataset, twin, rows) = (case.open(), case.twin(), case.twin_rows());
        let columns = twin.schema_ref().fields().iter().zip(twin.columns());
        for (field, column) in columns.filter(|(field, _)| tatami_expr::is_ordered(field.data_type())) {
            let (keys, nulls) = (as_keys(column), column.logical_nulls());
            let compare = make_comparator(&keys, &keys, Default::default()).unwrap();
            let is_valid = |&&row: &&usize| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
            for &wanted in rows.iter().skip(3).filter(is_valid).step_by(rows.len() / 2 + 1) {
                let found = dataset.find(&column.slice(wanted, 1), FindOptions::by(field.name())).unwrap().rows;
                let equal = (0..).zip(&rows).filter(|&(_, &row)| compare(row, wanted).is_eq()).map(|(place, _)| place);
                assert_eq!(found, equal.collect::<Vec<u64>>(), "{}, {}, row {wanted}", case.source, field.name());
            }
        }
    }
}

#[test]
fn rankings_are_those_of_brute_force() {
    cases().iter().for_each(|case| check_searches(case, &case.open()));
}

#[test]
fn everything_verifies() {
    cases().iter().for_each(|case| case.open().verify().unwrap());
}

#[test]
fn the_index_of_a_signed_table_keeps_its_signature() {
    let root = released("sdb/db/web/pages").set.join("sdb");
    let database = Database::open(&root.as_path().into(), "web", true, &Resources::default()).unwrap();
    let stored: serde_json::Value = std::fs::read_to_string(root.join("db/web/pages/index")).unwrap().parse().unwrap();
    assert_eq!(database.describe("pages").unwrap(), stored);
}
