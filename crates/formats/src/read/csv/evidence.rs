//! What the cells of CSV files say about their columns' types, and the types that follow.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use foldhash::HashMap;
use tatami_runtime::{Argument, Error, Message, Place, Result, message, option};

use super::advice::may_be_serial;
use super::dialect::{Dialect, Heading};
use super::guide::CsvGuide;
use super::reading::{CellReading, CellReadings};
use crate::cell::time::ParsedDateTime;
use crate::cell::{DateOrder, DecimalMark, Spelling, number};
use crate::read::ReadContext;
use crate::read::context::excerpt;
use crate::word;

/// The columns of CSV inputs.
pub(crate) struct CsvLayout {
    pub schema: SchemaRef,
    /// By name: the place in the schema, and how the values are written.
    pub(super) columns: HashMap<String, (usize, Spelling)>,
    /// By column name, what the user should know when it is read.
    pub(super) notes: Vec<(String, Message)>,
    /// Those of the files that were looked at.
    pub(super) delimiters: Vec<u8>,
}

/// What the cells seen so far say about the type of each column, in order of first appearance.
#[derive(Default)]
pub(crate) struct CsvEvidence {
    pub(super) columns: Vec<ColumnEvidence>,
    pub(super) rows: u64,
    delimiters: Vec<u8>,
}

pub(super) struct ColumnEvidence {
    pub name: String,
    is_unnamed: bool,
    delimiter: u8,
    readings: CellReadings,
    /// If the table that the rows will join has a type for the column. The readings then only say how it is written.
    guide: Option<CsvGuide>,
    is_key: bool,
    pub values: u64,
    /// How many values start and end as numbers and dates do.
    pub numeric_values: u64,
    pub all_may_be_serials: bool,
    has_empty_text: bool,
    has_comma: bool,
    /// Whether its doubtful values are from files with commas and files with semicolons. Those come from different
    /// locales, so the decimal mark of one says nothing of the other's.
    has_two_locales: bool,
    /// The first value that the decimal mark or the order of dates would change.
    doubtful: Option<Example>,
    /// The value that left no reading.
    pub odd: Option<Example>,
    /// The first value that is a number only as an amount, such as `$5`. The readings are those of the bare numbers.
    pub amount: Option<Example>,
}

/// A value, and its file and line.
pub(super) struct Example {
    pub text: Vec<u8>,
    pub file: Arc<str>,
    pub line: u64,
}

impl CsvEvidence {
    pub(super) fn new(dialect: &Dialect, context: &ReadContext) -> Self {
        let column = |heading: &Heading| {
            let is_key = context.is_key(&heading.name);
            let guide = context.expected(&heading.name).map(|field| CsvGuide::new(field, is_key));
            let readings = match &guide {
                Some(guide) if !guide.has_conventions() => CellReadings::NONE,
                None if is_key => CellReadings::PLAIN_INTEGERS,
                _ => CellReadings::ALL,
            };
            ColumnEvidence {
                name: heading.name.clone(),
                is_unnamed: heading.is_unnamed,
                delimiter: dialect.syntax.delimiter,
                readings,
                guide,
                is_key,
                values: 0,
                numeric_values: 0,
                all_may_be_serials: true,
                has_empty_text: false,
                has_comma: false,
                has_two_locales: false,
                doubtful: None,
                odd: None,
                amount: None,
            }
        };
        Self {
            columns: dialect.columns.iter().map(column).collect(),
            rows: 0,
            delimiters: vec![dialect.syntax.delimiter],
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.rows += other.rows;
        for delimiter in other.delimiters {
            if !self.delimiters.contains(&delimiter) {
                self.delimiters.push(delimiter);
            }
        }
        let places: HashMap<&str, usize> = self.columns.iter().map(|column| &*column.name).zip(0..).collect();
        let places: Vec<_> = other.columns.iter().map(|column| places.get(&*column.name).copied()).collect();
        for (place, column) in places.into_iter().zip(other.columns) {
            match place {
                Some(place) => self.columns[place].merge(column),
                None => self.columns.push(column),
            }
        }
    }

    /// Fails where a column can be read in two ways and nothing says which.
    pub fn layout(mut self, context: &ReadContext) -> Result<CsvLayout> {
        self.columns.retain(|column| !column.is_unnamed || column.values > 0);
        let options = &context.options.csv;
        if options.decimal.is_none() {
            self.columns.iter_mut().for_each(ColumnEvidence::drop_unlikely);
        }
        // One file has one convention, so a column that leaves no doubt speaks for the others.
        let mark =
            options.decimal.or_else(|| sole(self.columns.iter().filter_map(|column| column.sole(CellReading::mark))));
        let order = options
            .date_order
            .or_else(|| sole(self.columns.iter().filter_map(|column| column.sole(CellReading::order))));

        let mut fields = Vec::new();
        let mut columns = HashMap::default();
        let mut notes = Vec::new();
        for mut column in self.columns {
            let reading = column.choose(mark, order, context);
            if let Some(guide) = column.guide.take() {
                let spelling = column.expected_spelling(&guide, reading?, (mark, order), context);
                columns.insert(column.name, (fields.len(), spelling));
                fields.push(guide.into_field(spelling, self.rows));
                continue;
            }
            let (data_type, spelling) = match context.declared(&column.name) {
                Some(declared) if declared.is_numeric() || declared.is_temporal() => {
                    let found = reading?.filter(|_| column.values > 0).map(CellReading::spelling).unwrap_or_default();
                    let decimal = found.decimal.or(options.decimal).filter(|_| declared.is_numeric());
                    let order = found.order.filter(|_| column.doubtful.is_some()).or(order);
                    let amounts = declared.is_numeric();
                    (declared.clone(), Spelling { decimal, order, declared: true, amounts, ..Spelling::default() })
                }
                Some(declared) => (declared.clone(), Spelling { declared: true, ..Spelling::default() }),
                None if column.values == 0 && !column.has_empty_text => (DataType::Null, Spelling::default()),
                None if column.amount.is_some() => (DataType::Utf8, Spelling::default()),
                None => match reading?.filter(|_| column.values > 0) {
                    Some(reading) => (reading.data_type(), column.spelling(reading, order)),
                    None => (DataType::Utf8, Spelling::default()),
                },
            };
            if !spelling.declared {
                notes.extend(column.advice(&data_type).map(|note| (column.name.clone(), note)));
            }
            columns.insert(column.name.clone(), (fields.len(), spelling));
            fields.push(Field::new(column.name, data_type, true));
        }
        Ok(CsvLayout { schema: Arc::new(Schema::new(fields)), columns, notes, delimiters: self.delimiters })
    }
}

/// The one value, if all are the same.
fn sole<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}

impl ColumnEvidence {
    /// Takes a cell that is not null. `place` names its file and line.
    pub fn observe(&mut self, text: &[u8], place: impl Fn() -> (Arc<str>, u64)) {
        if let Some(guide) = &mut self.guide {
            guide.observe(text);
        }
        if self.is_key && !self.readings.is_empty() && !number::is_printed_integer(text) {
            self.readings = CellReadings::NONE;
        }
        let text = text.trim_ascii();
        let (Some(first), Some(last)) = (text.first(), text.last()) else { return self.has_empty_text = true };
        self.values += 1;
        self.numeric_values += u64::from(matches!((first, last), (b'0'..=b'9' | b'-', b'0'..=b'9' | b'Z')));
        if self.readings.is_empty() {
            return;
        }
        self.all_may_be_serials = self.all_may_be_serials && may_be_serial(text);
        let example = || {
            let (file, line) = place();
            Some(Example { text: text[..text.len().min(100)].to_vec(), file, line })
        };
        let before = self.readings;
        self.readings = before.of(text);
        if self.readings.is_empty()
            && let Some(bare) = number::bare_amount(text)
        {
            self.readings = before.numbers().of(&bare);
            self.amount = self.amount.take().or_else(example);
        }
        match self.readings.first() {
            None => self.odd = example(),
            Some(CellReading::Integer(None)) => {}
            Some(first) if first.order().is_some() => {
                let read = |order| ParsedDateTime::parse(text, Some(order));
                let is_doubtful = || number::leading_digits(text) <= 2 && read(DateOrder::Dmy) != read(DateOrder::Mdy);
                if self.doubtful.is_none() && is_doubtful() {
                    self.doubtful = example();
                }
            }
            Some(_) => {
                let has = |mark| word::find(text, |word| word::equal(word, mark)) < text.len();
                self.has_comma |= has(b',');
                if self.doubtful.is_none() && (has(b'.') || has(b',')) {
                    self.doubtful = example();
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.is_unnamed &= other.is_unnamed;
        self.readings = self.readings.and(other.readings);
        if let (Some(ours), Some(theirs)) = (&mut self.guide, other.guide) {
            ours.merge(theirs);
        }
        self.values += other.values;
        self.numeric_values += other.numeric_values;
        self.has_empty_text |= other.has_empty_text;
        self.has_comma |= other.has_comma;
        let is_other_locale = matches!((self.delimiter, other.delimiter), (b',', b';') | (b';', b','));
        self.has_two_locales |=
            other.has_two_locales || (is_other_locale && self.doubtful.is_some() && other.doubtful.is_some());
        if self.doubtful.is_none() && other.doubtful.is_some() {
            self.doubtful = other.doubtful;
            self.delimiter = other.delimiter;
        }
        self.all_may_be_serials &= other.all_may_be_serials;
        self.odd = self.odd.take().or(other.odd);
        self.amount = self.amount.take().or(other.amount);
    }

    /// Without semicolons or commas to suggest otherwise, `1.234` is a fraction and `192.168.100.200` is text.
    fn drop_unlikely(&mut self) {
        if self.delimiter != b';' && !self.has_comma && self.doubtful.is_some() {
            self.readings = self.readings.filter(|reading| reading.mark() != Some(DecimalMark::Comma));
        }
    }

    /// The mark or the order, if this column's values allow only one.
    fn sole<T: PartialEq>(&self, of: fn(CellReading) -> Option<T>) -> Option<T> {
        sole(self.readings.iter().filter_map(of))
    }

    /// The reading of the column's cells, or `None` for text. `mark` and `order` are those that the other columns show.
    fn choose(
        &self,
        mark: Option<DecimalMark>,
        order: Option<DateOrder>,
        context: &ReadContext,
    ) -> Result<Option<CellReading>> {
        let (Some(first), Some(example)) = (self.readings.first(), &self.doubtful) else {
            return Ok(self.readings.first());
        };
        let options = &context.options.csv;
        let either_mark = || message![option("decimal").choose("point"), " or ", option("decimal").choose("comma")];
        let (found, doubt, fix) = if first.order().is_some() {
            let order = options.date_order.or(self.sole(CellReading::order)).or(order);
            let found = order.and_then(|order| self.readings.iter().find(|reading| reading.order() == Some(order)));
            let doubt = if order.is_some() {
                message!["does not fit ", option("date_order")]
            } else {
                "may start with the day or the month".into()
            };
            let either_order = message![option("date_order").choose("dmy"), " or ", option("date_order").choose("mdy")];
            (found, doubt, message![either_order, " says which"])
        } else if first.mark().is_some() && self.has_two_locales && self.has_comma && options.decimal.is_none() {
            let doubt = "may have another decimal mark than the numbers of a file with another delimiter";
            (None, doubt.into(), message![either_mark(), " names the mark of all files, or convert each by itself"])
        } else if first.mark().is_some() {
            // Between commas, "1,2" is as likely a list as a number.
            let found = self
                .sole(CellReading::mark)
                .or(mark)
                .filter(|&mark| mark == DecimalMark::Point || self.delimiter != b',');
            let with = |mark| self.readings.iter().find(|reading| reading.mark() == Some(mark));
            if let Some(mark) = options.decimal.or(found) {
                return Ok(with(mark));
            }
            let doubt = match self.sole(CellReading::mark) {
                Some(_) => "may be a number with a decimal comma, or text",
                None => "may have a fraction, or grouped thousands",
            };
            (None, doubt.into(), message![either_mark(), " names the decimal mark"])
        } else {
            return Ok(Some(first));
        };
        let name = &self.name;
        found.map(Some).ok_or_else(|| {
            let as_text = option("types").set(Argument::escaped("text")).for_column(name);
            Error::input(message![excerpt(&example.text), " ", doubt])
                .at(Place::column(name))
                .at_all([Place::file(&example.file), Place::Line(example.line)])
                .with_hint(fix)
                .and_hint(message![as_text, " keeps it as text"])
        })
    }

    fn spelling(&self, reading: CellReading, order: Option<DateOrder>) -> Spelling {
        // Dates that have all been clear so far fix no order: a later `01/02/2024` must not be read by a guess.
        let order = reading.order().filter(|_| self.doubtful.is_some()).or(order);
        Spelling { order, is_key: self.is_key, ..reading.spelling() }
    }

    /// How the cells are written, of a column that `guide` has the type of. `usual` is how the other columns are.
    fn expected_spelling(
        &self,
        guide: &CsvGuide,
        reading: Option<CellReading>,
        (usual_mark, usual_order): (Option<DecimalMark>, Option<DateOrder>),
        context: &ReadContext,
    ) -> Spelling {
        let plain = Spelling { expected: true, is_key: self.is_key, ..Spelling::default() };
        let found = reading.filter(|_| self.values > 0).map(CellReading::spelling).unwrap_or_default();
        if !guide.has_conventions() {
            return plain;
        } else if !guide.is_numeric() {
            return Spelling { order: found.order.filter(|_| self.doubtful.is_some()).or(usual_order), ..plain };
        }
        let is_undecided = self.doubtful.is_none() || reading.is_none();
        let usual_comma = usual_mark.filter(|&mark| is_undecided && mark == DecimalMark::Comma);
        let decimal = found.decimal.or(context.options.csv.decimal).or(usual_comma);
        // Between semicolons, a later `1.234` must not be read by a guess.
        let is_mark_unknown =
            self.delimiter == b';' && usual_mark.is_none() && self.doubtful.is_none() && reading.is_some();
        Spelling { decimal, is_mark_unknown, ..plain }
    }
}
