//! How many matches fall between round numbers or dates.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, Date32Array, Float64Array, Int64Array, RecordBatch, StringArray, TimestampSecondArray,
};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Decimal128Type, Float64Type, Int64Type, TimeUnit};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};
use tatami_runtime::{Error, Result, message, option};

use super::Facet;
use super::codes::coded_type;

/// The values' range is at most this many steps. Rounding its ends adds up to two buckets.
const MAX_STEPS: f64 = 22.0;
const DAY: i64 = 86_400;
/// The steps of time that have one length, in seconds.
const SECONDS: [i64; 12] = [1, 5, 15, 60, 300, 900, 3600, 3 * 3600, 6 * 3600, DAY, 2 * DAY, 7 * DAY];
/// A step is at least this share of the values' size, so that floats can tell its edges apart.
const LEAST_RELATIVE_STEP: f64 = 1e-12;

/// How many matches have a value in each of some ranges. Nulls, NaNs and infinities are in none.
#[derive(Clone, Debug)]
pub struct Histogram {
    /// The column's name.
    pub column: String,
    /// Range `i` is from edge `i` up to edge `i + 1`, without that. Days and months begin as in UTC.
    pub edges: ArrayRef,
    /// The count of each range. There are none if no match has a value.
    pub counts: Vec<u64>,
}

impl PartialEq for Histogram {
    fn eq(&self, other: &Self) -> bool {
        self.column == other.column && *self.edges == *other.edges && self.counts == other.counts
    }
}

impl Histogram {
    /// A row for each range: `column`, `from`, `to` and `count`.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        let ranges = self.counts.len();
        let counts = Int64Array::from_iter_values(self.counts.iter().map(|count| count.cast_signed()));
        Ok(RecordBatch::try_from_iter([
            ("column", Arc::new(StringArray::new_repeated(&self.column, ranges)) as ArrayRef),
            ("from", self.edges.slice(0, ranges)),
            ("to", self.edges.slice(ranges.min(1), ranges)),
            ("count", Arc::new(counts)),
        ])?)
    }

    pub(in crate::search) fn check(column: &str, data_type: &DataType) -> Result<()> {
        let values = coded_type(data_type);
        if values.is_numeric() || ticks_per_second(values).is_some() {
            return Ok(());
        }
        Err(Error::usage(message![
            option("histogram"),
            format!(" takes numbers and dates, and {column:?} holds {data_type}")
        ]))
    }

    /// From the counts of all values, in their order.
    pub(in crate::search) fn of(Facet { column, values, counts }: Facet) -> Result<Self> {
        let data_type = values.data_type();
        let numbers: Vec<Option<f64>> = match ticks_per_second(data_type) {
            Some((ticks, seconds)) => {
                let whole = cast(&values, &DataType::Int64)?;
                let in_seconds = |value: i64| rounded_down(value.div_euclid(ticks).saturating_mul(seconds).into());
                whole.as_primitive::<Int64Type>().iter().map(|value| value.map(in_seconds)).collect()
            }
            None if data_type.is_integer() => {
                let whole = cast(&values, &DataType::Decimal128(38, 0))?;
                whole.as_primitive::<Decimal128Type>().iter().map(|value| value.map(rounded_down)).collect()
            }
            None => cast(&values, &DataType::Float64)?.as_primitive::<Float64Type>().iter().collect(),
        };
        let counted = numbers.into_iter().zip(counts).filter_map(|(number, count)| Some((number?, count)));
        let counted: Vec<(f64, u64)> = counted.filter(|(number, _)| number.is_finite()).collect();
        let is_date = matches!(data_type, DataType::Date32 | DataType::Date64);
        let edges = match counted.first().zip(counted.last()) {
            None => Vec::new(),
            Some((low, high)) if data_type.is_temporal() => time_edges(low.0, high.0, if is_date { DAY } else { 1 }),
            Some((low, high)) => number_edges(low.0, high.0, if data_type.is_integer() { 1.0 } else { 0.0 }),
        };
        let mut counts = vec![0; edges.len().saturating_sub(1)];
        for (number, count) in counted {
            let bucket = edges.partition_point(|&edge| edge <= number).clamp(1, counts.len()) - 1;
            counts[bucket] += count;
        }
        let whole = edges.iter().map(|&edge| edge as i64);
        let edges: ArrayRef = match data_type {
            DataType::Timestamp(_, zone) => {
                Arc::new(TimestampSecondArray::from_iter_values(whole).with_timezone_opt(zone.clone()))
            }
            // Databases store "infinity" as the last date, and no edge can lie beyond that.
            _ if is_date => {
                let days = whole.map(|seconds| (seconds / DAY).clamp(i32::MIN.into(), i32::MAX.into()) as i32);
                Arc::new(Date32Array::from_iter_values(days))
            }
            _ if data_type.is_integer() && edges.iter().all(|edge| edge.abs() < i64::MAX as f64) => {
                Arc::new(Int64Array::from_iter_values(whole))
            }
            _ => Arc::new(Float64Array::from(edges)),
        };
        Ok(Self { column, edges, counts })
    }
}

/// The nearest float could lie on the other side of an edge.
fn rounded_down(value: i128) -> f64 {
    let nearest = value as f64;
    if nearest as i128 > value { nearest.next_down() } else { nearest }
}

/// For a type of dates or instants: so many of its ticks are so many seconds.
fn ticks_per_second(data_type: &DataType) -> Option<(i64, i64)> {
    Some(match data_type {
        DataType::Date32 => (1, DAY),
        DataType::Timestamp(TimeUnit::Second, _) => (1, 1),
        DataType::Date64 | DataType::Timestamp(TimeUnit::Millisecond, _) => (1_000, 1),
        DataType::Timestamp(TimeUnit::Microsecond, _) => (1_000_000, 1),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => (1_000_000_000, 1),
        _ => return None,
    })
}

/// Multiples of 1, 2 or 5 times a power of ten, from `low` or less to more than `high`.
fn number_edges(low: f64, high: f64, least_step: f64) -> Vec<f64> {
    let size = low.abs().max(high.abs());
    let range = if low == high && least_step == 0.0 { size.max(1.0) } else { high / MAX_STEPS - low / MAX_STEPS };
    let rough = range.max(least_step).max(size * LEAST_RELATIVE_STEP).max(1e-300);
    let exponent = rough.log10().floor() as i32;
    // Dividing gives 0.3 where multiplying by 0.1 would not.
    let scaled =
        |digits: f64| if exponent < 0 { digits / 10_f64.powi(-exponent) } else { digits * 10_f64.powi(exponent) };
    let step = [1.0, 2.0, 5.0].into_iter().find(|&step| scaled(step) >= rough).unwrap_or(10.0);
    edges_around(low, high, (low / scaled(step)).floor() as i64, |number| scaled(number as f64 * step))
}

/// Round seconds, days, months or years, as seconds since 1970.
fn time_edges(low: f64, high: f64, least_step: i64) -> Vec<f64> {
    if let Some(step) = SECONDS.into_iter().find(|&step| step >= least_step && (high - low) / step as f64 <= MAX_STEPS)
    {
        return edges_around(low, high, (low as i64).div_euclid(step), |number| number as f64 * step as f64);
    }
    let month_of = |seconds: f64| {
        let date = DateTime::from_timestamp(seconds as i64, 0).filter(|date| date.year().abs() < 100_000)?;
        Some(i64::from(date.year()) * 12 + i64::from(date.month0()))
    };
    let Some((first, last)) = month_of(low).zip(month_of(high)) else {
        let days = number_edges(low / DAY as f64, high / DAY as f64, 1.0);
        return days.into_iter().map(|day| day * DAY as f64).collect();
    };
    let years = (0..5).flat_map(|power| [12, 24, 60].map(|months| months * 10_i64.pow(power)));
    let step =
        [1, 3, 6].into_iter().chain(years).find(|step| ((last - first) / step) as f64 <= MAX_STEPS).unwrap_or(1 << 20);
    edges_around(low, high, first.div_euclid(step), |number| {
        let month = number * step;
        let date = NaiveDate::from_ymd_opt(month.div_euclid(12) as i32, month.rem_euclid(12) as u32 + 1, 1);
        date.map_or(f64::INFINITY, |date| date.and_time(NaiveTime::MIN).and_utc().timestamp() as f64)
    })
}

/// `edge` numbers the edges, and `guess` is about the number of the last that is not above `low`.
fn edges_around(low: f64, high: f64, guess: i64, edge: impl Fn(i64) -> f64) -> Vec<f64> {
    let first = [guess + 1, guess].into_iter().find(|&number| edge(number) <= low).unwrap_or(guess - 1);
    let mut edges = vec![edge(first)];
    while edges[edges.len() - 1] <= high {
        edges.push(edge(first + edges.len() as i64));
    }
    edges
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn edges_are_round_and_few_and_hold_every_value() {
        assert_eq!(number_edges(0.1, 0.3, 0.0)[..3], [0.1, 0.11, 0.12]);
        assert_eq!(number_edges(200.0, 202.0, 1.0), [200.0, 201.0, 202.0, 203.0]);
        let january = 1_704_067_200.0;
        assert_eq!(time_edges(january + 5.0, january + 2e7, DAY)[..2], [january, january + 31.0 * DAY as f64]);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut number = |digits: i32| (random.f64() - 0.3) * 10_f64.powi(random.i32(-digits..digits));
            let [a, b, c, d] = [number(300), number(300), number(18).round(), number(18).round()];
            for (low, high, is_time) in [(a.min(b), a.max(b), false), (a, a, false), (c.min(d), c.max(d), true)] {
                let edges = if is_time { time_edges(low, high, 1) } else { number_edges(low, high, 0.0) };
                assert!((2..=26).contains(&edges.len()) && edges.is_sorted_by(|a, b| a < b), "{low} {high} {edges:?}");
                assert!(edges[0] <= low && low < edges[1] && high < edges[edges.len() - 1], "{low} {high} {edges:?}");
            }
        }
    }
}
