//! Picks a filter that shows pruning at work, and is quick on a dataset of any size.

use arrow::datatypes::FieldRef;
use tatami_dataset::Dataset;
use tatami_expr::{Filter, Literal, col, is_ordered};
use tatami_runtime::Result;

use crate::{ColumnReport, GroupScan, Outcome, Report};

/// How many columns are tried.
const COLUMNS: usize = 12;
/// A range spans one part in this many of the rows,
const RANGE_PARTS: u64 = 50;
/// and at most about this many bytes of values.
const RANGE_BYTES: u64 = 16 << 20;
/// The first filter that leaves less than one part in this many is taken.
const GOOD_PARTS: u64 = 8;
/// No filter is shown if the best one would leave more than this many bytes of values to read.
const MAX_BYTES: u64 = 512 << 20;
const MAX_FILTER_LENGTH: usize = 160;

pub(super) fn choose(dataset: &Dataset, report: &Report) -> Result<Option<Filter>> {
    let Some(row_bytes) = report.raw_bytes.checked_div(report.rows) else { return Ok(None) };
    let mut best = None;
    for filter in candidates(dataset, report, row_bytes.max(1))? {
        let groups = GroupScan::plan(dataset, &dataset.scan().filter(filter.clone()), None)?;
        let left: u64 = groups.iter().map(|group| group.with_outcome(Outcome::Read).rows).sum();
        let is_affordable = left.saturating_mul(row_bytes) <= MAX_BYTES;
        if is_affordable && left > 0 && best.as_ref().is_none_or(|(least, _)| left < *least) {
            best = Some((left, filter));
            if left < report.rows / GOOD_PARTS {
                break;
            }
        }
    }
    Ok(best.map(|(_, filter)| filter))
}

/// Filters that some row near the middle passes: ranges first, since they show more, and the key before the rest.
fn candidates(dataset: &Dataset, report: &Report, row_bytes: u64) -> Result<Vec<Filter>> {
    let is_plain = |(field, column): &(&FieldRef, &ColumnReport)| {
        is_ordered(field.data_type()) && column.blob_bytes == 0 && !column.min.is_null()
    };
    let mut columns: Vec<_> = dataset.schema().fields().iter().zip(&report.columns).filter(is_plain).collect();
    columns.sort_by_key(|(field, column)| (Some(&**field.name()) != dataset.key(), column.bloom_bytes == 0));
    let names: Vec<&String> = columns.iter().take(COLUMNS).map(|(field, _)| field.name()).collect();
    let first = report.rows / 5 * 2;
    let last = first + (report.rows / RANGE_PARTS).min(RANGE_BYTES / row_bytes);
    let ends = dataset.take_columns(&[first, last], &dataset.projection(Some(&names))?)?;

    let mut ranges = Vec::new();
    let mut equalities = Vec::new();
    for (name, values) in names.into_iter().zip(ends.columns()) {
        // A value that no literal can spell, such as a date past the year 262,000, makes no example.
        let Ok([low, high]) = <[Literal; 2]>::try_from(Literal::from_array(values).unwrap_or_default()) else {
            continue;
        };
        if low != high && (values.data_type().is_primitive() || Some(&**name) == dataset.key()) {
            ranges.push(col(name).between(low.clone(), high));
        }
        equalities.push(if low == Literal::Null { col(name).is_null() } else { col(name).eq(low) });
    }
    let is_readable = |filter: &Filter| filter.to_string().len() <= MAX_FILTER_LENGTH;
    Ok(ranges.into_iter().chain(equalities).filter(is_readable).collect())
}
