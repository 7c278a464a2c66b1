//! Runs of equal values, the same for numbers and strings: each value once, and how often it repeats.
#![expect(clippy::cast_possible_truncation, reason = "a page has under 2^31 values, and lengths are checked")]

use tatami_runtime::Result;

use super::{Pick, StreamContext, StreamSink, StreamValue, ValueStream, encode};
use crate::wire::Put;

/// Whether runs average at least one and a half values. A run stores a value and a length, so shorter ones cannot pay.
pub fn worthwhile<T: StreamValue>(sample: &ValueStream<T>) -> bool {
    3 * sample.values.windows(2).filter(|pair| pair[0] == pair[1]).count() >= sample.values.len()
}

pub fn write<T: StreamValue>(
    stream: &ValueStream<T>,
    [of_lengths, mut of_values]: [StreamContext; 2],
    sink: &mut StreamSink,
) -> Result<()> {
    let mut lengths = ValueStream::default();
    let mut values = ValueStream::default();
    let mut starts = Vec::new();
    for (page, out) in stream.pages().zip(&mut sink.pages) {
        if !page.is_empty() {
            // Without a branch, since short runs end unpredictably.
            starts.resize(page.len() + 1, 0);
            let mut runs = 1;
            for (before, pair) in page.windows(2).enumerate() {
                starts[runs] = before + 1;
                runs += usize::from(pair[0] != pair[1]);
            }
            starts[runs] = page.len();
            out.put_size(runs);
            lengths.values.extend(starts[..=runs].windows(2).map(|run| (run[1] - run[0]) as i64));
            values.values.extend(starts[..runs].iter().map(|&start| page[start]));
        }
        lengths.end_page();
        values.end_page();
    }
    encode(&lengths, of_lengths, sink)?;
    // A run's value is read for each of its rows.
    of_values.single_value_weight *= stream.values.len() as f64 / values.values.len() as f64;
    encode(&values, of_values, sink)?;
    Ok(())
}

/// The runs that some rows fall in.
pub struct PickedRuns {
    runs: Vec<u32>,
    /// How many of the rows fall in each.
    pub repeats: Vec<i64>,
    count: usize,
}

impl PickedRuns {
    pub fn find(lengths: &[i64], rows: &[u32]) -> Self {
        let mut picked = Self { runs: Vec::new(), repeats: Vec::new(), count: lengths.len() };
        let mut next = 0;
        let mut end = 0;
        for &row in rows {
            let row = i64::from(row);
            match picked.repeats.last_mut() {
                Some(repeats) if row < end => *repeats += 1,
                _ => {
                    while row >= end {
                        end += lengths[next];
                        next += 1;
                    }
                    picked.runs.push(next as u32 - 1);
                    picked.repeats.push(1);
                }
            }
        }
        picked
    }

    pub fn pick(&self) -> Pick<'_> {
        Pick::some(self.count, &self.runs)
    }
}
