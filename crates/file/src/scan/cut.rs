//! Cuts the rows that survived pruning into tasks.

use std::ops::Range;
use std::sync::Arc;

use tatami_codec::EncodeOptions;
use tatami_runtime::Result;

use super::prune::Survivor;
use super::task::{FileScan, ScanTask, WIDE_COLUMNS};
use crate::layout::index;
use crate::read::SharedClaims;

/// How many bytes of values a task decodes, roughly.
const TASK_BYTES: usize = 8 << 20;
/// A remote file needs more, to outweigh each round trip.
const REMOTE_TASK_BYTES: usize = 32 << 20;
/// A small scan is still cut into this many tasks, so that it runs in parallel, unless they would be smaller than this.
const MIN_TASKS: usize = 8;
const MIN_TASK_BYTES: usize = 512 << 10;
/// The default rows of a group. It bounds the tasks of narrow columns, or of none.
const MAX_TASK_ROWS: usize = 256 << 10;

pub(super) fn cut(scan: &Arc<FileScan>, survivors: &[Survivor]) -> Result<Vec<ScanTask>> {
    let reader = &scan.reader;
    let mut touched = [&scan.request.columns[..], &scan.filtered].concat();
    touched.sort_unstable();
    touched.dedup();
    let chunks = survivors.iter().flat_map(|survivor| touched.iter().map(|&column| (survivor.group, column)));
    let entries = reader.entries(&chunks.collect::<Vec<_>>())?;
    let row_bytes_of = |survivor: usize, columns: &[usize]| {
        let entry = |column| &entries[survivor * touched.len() + touched.partition_point(|other| other < column)];
        let bytes = columns.iter().fold(0usize, |sum, column| sum.saturating_add(index(entry(column).raw_bytes)));
        bytes.div_ceil(reader.rows_in(survivors[survivor].group))
    };
    let total = survivors.iter().enumerate().fold(0usize, |total, (number, survivor)| {
        let rows = survivor.zones.iter().map(|(zone, _)| asked(scan, survivor.group, zone).len()).sum();
        total.saturating_add(row_bytes_of(number, &touched).saturating_mul(rows))
    });
    let (usual_bytes, whole_pages_bytes) = task_bytes(scan, total, touched.len());
    let max_bytes = scan.request.max_task_bytes.filter(|_| touched.len() > WIDE_COLUMNS).unwrap_or(usize::MAX);
    let task_bytes = usual_bytes.max(whole_pages_bytes.min(max_bytes));

    let mut tasks = Vec::new();
    for (number, Survivor { group, zones }) in survivors.iter().enumerate() {
        let row_bytes = row_bytes_of(number, &touched).saturating_add(scan.request.added_row_bytes).max(1);
        // A power of two, so that tasks end where pages do.
        let task_rows = 1 << (task_bytes / row_bytes).clamp(1, MAX_TASK_ROWS).ilog2();
        let mut by_cost: Vec<usize> = (0..scan.conjuncts.len()).collect();
        // What SQL evaluates comes last and as it was written, since an earlier conjunct may guard it.
        by_cost.sort_by_cached_key(|&conjunct| match &scan.conjuncts[conjunct] {
            conjunct if conjunct.has_sql() => usize::MAX,
            conjunct => row_bytes_of(number, &conjunct.columns()),
        });
        // Where tasks are smaller than a page of every column, the pages that they would share are too many to keep.
        let is_cramped = task_bytes < whole_pages_bytes.min(row_bytes.saturating_mul(reader.rows_in(*group)) / 2);
        let claims = (!is_cramped).then(Arc::<SharedClaims>::default);
        let mut of_group = Vec::<ScanTask>::new();
        for (zone, verdicts) in zones {
            let mut left = asked(scan, *group, zone);
            while !left.is_empty() {
                let window = left.start / task_rows;
                let rows = left.start..left.end.min((window + 1) * task_rows);
                left.start = rows.end;
                let open = of_group.pop_if(|task| task.rows.start / task_rows == window);
                let mut task = open.unwrap_or_else(|| ScanTask::new(scan, *group, rows.start, claims.clone()));
                task.extend(rows, row_bytes, &by_cost, verdicts);
                of_group.push(task);
            }
        }
        if let Some(claims) = &claims {
            of_group.iter().for_each(|task| claims.expect(task.rows.clone()));
        }
        tasks.append(&mut of_group);
    }
    Ok(tasks)
}

/// The part of a zone that lies within the request's rows.
fn asked(scan: &FileScan, group: usize, zone: &Range<usize>) -> Range<usize> {
    let Some(rows) = &scan.request.rows else { return zone.clone() };
    let within = |row: u64| index(row.saturating_sub(scan.reader.group_rows(group).start));
    zone.start.max(within(rows.start))..zone.end.min(within(rows.end))
}

/// The usual size of a task, and the size at which it has whole pages of every column.
fn task_bytes(scan: &FileScan, total: usize, columns: usize) -> (usize, usize) {
    let options = scan.reader.options();
    let page_bytes = options.page_bytes.unwrap_or(EncodeOptions::new(options.compression).page_bytes);
    let usual = match scan.reader.object().is_remote() {
        true => REMOTE_TASK_BYTES,
        false => (total / MIN_TASKS).clamp(MIN_TASK_BYTES, TASK_BYTES),
    };
    // With less than a page of each column, every page would be decoded by several tasks.
    (usual, page_bytes.saturating_mul(2 * columns).min(4 * REMOTE_TASK_BYTES))
}
