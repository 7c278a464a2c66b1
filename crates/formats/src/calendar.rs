//! Days and clock ticks as ISO 8601 text, over the whole range of their integers.
//!
//! The calendar is chrono's, and only the digits are written here. With chrono's own printing, exporting TPC-H
//! `lineitem` as CSV takes 1.3 times the CPU time, and a table of five columns, two of them timestamps, 1.8 times.

use arrow::datatypes::TimeUnit;
use chrono::{Datelike, NaiveDate};

/// The calendar repeats every 400 years, which are called an era.
pub(crate) const DAYS_PER_ERA: i64 = 146_097;
pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
pub(crate) const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// How many digits of a second `unit` keeps.
pub(crate) fn fraction_digits(unit: TimeUnit) -> u32 {
    match unit {
        TimeUnit::Second => 0,
        TimeUnit::Millisecond => 3,
        TimeUnit::Microsecond => 6,
        TimeUnit::Nanosecond => 9,
    }
}

#[inline]
pub(crate) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

/// The year, month and day. chrono covers fewer years than Arrow does, so it is asked for the same day of a near era.
#[inline]
fn civil(days: i64) -> (i64, u64, u64) {
    let eras = days.div_euclid(DAYS_PER_ERA);
    let near_days = i32::try_from(days.rem_euclid(DAYS_PER_ERA)).ok();
    // Every day in the 400 years from 1970 is one that chrono has, so the default is never used.
    let near = near_days.and_then(NaiveDate::from_epoch_days).unwrap_or_default();
    (i64::from(near.year()) + 400 * eras, near.month().into(), near.day().into())
}

/// Writes the date `days` after 1970-01-01.
pub(crate) fn write_date(days: i64, out: &mut Vec<u8>) {
    let (year, month, day) = civil(days);
    match year {
        ..0 => out.push(b'-'),
        10_000.. => out.push(b'+'),
        _ => {}
    }
    write_padded(year.unsigned_abs(), 4, out);
    let [a, b] = last_digits(month);
    let [c, d] = last_digits(day);
    out.extend_from_slice(&[b'-', a, b, b'-', c, d]);
}

/// Writes `hh:mm:ss`.
pub(crate) fn write_clock(seconds: u64, out: &mut Vec<u8>) {
    write_padded(seconds / 3600, 2, out);
    let [a, b] = last_digits(seconds / 60 % 60);
    let [c, d] = last_digits(seconds % 60);
    out.extend_from_slice(&[b':', a, b, b':', c, d]);
}

/// Writes `Z` or `+hh:mm`.
pub(crate) fn write_offset(seconds: i32, out: &mut Vec<u8>) {
    if seconds == 0 {
        return out.push(b'Z');
    }
    out.push(if seconds < 0 { b'-' } else { b'+' });
    let minutes = u64::from(seconds.unsigned_abs() / 60);
    write_padded(minutes / 60, 2, out);
    out.push(b':');
    write_padded(minutes % 60, 2, out);
}

#[inline]
fn last_digits<const N: usize>(mut number: u64) -> [u8; N] {
    let mut digits = [0; N];
    for digit in digits.iter_mut().rev() {
        *digit = b'0' + (number % 10) as u8;
        number /= 10;
    }
    digits
}

#[inline]
pub(crate) fn write_padded(number: u64, width: usize, out: &mut Vec<u8>) {
    // Copies of a known length need no call.
    match (width, number) {
        (2, ..100) => return out.extend_from_slice(&last_digits::<2>(number)),
        (4, ..10_000) => return out.extend_from_slice(&last_digits::<4>(number)),
        _ => {}
    }
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number).as_bytes();
    out.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    out.extend_from_slice(digits);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_written_as_chrono_writes_them() {
        for days in (-90_000_000..90_000_000).step_by(9973).chain(-30_000..50_000) {
            let mut text = Vec::new();
            write_date(days.into(), &mut text);
            assert_eq!(text, NaiveDate::from_epoch_days(days).unwrap().to_string().as_bytes());
        }
    }

    #[test]
    fn dates_beyond_chrono_are_written() {
        for (days, expected) in [(i32::MIN, "-5877641-06-23"), (i32::MAX, "+5881580-07-11")] {
            let mut text = Vec::new();
            write_date(days.into(), &mut text);
            assert_eq!(text, expected.as_bytes());
        }
    }
}
