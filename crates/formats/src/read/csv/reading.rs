//! The ways in which a cell can be read as something other than text.

use arrow::datatypes::{DataType, TimeUnit};

use crate::cell::Spelling;
use crate::cell::number::{self, DecimalMark};
use crate::cell::time::{self, DateOrder, Moment};

/// A type and a spelling.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Boolean,
    Integer(Option<DecimalMark>),
    Unsigned,
    Float(Option<DecimalMark>),
    Time(TimeUnit),
    Date(DateOrder),
    Timestamp { order: DateOrder, unit: TimeUnit, is_zoned: bool },
}

const fn timestamp(order: DateOrder, unit: TimeUnit, is_zoned: bool) -> Reading {
    Reading::Timestamp { order, unit, is_zoned }
}

/// A column gets the first that fits all its cells.
const READINGS: [Reading; 20] = {
    use DateOrder::{Dmy, Mdy};
    use DecimalMark::{Comma, Point};
    use TimeUnit::{Microsecond, Nanosecond};
    [
        Reading::Integer(None),
        Reading::Unsigned,
        Reading::Float(None),
        Reading::Integer(Some(Point)),
        Reading::Integer(Some(Comma)),
        Reading::Float(Some(Point)),
        Reading::Float(Some(Comma)),
        Reading::Boolean,
        Reading::Time(Microsecond),
        Reading::Time(Nanosecond),
        Reading::Date(Dmy),
        Reading::Date(Mdy),
        timestamp(Dmy, Microsecond, false),
        timestamp(Mdy, Microsecond, false),
        timestamp(Dmy, Microsecond, true),
        timestamp(Mdy, Microsecond, true),
        timestamp(Dmy, Nanosecond, false),
        timestamp(Mdy, Nanosecond, false),
        timestamp(Dmy, Nanosecond, true),
        timestamp(Mdy, Nanosecond, true),
    ]
};

/// The first seven.
const NUMBERS: u32 = 0b111_1111;
const UNSIGNED: u32 = 0b10;
/// Floats as programs write them, and with grouped thousands.
const POINT_FLOATS: u32 = 0b10_0100;
const DATES: u32 = 0b11 << 10;
/// The timestamps with no zone. Those with one are each two bits further on.
const MICROSECONDS: u32 = 0b11 << 12;
const NANOSECONDS: u32 = 0b11 << 16;
/// How far from 1970 nanoseconds reach.
const NANOSECOND_DAYS: i32 = 106_751;

impl Reading {
    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer(_) => DataType::Int64,
            Self::Unsigned => DataType::UInt64,
            Self::Float(_) => DataType::Float64,
            Self::Time(unit) => DataType::Time64(unit),
            Self::Date(_) => DataType::Date32,
            Self::Timestamp { unit, is_zoned, .. } => DataType::Timestamp(unit, is_zoned.then(|| "UTC".into())),
        }
    }

    pub fn spelling(self) -> Spelling {
        let decimal = if let Self::Integer(mark) | Self::Float(mark) = self { mark } else { None };
        Spelling { decimal, order: self.order(), ..Spelling::default() }
    }

    /// The decimal mark that it takes a stand on.
    pub fn mark(self) -> Option<DecimalMark> {
        if self == Self::Float(None) { Some(DecimalMark::Point) } else { self.spelling().decimal }
    }

    pub fn order(self) -> Option<DateOrder> {
        if let Self::Date(order) | Self::Timestamp { order, .. } = self { Some(order) } else { None }
    }
}

/// Some of the readings, a bit each.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Readings(u32);

impl Readings {
    pub const ALL: Self = Self((1 << READINGS.len()) - 1);
    pub const NONE: Self = Self(0);
    /// Integers as programs write them.
    pub const PLAIN_INTEGERS: Self = Self(0b11);

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn numbers(self) -> Self {
        Self(self.0 & NUMBERS)
    }

    pub fn first(self) -> Option<Reading> {
        READINGS.get(self.0.trailing_zeros() as usize).copied()
    }

    pub fn iter(self) -> impl Iterator<Item = Reading> {
        READINGS.into_iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, reading)| reading)
    }

    pub fn filter(self, mut keep: impl FnMut(Reading) -> bool) -> Self {
        let (mut kept, mut untried) = (0, self.0);
        while untried != 0 {
            let bit = untried.trailing_zeros();
            kept |= u32::from(keep(READINGS[bit as usize])) << bit;
            untried &= untried - 1;
        }
        Self(kept)
    }

    /// Those that fit `text`. What programs write is told at once.
    #[inline]
    pub fn of(self, text: &[u8]) -> Self {
        if self.0 & NUMBERS != 0 {
            if let Some(integer) = number::integer(text).filter(|&integer| number::fits_float(integer)) {
                return Self(self.0 & NUMBERS & if integer < 0 { !UNSIGNED } else { NUMBERS });
            } else if self.0 & !POINT_FLOATS == 0 && number::float(text).is_some() {
                return self;
            }
        } else if time::iso_date(text).is_some_and(|days| days.abs() < NANOSECOND_DAYS) {
            return Self(self.0 & (DATES | MICROSECONDS | NANOSECONDS));
        } else if let Some(moment) = Moment::parse(text, None) {
            let held = |unit, readings| if moment.ticks(unit).is_some() { readings } else { 0 };
            let timestamps = held(TimeUnit::Microsecond, MICROSECONDS) | held(TimeUnit::Nanosecond, NANOSECONDS);
            let timestamps = if moment.offset.is_some() { timestamps << 2 } else { timestamps };
            return Self(self.0 & if moment.time.is_none() { timestamps | DATES } else { timestamps });
        }
        self.tried_on(text)
    }

    fn tried_on(self, text: &[u8]) -> Self {
        let mut respelled = Vec::new();
        let mut moments = [None, None];
        let mut moment = |order| {
            *moments[usize::from(order == DateOrder::Mdy)].get_or_insert_with(|| Moment::parse(text, Some(order)))
        };
        // What is a float as it stands is one with its thousands grouped, too.
        let is_float = self.0 & NUMBERS != 0 && number::float(text).is_some();
        self.filter(|reading| match reading {
            Reading::Float(None) => is_float,
            Reading::Float(Some(DecimalMark::Point)) if is_float => true,
            Reading::Integer(mark) | Reading::Float(mark) => {
                let plain = match mark {
                    Some(mark) => number::ungroup(text, mark, &mut respelled).map(|()| &respelled[..]),
                    None => Some(text),
                };
                plain.is_some_and(|plain| match reading {
                    Reading::Integer(_) => number::integer(plain).is_some_and(|integer| i64::try_from(integer).is_ok()),
                    _ => number::float(plain).is_some(),
                })
            }
            Reading::Unsigned => number::integer(text).is_some_and(|integer| integer >= 0),
            Reading::Boolean => number::boolean(text).is_some(),
            Reading::Time(unit) => {
                time::time_of_day(text, false).and_then(|nanos| time::nanos_as(nanos, unit)).is_some()
            }
            Reading::Date(order) => moment(order).is_some_and(|moment| moment.time.is_none()),
            Reading::Timestamp { order, unit, is_zoned } => {
                moment(order).is_some_and(|moment| moment.offset.is_some() == is_zoned && moment.ticks(unit).is_some())
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_short_cuts_agree_with_trying_every_reading() {
        let numbers = ["7", "-7", "1.5", "1.234", "1,5", "1e3", "007", "9007199254740993", "true", "10:30:00"];
        let moments = ["2024-01-31", "9999-12-31", "01/02/2024", "1 Feb 2024 10:30", "2024-01-31T10:30:00.123456789Z"];
        for first in numbers.iter().chain(&moments) {
            let readings = Readings::ALL.tried_on(first.as_bytes());
            for next in numbers.iter().chain(&moments) {
                assert!(readings.of(next.as_bytes()) == readings.tried_on(next.as_bytes()), "{first}, {next}");
            }
        }
    }
}
