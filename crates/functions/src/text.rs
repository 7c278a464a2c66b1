//! The functions that count a text's words, and measure its quality.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, StructArray};
use arrow::datatypes::{DataType, Field, Fields};
use tatami_runtime::{Cancel, Error, Result, fork};

use crate::column::texts;
use crate::quality::{FIELDS, Getter, Meter, Signals};
use crate::words::Tokenizer;

/// The longest text whose words are counted: 256 MiB. Measuring prose takes about fifteen times its size in memory.
pub const MAX_TEXT_BYTES: usize = 256 << 20;

/// How many of the tokens are more than punctuation.
pub fn word_count(column: &dyn Array) -> Result<ArrayRef> {
    let mut tokenizer = without_fork(Tokenizer::new);
    let mut counts = Int64Array::builder(column.len());
    for text in texts(column)? {
        tokenizer.read(admit(text)?);
        counts.append_option(text.map(|_| tokenizer.counts.words as i64));
    }
    Ok(Arc::new(counts.finish()))
}

/// The fields of the struct that [`quality`] gives.
pub fn quality_fields() -> Fields {
    let data_type = |getter| match getter {
        Getter::Count(_) => DataType::Int64,
        Getter::Ratio(_) => DataType::Float64,
        Getter::Flag(_) => DataType::Boolean,
    };
    FIELDS.into_iter().map(|(name, getter)| Field::new(name, data_type(getter), true)).collect()
}

/// The signals of Gopher, C4 and FineWeb, and whether the text passes each set of rules.
pub fn quality(column: &dyn Array) -> Result<ArrayRef> {
    let mut meter = without_fork(Meter::new);
    let rows: Vec<Signals> = texts(column)?.map(|text| Ok(meter.measure(admit(text)?))).collect::<Result<_>>()?;
    // The fields are null too, for those who take one without looking at the struct.
    let nulls = column.nulls();
    let fields = FIELDS.map(|(_, getter)| -> ArrayRef {
        match getter {
            Getter::Count(get) => {
                Arc::new(Int64Array::new(rows.iter().map(|row| get(row) as i64).collect(), nulls.cloned()))
            }
            Getter::Ratio(get) => Arc::new(Float64Array::new(rows.iter().map(get).collect(), nulls.cloned())),
            Getter::Flag(get) => Arc::new(BooleanArray::new(rows.iter().map(get).collect(), nulls.cloned())),
        }
    });
    Ok(Arc::new(StructArray::try_new(quality_fields(), fields.into(), nulls.cloned())?))
}

/// The rules are made on first use, under a lock that a forked child would find held.
fn without_fork<T>(make: fn() -> T) -> T {
    let _delay = fork::delay();
    make()
}

/// The text, or an empty one for a null. Fails if it is too long, or the job has been cancelled.
fn admit(text: Option<&str>) -> Result<&str> {
    Cancel::check_current()?;
    let text = text.unwrap_or_default();
    if text.len() > MAX_TEXT_BYTES {
        return Err(Error::limit(format_args!("a text is longer than {MAX_TEXT_BYTES} bytes"))
            .with_hint("left(text, 1000000) is its first million characters"));
    }
    Ok(text)
}
