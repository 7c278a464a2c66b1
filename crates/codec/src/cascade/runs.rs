//! Runs of equal values, the same for numbers and strings: each value once, and how often it repeats.
#![expect(clippy::cast_possible_truncation, reason = "a page has under 2^31 values, and lengths are checked")]

use tatami_runtime::Result;

use super::{Context, Pick, Sink, Stream, Value, encode};
use crate::numbers::Numbers;
use crate::wire::{Input, Put, ensure};

/// Whether runs average at least one and a half values.
pub fn worthwhile<T: Value>(sample: &Stream<T>) -> bool {
    3 * sample.values.windows(2).filter(|pair| pair[0] == pair[1]).count() >= sample.values.len()
}

pub fn write<T: Value>(stream: &Stream<T>, [of_lengths, mut of_values]: [Context; 2], sink: &mut Sink) -> Result<()> {
    let (mut lengths, mut values) = (Stream::default(), Stream::default());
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
    of_values.haste *= stream.values.len() as f64 / values.values.len() as f64;
    encode(&values, of_values, sink)?;
    Ok(())
}

/// The lengths of the runs in a page of `count` values. They add up to `count`.
pub fn read_lengths(lengths: &Numbers, input: &mut Input, count: usize) -> Result<Vec<i64>> {
    let runs = input.size(count)?;
    let (lengths, total) = lengths.lengths(input, runs)?;
    ensure(total == count, "runs do not fill their page")?;
    Ok(lengths)
}

/// The runs that some rows fall in.
pub struct Hits {
    runs: Vec<u32>,
    /// How many of the rows fall in each.
    pub repeats: Vec<i64>,
    count: usize,
}

impl Hits {
    pub fn find(lengths: &[i64], rows: &[u32]) -> Self {
        let mut hits = Self { runs: Vec::new(), repeats: Vec::new(), count: lengths.len() };
        let (mut next, mut end) = (0, 0);
        for &row in rows {
            let row = i64::from(row);
            match hits.repeats.last_mut() {
                Some(repeats) if row < end => *repeats += 1,
                _ => {
                    while row >= end {
                        end += lengths[next];
                        next += 1;
                    }
                    hits.runs.push(next as u32 - 1);
                    hits.repeats.push(1);
                }
            }
        }
        hits
    }

    pub fn pick(&self) -> Pick<'_> {
        Pick::some(self.count, &self.runs)
    }
}
