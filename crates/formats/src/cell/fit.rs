//! The type that a table's column needs in order to take some more values, which are given as text.

use arrow::datatypes::{DataType, TimeUnit};
use foldhash::HashSet;
use tatami_expr::schema::common_type;
use xxhash_rust::xxh3::xxh3_64;

use super::column::moment;
use super::number::{self, Digits, FloatWidth};
use super::{ColumnBuilder, Spelling, time};

const UNITS: [TimeUnit; 4] = [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
/// The most digits that a decimal type holds.
const MAX_DIGITS: i32 = 76;
/// Dictionary keys of 32 bits number more values than a batch has.
const MAX_COUNTED_VALUES: usize = 1 << 16;

/// A type that starts as the table's, and widens as little as it can. A value that no wider type would hold, such as a
/// word among numbers, leaves it as it is: reading that value is then an error that names its line.
pub(crate) struct Fit {
    expected: DataType,
    /// A column of the type that holds the values so far. It is only asked whether it would take one.
    probe: ColumnBuilder,
    can_widen: bool,
    /// The hashes of the values, if the column is a dictionary whose keys may be too few for them.
    distinct: Option<HashSet<u64>>,
}

impl Fit {
    /// `None` if text cannot be read as `expected`.
    pub fn new(expected: &DataType, spelling: Spelling) -> Option<Self> {
        let (values, has_narrow_keys) = match expected {
            DataType::Dictionary(keys, values) => (&**values, keys.primitive_width() < Some(4)),
            DataType::RunEndEncoded(_, values) => (values.data_type(), false),
            other => (other, false),
        };
        Some(Self {
            expected: expected.clone(),
            probe: ColumnBuilder::new(values, spelling).ok().filter(|_| !values.is_null())?,
            can_widen: (values.is_numeric() && *values != DataType::Float64) || values.is_temporal(),
            distinct: has_narrow_keys.then(HashSet::default),
        })
    }

    /// An empty column of the values' type.
    pub fn column(&self) -> &ColumnBuilder {
        &self.probe
    }

    fn spelling(&self) -> Spelling {
        self.probe.spelling()
    }

    pub fn observe(&mut self, text: &[u8]) {
        if let Some(distinct) = self.distinct.as_mut().filter(|distinct| distinct.len() <= MAX_COUNTED_VALUES) {
            distinct.insert(xxh3_64(text));
        }
        if !self.can_widen {
            return;
        }
        if self.probe.push(text).is_some() {
            self.probe.truncate(0);
        } else if let Some(mut wider) = self.own_type(text).and_then(|own| self.widened_by(&own))
            && wider.push(text).is_some()
        {
            self.probe = wider;
        }
    }

    pub fn merge(&mut self, other: Self) {
        if let Some(wider) = self.widened_by(other.probe.data_type()) {
            self.probe = wider;
        }
        if let (Some(ours), Some(theirs)) = (&mut self.distinct, other.distinct) {
            ours.extend(theirs.into_iter().take(MAX_COUNTED_VALUES + 1 - ours.len().min(MAX_COUNTED_VALUES)));
        }
    }

    pub fn data_type(&self) -> DataType {
        let values = self.probe.data_type().clone();
        match &self.expected {
            DataType::Dictionary(keys, _) => {
                let count = self.distinct.as_ref().map_or(0, HashSet::len);
                let needed = integer_type(count as i128 - 1, keys.is_unsigned_integer());
                let keys =
                    needed.filter(|_| count > 0).and_then(|needed| common_type(keys, &needed)).unwrap_or(*keys.clone());
                DataType::Dictionary(keys.into(), values.into())
            }
            DataType::RunEndEncoded(_, expected) if *expected.data_type() == values => self.expected.clone(),
            _ => values,
        }
    }

    fn widened_by(&self, other: &DataType) -> Option<ColumnBuilder> {
        ColumnBuilder::new(&common_type(self.probe.data_type(), other)?, self.spelling()).ok()
    }

    /// The narrowest type of the column's kind that holds `text`.
    fn own_type(&self, text: &[u8]) -> Option<DataType> {
        let finest_needed = |holds: &dyn Fn(TimeUnit) -> bool| UNITS.into_iter().find(|&unit| holds(unit));
        match self.probe.data_type() {
            DataType::Date32 | DataType::Date64 if !self.spelling().is_key => {
                let moment = moment(text, self.spelling())?;
                // Microseconds, as for any timestamps that are read from text.
                let unit = finest_needed(&|unit| unit >= TimeUnit::Microsecond && moment.ticks(unit).is_some())?;
                Some(DataType::Timestamp(unit, moment.offset.map(|_| "UTC".into())))
            }
            DataType::Timestamp(_, zone) => {
                let moment = moment(text, self.spelling())?;
                Some(DataType::Timestamp(finest_needed(&|unit| moment.ticks(unit).is_some())?, zone.clone()))
            }
            DataType::Time32(_) | DataType::Time64(_) => {
                let nanos = time::time_of_day(text, true)?;
                let unit = finest_needed(&|unit| time::nanos_as(nanos, unit).is_some())?;
                Some(if unit < TimeUnit::Microsecond { DataType::Time32(unit) } else { DataType::Time64(unit) })
            }
            DataType::Duration(_) => {
                finest_needed(&|unit| time::duration(text, unit).is_some()).map(DataType::Duration)
            }
            current if current.is_numeric() => self.own_number_type(text),
            _ => None,
        }
    }

    fn own_number_type(&self, text: &[u8]) -> Option<DataType> {
        let current = self.probe.data_type();
        let spelling = self.spelling();
        let mut plain = text.to_vec();
        if let Some(mark) = spelling.decimal {
            number::ungroup(text, mark, &mut plain)?;
        }
        if current.is_floating() {
            let is_single = FloatWidth::Single.read(&plain).is_some();
            return Some(if is_single { DataType::Float32 } else { DataType::Float64 });
        }
        if current.is_integer() {
            let whole = number::scaled(&plain, 0).and_then(|whole| integer_type(whole, current.is_unsigned_integer()));
            return whole.or((!spelling.is_key).then_some(DataType::Float64));
        }
        let digits = Digits::of(&plain)?;
        let scale = digits.scale().max(0);
        let precision = Some((digits.whole_digits().max(0) + scale).max(1)).filter(|&digits| digits <= MAX_DIGITS)?;
        // The width is the narrowest, so that the table's stands unless the digits need more.
        Some(DataType::Decimal32(precision.try_into().ok()?, scale.try_into().ok()?))
    }
}

/// The narrowest type that holds `value`, among the unsigned ones if that is wanted and possible.
fn integer_type(value: i128, prefers_unsigned: bool) -> Option<DataType> {
    use DataType as D;
    let signed = [(D::Int8, 7), (D::Int16, 15), (D::Int32, 31), (D::Int64, 63)];
    let unsigned = [(D::UInt8, 8), (D::UInt16, 16), (D::UInt32, 32), (D::UInt64, 64)];
    let signed = signed.into_iter().find(|(_, bits)| matches!(value >> bits, 0 | -1));
    let unsigned = unsigned.into_iter().find(|(_, bits)| value >> bits == 0);
    let found = if prefers_unsigned { unsigned.or(signed) } else { signed.or(unsigned) };
    found.map(|(data_type, _)| data_type)
}
