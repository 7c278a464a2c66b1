//! Dates and times in text.
//!
//! The calendar is chrono's, and only the spellings are read here, all in one pass. With Arrow's parser for ISO 8601,
//! converting a CSV of five columns, two of them timestamps, takes 1.2 to 1.3 times the CPU time. Filters use Arrow's,
//! as SQL does, and a test holds the two together.

use std::str::FromStr;

use arrow::datatypes::{IntervalMonthDayNano, TimeUnit};
use chrono::{Month, NaiveDate};
use tatami_runtime::{Error, Result};

use super::number::{leading_digits, scaled};
use crate::calendar::{DAYS_PER_ERA, NANOS_PER_SECOND, SECONDS_PER_DAY, fraction_digits, ticks_per_second};
use crate::word;

/// How to read a date such as `01/02/2024`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DateOrder {
    /// The day is first.
    Dmy,
    /// The month is first.
    Mdy,
}

impl FromStr for DateOrder {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_ascii_lowercase().as_str() {
            "dmy" => Ok(Self::Dmy),
            "mdy" => Ok(Self::Mdy),
            _ => Err(Error::usage(format_args!("the date order is \"dmy\" or \"mdy\", not {name:?}"))),
        }
    }
}

/// A date, perhaps with a time of day and an offset from UTC.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ParsedDateTime {
    pub days: i32,
    /// Nanoseconds since midnight.
    pub time: Option<i64>,
    /// Seconds east of UTC.
    pub offset: Option<i32>,
}

impl ParsedDateTime {
    /// With no `order`, only dates that start with the year or name their month are read.
    #[inline]
    pub fn parse(text: &[u8], order: Option<DateOrder>) -> Option<Self> {
        let mut text = Scanner(text);
        let days = text.iso_date().or_else(|| Some(text.date(order)?.to_epoch_days()))?;
        if text.0.is_empty() {
            return Some(Self { days, time: None, offset: None });
        }
        text.skip(b",");
        text.skip(b"Tt ")?;
        let time = Some(text.clock(false)?);
        let offset = if text.0.is_empty() { None } else { Some(text.offset()?) };
        text.0.is_empty().then_some(Self { days, time, offset })
    }

    /// Reads ISO 8601 with a sign before the year, as years before 0 and after 9999 are written.
    pub fn parse_far(text: &[u8]) -> Option<Self> {
        let [b'+' | b'-', digits @ ..] = text else { return None };
        let (year, rest) = text.split_at(1 + leading_digits(digits));
        let year: i64 = str::from_utf8(year).ok().filter(|year| year.len() > 4)?.parse().ok()?;
        // The calendar repeats every 400 years.
        let near = Self::parse(&[(2000 + year.rem_euclid(400)).to_string().as_bytes(), rest].concat(), None)?;
        let days = (year.div_euclid(400) - 5).checked_mul(DAYS_PER_ERA)?.checked_add(near.days.into())?;
        Some(Self { days: days.try_into().ok()?, ..near })
    }

    /// Whole seconds since 1970 on the clock as written.
    pub fn local_seconds(self) -> i64 {
        i64::from(self.days) * SECONDS_PER_DAY + self.time.unwrap_or(0) / NANOS_PER_SECOND
    }

    /// Since 1970 in UTC, if `unit` can hold it exactly.
    pub fn ticks(self, unit: TimeUnit) -> Option<i64> {
        let seconds = self.local_seconds() - i64::from(self.offset.unwrap_or(0));
        let fraction = nanos_as(self.time.unwrap_or(0) % NANOS_PER_SECOND, unit)?;
        (i128::from(seconds) * i128::from(ticks_per_second(unit)) + i128::from(fraction)).try_into().ok()
    }
}

/// A short cut to the days since 1970, for exactly `yyyy-mm-dd`.
#[inline(always)]
pub(crate) fn iso_date(text: &[u8]) -> Option<i32> {
    let [a, b, c, d, b'-', e, f, b'-', g, h] = *text else { return None };
    let number = word::digits(u64::from_le_bytes([a, b, c, d, e, f, g, h]), 8)?;
    let year = number / 10_000;
    let month = number / 100 % 100;
    let day = number % 100;
    Some(NaiveDate::from_ymd_opt(year.cast_signed(), month, day)?.to_epoch_days())
}

/// Nanoseconds since midnight. Unless `declared`, seconds or AM/PM are needed: `1:30` may be a score or a lap.
pub(crate) fn time_of_day(text: &[u8], declared: bool) -> Option<i64> {
    // A time in UTC is printed with a `Z`.
    let mut text = Scanner(text.strip_suffix(b"Z").filter(|_| declared).unwrap_or(text));
    text.clock(!declared).filter(|_| text.0.is_empty())
}

/// The ticks of an ISO 8601 duration in seconds, such as `-PT1.5S`.
pub(crate) fn duration(text: &[u8], unit: TimeUnit) -> Option<i64> {
    let (sign, unsigned) = text.strip_prefix(b"-").map_or((1, text), |rest| (-1, rest));
    let seconds = unsigned.strip_prefix(b"PT")?.strip_suffix(b"S")?;
    (sign * scaled(seconds, fraction_digits(unit).try_into().ok()?)?).try_into().ok()
}

/// An ISO 8601 duration in months, days and seconds, such as `P14M3DT0.5S`.
pub(crate) fn interval(text: &[u8]) -> Option<IntervalMonthDayNano> {
    let (months, rest) = str::from_utf8(text).ok()?.strip_prefix('P')?.split_once('M')?;
    let (days, seconds) = rest.strip_suffix('S')?.split_once("DT")?;
    let nanos = scaled(seconds.as_bytes(), 9)?.try_into().ok()?;
    Some(IntervalMonthDayNano::new(months.parse().ok()?, days.parse().ok()?, nanos))
}

/// `nanos` in `unit`, if nothing is lost.
pub(crate) fn nanos_as(nanos: i64, unit: TimeUnit) -> Option<i64> {
    let per_tick = NANOS_PER_SECOND / ticks_per_second(unit);
    (nanos % per_tick == 0).then_some(nanos / per_tick)
}

/// What is left of the text.
struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    #[inline]
    fn skip(&mut self, one_of: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| one_of.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    /// Takes at most `most` digits, and needs at least `least`.
    #[inline]
    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let (digits, rest) = self.0.split_at(leading_digits(&self.0[..self.0.len().min(most)]));
        self.0 = rest;
        (digits.len() >= least).then(|| digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
    }

    fn month_name(&mut self) -> Option<u32> {
        let (name, rest) =
            self.0.split_at(self.0.iter().take(10).take_while(|byte| byte.is_ascii_alphabetic()).count());
        let name = if name.eq_ignore_ascii_case(b"sept") { b"sep" } else { name };
        let month: Month = str::from_utf8(name).ok()?.parse().ok()?;
        self.0 = rest;
        self.skip(b".");
        Some(month.number_from_month())
    }

    /// Takes nothing unless it succeeds.
    #[inline]
    fn iso_date(&mut self) -> Option<i32> {
        let (date, rest) = self.0.split_at_checked(10)?;
        iso_date(date).inspect(|_| self.0 = rest)
    }

    fn date(&mut self, order: Option<DateOrder>) -> Option<NaiveDate> {
        let (year, month, day) = match leading_digits(self.0) {
            4 => {
                let year = self.number(4, 4)?;
                let separator = self.skip(b"-/.")?;
                // `2024.1.5` is a version.
                let least = if separator == b'.' { 2 } else { 1 };
                let month = self.number(least, 2)?;
                self.skip(&[separator])?;
                (year, month, self.number(least, 2)?)
            }
            0 => {
                let month = self.month_name()?;
                self.skip(b" -")?;
                let day = self.number(1, 2)?;
                self.skip(b",");
                self.skip(b" -")?;
                (self.number(4, 4)?, month, day)
            }
            _ => self.date_ending_in_year(order)?,
        };
        NaiveDate::from_ymd_opt(year.cast_signed(), month, day)
    }

    fn date_ending_in_year(&mut self, order: Option<DateOrder>) -> Option<(u32, u32, u32)> {
        let first = self.number(1, 2)?;
        let separator = self.skip(b"-/. ")?;
        let (month, day) = match (self.month_name(), order) {
            (Some(month), _) => (month, first),
            _ if separator == b' ' => return None,
            (None, Some(DateOrder::Dmy)) => (self.number(1, 2)?, first),
            (None, Some(DateOrder::Mdy)) => (first, self.number(1, 2)?),
            (None, None) => return None,
        };
        self.skip(&[separator])?;
        Some((self.number(4, 4)?, month, day))
    }

    fn clock(&mut self, needs_more_than_minutes: bool) -> Option<i64> {
        let mut hour = self.number(1, 2)?;
        self.skip(b":")?;
        let minute = self.number(2, 2)?;
        let mut second = None;
        let mut nanos = 0;
        if self.skip(b":").is_some() {
            second = Some(self.number(2, 2)?);
            if self.skip(b".,").is_some() {
                let digits = u32::try_from(leading_digits(self.0)).ok()?;
                nanos = self.number(1, 9)? * 10u32.pow(9u32.checked_sub(digits)?);
            }
        }
        if let [half @ (b'a' | b'A' | b'p' | b'P'), b'm' | b'M', rest @ ..] = self.0.trim_ascii_start() {
            hour =
                (1..=12).contains(&hour).then_some(hour % 12)? + if half.eq_ignore_ascii_case(&b'p') { 12 } else { 0 };
            self.0 = rest;
        } else if needs_more_than_minutes {
            second?;
        }
        let second = second.unwrap_or(0);
        let is_valid = hour < 24 && minute < 60 && second < 60;
        is_valid.then(|| i64::from(hour * 3600 + minute * 60 + second) * NANOS_PER_SECOND + i64::from(nanos))
    }

    fn offset(&mut self) -> Option<i32> {
        self.skip(b" ");
        if let b"Z" | b"z" | b"UTC" | b"GMT" = self.0 {
            self.0 = &[];
            return Some(0);
        }
        let sign = self.skip(b"+-")?;
        let hours = self.number(2, 2)?;
        let minutes = if self.skip(b":").is_none() && self.0.is_empty() { 0 } else { self.number(2, 2)? };
        let seconds = (hours < 24 && minutes < 60).then_some(hours * 3600 + minutes * 60)?.cast_signed();
        Some(if sign == b'-' { -seconds } else { seconds })
    }
}

#[cfg(test)]
mod tests {
    use arrow::compute::kernels::cast_utils::string_to_datetime;

    use super::*;

    fn seconds(text: &str, order: Option<DateOrder>) -> Option<i64> {
        ParsedDateTime::parse(text.as_bytes(), order)?.ticks(TimeUnit::Second)
    }

    #[test]
    fn spellings_of_one_moment_agree() {
        let spellings = [
            "2024-02-01T15:04:00",
            "2024/2/1 15:04",
            "01.02.2024 15:04:00.000",
            "1-Feb-2024 3:04 PM",
            "February 1, 2024, 3:04pm",
            "2024-02-01 17:34:00+02:30",
            "2024-02-01 15:04:00 UTC",
        ];
        for text in spellings {
            assert_eq!(seconds(text, Some(DateOrder::Dmy)), Some(1_706_799_840), "{text}");
        }
    }

    #[test]
    fn the_short_cut_agrees_with_the_calendar() {
        for days in (-719_000..2_900_000).step_by(97) {
            let text = NaiveDate::from_epoch_days(days).unwrap().to_string();
            assert_eq!(ParsedDateTime::parse(text.as_bytes(), None).unwrap().days, days, "{text}");
        }
    }

    #[test]
    fn iso_8601_is_read_as_filters_read_it() {
        let clocks = ["T00:00", " 12:30", "T23:59:59", " 12:30:15.5", "T12:30:15.123456789"];
        let offsets = ["", "Z", "+01", "-0330", "+05:45", " UTC"];
        for date in ["1969-12-31", "2024-02-29", "2100-03-01"] {
            let timestamps = clocks.iter().flat_map(|clock| offsets.map(|offset| format!("{date}{clock}{offset}")));
            for text in timestamps.chain([date.to_owned()]) {
                let ours = ParsedDateTime::parse(text.as_bytes(), None).unwrap().ticks(TimeUnit::Nanosecond);
                assert_eq!(ours, string_to_datetime(&chrono::Utc, &text).unwrap().timestamp_nanos_opt(), "{text}");
            }
        }
    }

    #[test]
    fn no_day_swaps_with_a_month() {
        assert_eq!(seconds("01/02/2024", None), None);
        assert_eq!(seconds("13/02/2024", Some(DateOrder::Mdy)), None);
        assert_eq!(seconds("02/01/2024", Some(DateOrder::Mdy)), seconds("2024-02-01", None));
    }

    #[test]
    fn what_is_not_a_moment_is_refused() {
        for text in ["2023-02-29", "2024.1.5", "2024-02-011", "2024-02-01T24:00", "2024-02-01 10:00:00.5", "May 5"] {
            assert_eq!(seconds(text, Some(DateOrder::Dmy)), None, "{text}");
        }
    }
}
