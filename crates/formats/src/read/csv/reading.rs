//! The ways in which a cell can be read as something other than text.

use arrow::datatypes::{DataType, TimeUnit};

use crate::cell::Spelling;
use crate::cell::number::{self, DecimalMark};
use crate::cell::time::{self, DateOrder, ParsedDateTime};

/// One way to read a cell: a type, and the decimal mark or order of dates that it is written with.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CellReading {
    Boolean,
    Integer(Option<DecimalMark>),
    Unsigned,
    Float(Option<DecimalMark>),
    Time(TimeUnit),
    Date(DateOrder),
    Timestamp { order: DateOrder, unit: TimeUnit, is_zoned: bool },
}

const fn timestamp(order: DateOrder, unit: TimeUnit, is_zoned: bool) -> CellReading {
    CellReading::Timestamp { order, unit, is_zoned }
}

/// Every reading, in order of preference. A column gets the first that fits all its cells.
const READINGS: [CellReading; 20] = {
    use DateOrder::{Dmy, Mdy};
    use DecimalMark::{Comma, Point};
    use TimeUnit::{Microsecond, Nanosecond};
    [
        CellReading::Integer(None),
        CellReading::Unsigned,
        CellReading::Float(None),
        CellReading::Integer(Some(Point)),
        CellReading::Integer(Some(Comma)),
        CellReading::Float(Some(Point)),
        CellReading::Float(Some(Comma)),
        CellReading::Boolean,
        CellReading::Time(Microsecond),
        CellReading::Time(Nanosecond),
        CellReading::Date(Dmy),
        CellReading::Date(Mdy),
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

/// The mask with a bit for each of [`READINGS`] that matches the pattern, worked out at compile time.
macro_rules! mask {
    ($pattern:pat) => {{
        let mut mask = 0;
        let mut bit = 0;
        while bit < READINGS.len() {
            if matches!(READINGS[bit], $pattern) {
                mask |= 1 << bit;
            }
            bit += 1;
        }
        mask
    }};
}

const NUMBERS: u32 = mask!(CellReading::Integer(_) | CellReading::Unsigned | CellReading::Float(_));
const UNSIGNED: u32 = mask!(CellReading::Unsigned);
/// Floats as programs write them, and with grouped thousands.
const POINT_FLOATS: u32 = mask!(CellReading::Float(None | Some(DecimalMark::Point)));
const DATES: u32 = mask!(CellReading::Date(_));
const MICROSECONDS: u32 = mask!(CellReading::Timestamp { unit: TimeUnit::Microsecond, .. });
const NANOSECONDS: u32 = mask!(CellReading::Timestamp { unit: TimeUnit::Nanosecond, .. });
const ZONED_TIMESTAMPS: u32 = mask!(CellReading::Timestamp { is_zoned: true, .. });
const LOCAL_TIMESTAMPS: u32 = mask!(CellReading::Timestamp { is_zoned: false, .. });

/// How many whole days from 1970 a 64-bit count of nanoseconds reaches.
const NANOSECOND_DAYS: i32 = 106_751;

impl CellReading {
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

    /// The decimal mark that this reading assumes. A plain integer assumes none.
    pub fn mark(self) -> Option<DecimalMark> {
        if self == Self::Float(None) { Some(DecimalMark::Point) } else { self.spelling().decimal }
    }

    pub fn order(self) -> Option<DateOrder> {
        if let Self::Date(order) | Self::Timestamp { order, .. } = self { Some(order) } else { None }
    }
}

/// A set of readings. Bit `i` stands for `READINGS[i]`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct CellReadings(u32);

impl CellReadings {
    pub const ALL: Self = Self((1 << READINGS.len()) - 1);
    pub const NONE: Self = Self(0);
    /// Integers as programs write them.
    pub const PLAIN_INTEGERS: Self = Self(mask!(CellReading::Integer(None) | CellReading::Unsigned));

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn numbers(self) -> Self {
        Self(self.0 & NUMBERS)
    }

    pub fn first(self) -> Option<CellReading> {
        READINGS.get(self.0.trailing_zeros() as usize).copied()
    }

    pub fn iter(self) -> impl Iterator<Item = CellReading> {
        READINGS.into_iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1).map(|(_, reading)| reading)
    }

    pub fn filter(self, mut keep: impl FnMut(CellReading) -> bool) -> Self {
        let mut kept = 0;
        let mut untried = self.0;
        while untried != 0 {
            let bit = untried.trailing_zeros();
            kept |= u32::from(keep(READINGS[bit as usize])) << bit;
            untried &= untried - 1;
        }
        Self(kept)
    }

    /// The readings in this set that fit `text`. Plain numbers and ISO dates take a short cut.
    #[inline]
    pub fn of(self, text: &[u8]) -> Self {
        if self.0 & NUMBERS != 0 {
            if let Some(integer) = number::integer(text).filter(|&integer| number::fits_float(integer)) {
                return Self(self.0 & NUMBERS & if integer < 0 { !UNSIGNED } else { NUMBERS });
            } else if self.0 & !POINT_FLOATS == 0 && number::float(text).is_some() {
                return self;
            }
        } else if time::iso_date(text).is_some_and(|days| days.abs() < NANOSECOND_DAYS) {
            return Self(self.0 & (DATES | LOCAL_TIMESTAMPS));
        } else if let Some(moment) = ParsedDateTime::parse(text, None) {
            let held = |unit, readings| if moment.ticks(unit).is_some() { readings } else { 0 };
            let units = held(TimeUnit::Microsecond, MICROSECONDS) | held(TimeUnit::Nanosecond, NANOSECONDS);
            let timestamps = if moment.offset.is_some() { ZONED_TIMESTAMPS } else { LOCAL_TIMESTAMPS };
            let dates = if moment.time.is_none() { DATES } else { 0 };
            return Self(self.0 & ((timestamps & units) | dates));
        }
        self.tried_on(text)
    }

    /// The same as [`Self::of`], by trying each reading in turn.
    fn tried_on(self, text: &[u8]) -> Self {
        let mut respelled = Vec::new();
        let mut moments = [None, None];
        let mut moment = |order| {
            *moments[usize::from(order == DateOrder::Mdy)]
                .get_or_insert_with(|| ParsedDateTime::parse(text, Some(order)))
        };
        // What is a float as it stands is one with its thousands grouped, too.
        let is_float = self.0 & NUMBERS != 0 && number::float(text).is_some();
        self.filter(|reading| match reading {
            CellReading::Float(None) => is_float,
            CellReading::Float(Some(DecimalMark::Point)) if is_float => true,
            CellReading::Integer(mark) | CellReading::Float(mark) => {
                let plain = match mark {
                    Some(mark) => number::ungroup(text, mark, &mut respelled).map(|()| &respelled[..]),
                    None => Some(text),
                };
                plain.is_some_and(|plain| match reading {
                    CellReading::Integer(_) => {
                        number::integer(plain).is_some_and(|integer| i64::try_from(integer).is_ok())
                    }
                    _ => number::float(plain).is_some(),
                })
            }
            CellReading::Unsigned => number::integer(text).is_some_and(|integer| integer >= 0),
            CellReading::Boolean => number::boolean(text).is_some(),
            CellReading::Time(unit) => {
                time::time_of_day(text, false).and_then(|nanos| time::nanos_as(nanos, unit)).is_some()
            }
            CellReading::Date(order) => moment(order).is_some_and(|moment| moment.time.is_none()),
            CellReading::Timestamp { order, unit, is_zoned } => {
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
            let readings = CellReadings::ALL.tried_on(first.as_bytes());
            for next in numbers.iter().chain(&moments) {
                assert!(readings.of(next.as_bytes()) == readings.tried_on(next.as_bytes()), "{first}, {next}");
            }
        }
    }
}
