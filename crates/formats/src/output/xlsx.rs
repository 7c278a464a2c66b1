//! Excel workbooks. Text is never a formula, and a value that Excel would round is written as text.

use arrow::array::{Array, ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema, TimeUnit};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};
use tatami_runtime::{Error, Place, Resources, Result, message, option};
use unicode_width::UnicodeWidthStr;

use super::value::ticks;
use super::{BatchWriter, OutputSink, TextValues};
use crate::calendar::ticks_per_second;
use crate::logical;

/// Excel's limits on a sheet.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
/// In UTF-16 units.
const MAX_CELL_LENGTH: usize = 32_767;
/// Excel shows no more digits of a number, and drops the rest when the cell is edited.
const MAX_DIGITS: usize = 15;
const MILLIS_PER_DAY: i64 = 86_400_000;
/// Excel's number for 1970-01-01.
const EPOCH_DAY: i64 = 25_569;
/// From March 1900, since Excel takes that year for a leap year, to the end of 9999.
const DAYS: std::ops::Range<i64> = 61..2_958_466;

pub(super) struct XlsxWriter<'a> {
    sink: OutputSink<'a>,
    workbook: Workbook,
    rows: u32,
}

impl<'a> XlsxWriter<'a> {
    pub fn new(sink: OutputSink<'a>, schema: &Schema, resources: &Resources) -> Result<Self> {
        if schema.fields().len() > MAX_COLUMNS {
            return Err(too_large(format_args!("a sheet holds at most {MAX_COLUMNS} columns")));
        }
        let mut workbook = Workbook::new();
        if let Some(folder) = &resources.temp_dir {
            workbook.set_tempdir(folder).map_err(from_xlsx)?;
        }
        let sheet = workbook.add_worksheet_with_constant_memory().map_err(from_xlsx)?;
        sheet.set_freeze_panes(1, 0).map_err(from_xlsx)?;
        let bold = Format::new().set_bold();
        for (place, field) in (0..).zip(schema.fields()) {
            // A date that does not fit its column shows as ####.
            let content = if field.data_type().is_numeric() { 12 } else { 24 };
            let width = u8::try_from(field.name().width() + 2).unwrap_or(u8::MAX).clamp(content, 60);
            sheet.set_column_width(place, width).map_err(from_xlsx)?;
            sheet.write_string_with_format(0, place, field.name(), &bold).map_err(from_xlsx)?;
        }
        Ok(Self { sink, workbook, rows: 1 })
    }
}

impl BatchWriter for XlsxWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        if batch.num_rows() > (MAX_ROWS - self.rows) as usize {
            return Err(too_large(format_args!("a sheet holds at most {} rows under its header", MAX_ROWS - 1)));
        }
        let arrays = batch.columns().iter().map(|column| match column.data_type() {
            DataType::Dictionary(_, values) if values.is_primitive() => Ok(cast(column, values)?),
            _ => Ok(column.clone()),
        });
        let arrays = arrays.collect::<Result<Vec<ArrayRef>>>()?;
        let columns = arrays.iter().zip(batch.schema_ref().fields()).map(|(array, field)| {
            Ok((SheetCellType::of(field, array)?, TextValues::of_field(field, array)?, array.logical_nulls()))
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let sheet = self.workbook.worksheet_from_index(0).map_err(from_xlsx)?;
        for row in 0..batch.num_rows() {
            for ((place, (kind, values, nulls)), field) in (0..).zip(&columns).zip(batch.schema_ref().fields()) {
                if nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)) {
                    kind.write(row, values.get(row), sheet, (self.rows, place))
                        .map_err(|error| error.at_all([Place::Row(self.rows.into()), Place::column(field.name())]))?;
                }
            }
            self.rows += 1;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        // In memory first: the library does not survive a failing writer. A full sheet zips to tens of megabytes.
        let zipped = self.workbook.save_to_buffer().map_err(from_xlsx)?;
        std::io::Write::write_all(&mut self.sink, &zipped)?;
        self.sink.finish()
    }
}

/// What a column's cells are, where Excel can hold them exactly.
enum SheetCellType {
    Text,
    Boolean,
    Float,
    /// An integer or a decimal.
    Exact(Format),
    /// `ticks` of which `per_day` make a day, counted from `first_day`.
    Moment {
        ticks: arrow::buffer::ScalarBuffer<i64>,
        per_day: i64,
        first_day: i64,
        formats: Box<[Format; 2]>,
    },
}

impl SheetCellType {
    fn of(field: &Field, array: &dyn Array) -> Result<Self> {
        let format = |pattern: &str| Format::new().set_num_format(pattern);
        let moment = |per_day, first_day, pattern: &str| -> Result<Self> {
            let formats = Box::new([format(pattern), format(&pattern.replace("ss", "ss.000"))]);
            Ok(Self::Moment { ticks: ticks(array)?, per_day, first_day, formats })
        };
        let per_day = |unit: &TimeUnit| ticks_per_second(*unit) * 86_400;
        Ok(match array.data_type() {
            _ if logical::is_utc_time(field) => Self::Text,
            DataType::Boolean => Self::Boolean,
            DataType::Date32 => moment(1, EPOCH_DAY, "yyyy-mm-dd")?,
            DataType::Date64 => moment(MILLIS_PER_DAY, EPOCH_DAY, "yyyy-mm-dd")?,
            DataType::Timestamp(unit, None) => moment(per_day(unit), EPOCH_DAY, "yyyy-mm-dd hh:mm:ss")?,
            DataType::Time32(unit) | DataType::Time64(unit) => moment(per_day(unit), 0, "hh:mm:ss")?,
            DataType::Decimal32(_, scale @ 1..=30)
            | DataType::Decimal64(_, scale @ 1..=30)
            | DataType::Decimal128(_, scale @ 1..=30)
            | DataType::Decimal256(_, scale @ 1..=30) => {
                Self::Exact(format(&format!("0.{}", "0".repeat(scale.unsigned_abs().into()))))
            }
            float if float.is_floating() => Self::Float,
            integer if integer.is_integer() => Self::Exact(format("0")),
            decimal if decimal.is_numeric() => Self::Exact(Format::new()),
            _ => Self::Text,
        })
    }

    fn write(&self, row: usize, text: String, sheet: &mut Worksheet, (line, column): (u32, u16)) -> Result<()> {
        let number = || text.parse::<f64>().ok().filter(|number| number.is_normal() || *number == 0.0);
        let digits = || text.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
        let written = match self {
            Self::Boolean => sheet.write_boolean(line, column, text == "true"),
            Self::Float if let Some(number) = number() => sheet.write_number(line, column, number),
            Self::Exact(format) if let Some(number) = number().filter(|_| digits() <= MAX_DIGITS) => {
                sheet.write_number_with_format(line, column, number, format)
            }
            Self::Moment { ticks, per_day, first_day, formats }
                if let Some(millis) = exact_millis(ticks[row], *per_day, *first_day) =>
            {
                let format = &formats[usize::from(millis % 1000 != 0)];
                sheet.write_number_with_format(line, column, millis as f64 / MILLIS_PER_DAY as f64, format)
            }
            _ if text.len() > MAX_CELL_LENGTH && text.encode_utf16().count() > MAX_CELL_LENGTH => {
                return Err(too_large(format_args!("a cell holds at most {MAX_CELL_LENGTH} characters")));
            }
            _ => sheet.write_string(line, column, text),
        };
        written.map(drop).map_err(from_xlsx)
    }
}

/// Milliseconds from Excel's day zero, if Excel can show that moment.
fn exact_millis(ticks: i64, per_day: i64, first_day: i64) -> Option<i64> {
    let scaled = i128::from(ticks) * i128::from(MILLIS_PER_DAY);
    let millis = i64::try_from(scaled / i128::from(per_day)).ok()?.checked_add(first_day * MILLIS_PER_DAY)?;
    let days = if first_day == 0 { 0..1 } else { DAYS };
    (scaled % i128::from(per_day) == 0 && days.contains(&millis.div_euclid(MILLIS_PER_DAY))).then_some(millis)
}

fn too_large(message: impl std::fmt::Display) -> Error {
    Error::limit(format_args!("too large for Excel: {message}")).with_hint(message![
        "select less with ",
        option("columns"),
        ", ",
        option("where"),
        " or ",
        option("limit"),
        ", or write CSV or Parquet"
    ])
}

fn from_xlsx(error: XlsxError) -> Error {
    match error {
        XlsxError::IoError(error) => error.into(),
        other => Error::input(other),
    }
}
