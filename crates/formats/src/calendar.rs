//! Days and clock ticks as ISO 8601 text, over the whole range of their integers.

use arrow::datatypes::TimeUnit;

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

pub(crate) fn ticks_per_second(unit: TimeUnit) -> i64 {
    10i64.pow(fraction_digits(unit))
}

/// Writes the date `days` after 1970-01-01.
pub(crate) fn write_date(days: i64, out: &mut Vec<u8>) {
    // The calendar repeats every 400 years, which brings any day into chrono's range.
    const DAYS_PER_ERA: i64 = 146_097;
    use chrono::Datelike;
    let date = i32::try_from(days.rem_euclid(DAYS_PER_ERA)).ok().and_then(chrono::NaiveDate::from_epoch_days);
    let date = date.unwrap_or_default();
    let year = i64::from(date.year()) + days.div_euclid(DAYS_PER_ERA) * 400;
    match year {
        ..0 => out.push(b'-'),
        10_000.. => out.push(b'+'),
        _ => {}
    }
    write_padded(year.unsigned_abs(), 4, out);
    let ([a, b], [c, d]) = (last_digits(date.month().into()), last_digits(date.day().into()));
    out.extend_from_slice(&[b'-', a, b, b'-', c, d]);
}

/// Writes `hh:mm:ss`.
pub(crate) fn write_clock(seconds: u64, out: &mut Vec<u8>) {
    write_padded(seconds / 3600, 2, out);
    let ([a, b], [c, d]) = (last_digits(seconds / 60 % 60), last_digits(seconds % 60));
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
        (*digit, number) = (b'0' + (number % 10) as u8, number / 10);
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
