//! Filters. An input is two bytes, for the types of the columns `a` and `b`, and then the text.

use arrow::array::RecordBatch;
use tatami_expr::{Bounds, ColumnPath, Evidence, Filter, Verdict, bloom, parse_keys};
use tatami_runtime::Result;

use super::Target;
use crate::parts::pick;
use crate::samples::TYPES;

pub const TARGET: Target = Target { name: "filter", seeds, run, files: None };

const FILTERS: [&str; 14] = [
    "a IS NOT NULL OR \"b\" IS NULL",
    "a >= b AND NOT (a IS DISTINCT FROM b)",
    "a BETWEEN -2.5 AND 1e9 OR 7 <> b",
    "a NOT IN (0, 1, 255, NULL)",
    "a IN ('NaN', '-Infinity', 0.1)",
    "a LIKE 'é_%' OR b NOT ILIKE '%x!%' ESCAPE '!'",
    "a = 'it''s' OR a > X'c0ffee'",
    "a = '123e4567-e89b-12d3-a456-426614174000'",
    "a AND (b = false) IS NOT TRUE",
    "a < '2026-03-01' OR b = '2026-03-01T12:30:00.5+01:00'",
    "a <= '12:30:00'",
    "a IN ('90 seconds', 'PT90S')",
    "a.x > 1 AND b.inner.y IS NULL",
    "match('a b') OR true",
];

fn seeds() -> Vec<Vec<u8>> {
    let columns = 0..TYPES.num_columns() as u8;
    let all = columns.flat_map(|column| FILTERS.map(|filter| [&[column, column], filter.as_bytes()].concat()));
    all.filter(|seed| run(seed).is_ok()).collect()
}

fn run(input: &[u8]) -> Result<()> {
    let &[a, b, ref text @ ..] = input else { return Ok(()) };
    let text = String::from_utf8_lossy(text);
    let batch = RecordBatch::try_from_iter(
        [("a", a), ("b", b)].map(|(name, byte)| (name, pick(TYPES.columns(), byte).clone())),
    )?;
    let _ = parse_keys(&[&text], batch.column(0).data_type());

    let filter = Filter::parse(&text)?;
    assert_eq!(Filter::parse(&filter.to_string()).unwrap(), filter);
    let predicate = filter.bind(&batch.schema())?;
    if filter.has_match() {
        return Ok(());
    }
    let passed = predicate.evaluate_batch(&batch)?;
    for (start, rows) in [(0, batch.num_rows()), (0, 1), (1, 1), (2, 2), (4, 3)] {
        let count = passed.slice(start, rows).count_set_bits();
        match predicate.test(&Statistics(batch.slice(start, rows))) {
            Verdict::Never => assert_eq!(count, 0, "rows from {start} were wrongly skipped"),
            Verdict::Always => assert_eq!(count, rows, "rows from {start} were wrongly passed"),
            Verdict::Maybe => {}
        }
    }
    Ok(())
}

/// The bounds of some rows, and a bloom filter with no false positives.
struct Statistics(RecordBatch);

impl Evidence for Statistics {
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds> {
        Some(Bounds::of(&path.select(self.0.column(path.column)).unwrap()))
    }

    fn may_contain(&self, path: &ColumnPath, hashes: &[u64]) -> bool {
        let held = bloom::hashes(&path.select(self.0.column(path.column)).unwrap()).unwrap();
        hashes.iter().any(|hash| held.contains(hash))
    }
}
