//! Amazon Ion, binary or text. Its values are respelled as JSON, whose reader then finds their types.
//!
//! A symbol is a string, a decimal a number, an s-expression a list, and any null is null. Annotations are dropped.

mod framing;

use std::io::Write;

use base64::Engine;
use ion_rs::{Decoder, IonError, IonResult, LazyValue, Reader, SymbolRef, Timestamp, ValueRef, v1_0};
use tatami_runtime::{Error, Result};

use self::framing::{IonFramer, Prelude, VERSION_MARKER};
use super::chunks::{RecordChunk, chunks};
use super::json::{JsonKind, JsonRecords, LazyRecords, LazyRecordsIter};
use super::source::{decode, split_head};
use super::{InputSource, ReadContext, RecordStart};
use crate::guard::without_panics;
use crate::output::write_json_string;

pub(crate) fn frames(source: InputSource, context: &ReadContext) -> Result<LazyRecordsIter> {
    let (head, content) = split_head(source.content(&context.resources)?, 1)?;
    let is_binary = head == VERSION_MARKER[..1];
    let content = if is_binary { content } else { decode(content, context) };
    let chunks = chunks(content, 1, IonFramer::new(is_binary), context);
    let context = context.clone();
    Ok(Box::new(chunks.map(move |chunk| {
        let (chunk, prelude) = chunk?;
        let context = context.clone();
        Ok(Box::new(move || respell(&chunk, prelude, is_binary, &context)) as LazyRecords)
    })))
}

fn respell(
    chunk: &RecordChunk,
    Prelude { mut symbols, values_before }: Prelude,
    is_binary: bool,
    context: &ReadContext,
) -> Result<JsonRecords> {
    symbols.extend_from_slice(&chunk.bytes);
    let mut records = JsonRecords { numbered_after: Some(values_before), ..JsonRecords::default() };
    records.chunk.offset = chunk.offset;
    let respelled = without_panics(|| {
        let written = if is_binary {
            Reader::new(v1_0::Binary, &symbols[..]).and_then(|reader| write_all(reader, &mut records))
        } else {
            Reader::new(v1_0::Text, &symbols[..]).and_then(|reader| write_all(reader, &mut records))
        };
        written.map_err(unreadable)
    });
    let place = RecordStart::Record(values_before + records.ranges.len() as u64 + 1);
    respelled.map(|()| records).map_err(|error| context.locate(error, place))
}

fn unreadable(error: IonError) -> Error {
    // The library goes on to print its buffer, and offsets within the chunk.
    let message = error.to_string();
    let cause: String = message.lines().next().unwrap_or_default().chars().take(200).collect();
    Error::input(format_args!("not valid Ion: {}", crate::escape_controls(&cause)))
}

fn write_all<D: Decoder>(mut reader: Reader<D, &[u8]>, records: &mut JsonRecords) -> IonResult<()> {
    while let Some(value) = reader.next()? {
        let start = records.chunk.bytes.len();
        write_value(value, records)?;
        records.ranges.push(start..records.chunk.bytes.len());
    }
    Ok(())
}

fn write_symbol(symbol: &SymbolRef<'_>, out: &mut Vec<u8>) {
    write_json_string(symbol.text().unwrap_or("$0").as_bytes(), out);
}

fn write_list<'a, D: Decoder>(
    items: impl Iterator<Item = IonResult<LazyValue<'a, D>>>,
    records: &mut JsonRecords,
) -> IonResult<()> {
    records.chunk.bytes.push(b'[');
    for (place, item) in items.enumerate() {
        records.chunk.bytes.extend((place > 0).then_some(b','));
        write_value(item?, records)?;
    }
    records.chunk.bytes.push(b']');
    Ok(())
}

fn write_value<D: Decoder>(value: LazyValue<'_, D>, records: &mut JsonRecords) -> IonResult<()> {
    let JsonRecords { chunk: RecordChunk { bytes: out, .. }, typed, .. } = records;
    match &value.read()? {
        ValueRef::Null(_) => out.extend_from_slice(b"null"),
        ValueRef::Bool(value) => write!(out, "{value}")?,
        ValueRef::Int(value) if let Some(small) = value.as_i64() => {
            out.extend_from_slice(itoa::Buffer::new().format(small).as_bytes())
        }
        ValueRef::Int(value) => write!(out, "{value}")?,
        ValueRef::Float(value) if value.is_infinite() => {
            write!(out, "{}Infinity", if *value < 0.0 { "-" } else { "" })?
        }
        ValueRef::Float(value) => out.extend_from_slice(zmij::Buffer::new().format(*value).as_bytes()),
        ValueRef::Decimal(value) => match value.exponent() {
            0 => write!(out, "{}", value.coefficient())?,
            -30..0 => {
                out.extend(value.to_string().replace(".d", "d").bytes().map(|b| if b == b'd' { b'e' } else { b }))
            }
            exponent => write!(out, "{}e{exponent}", value.coefficient())?,
        },
        ValueRef::String(text) => write_json_string(text.text().as_bytes(), out),
        ValueRef::Symbol(symbol) => write_symbol(symbol, out),
        ValueRef::Timestamp(time) => {
            typed.push((out.len(), JsonKind::Timestamp));
            write_timestamp(&time.to_utc(), out)?;
        }
        ValueRef::Blob(bytes) | ValueRef::Clob(bytes) => {
            typed.push((out.len(), JsonKind::Binary));
            write!(out, "\"{}\"", base64::prelude::BASE64_STANDARD.encode(bytes.data()))?;
        }
        ValueRef::List(items) => write_list(items.iter(), records)?,
        ValueRef::SExp(items) => write_list(items.iter(), records)?,
        ValueRef::Struct(fields) => {
            out.push(b'{');
            for (place, field) in fields.iter().enumerate() {
                let field = field?;
                let out = &mut records.chunk.bytes;
                out.extend((place > 0).then_some(b','));
                write_symbol(&field.name()?, out);
                out.push(b':');
                write_value(field.value(), records)?;
            }
            records.chunk.bytes.push(b'}');
        }
    }
    Ok(())
}

fn write_timestamp(utc: &Timestamp, out: &mut Vec<u8>) -> IonResult<()> {
    write!(out, "\"{:04}-{:02}-{:02}T", utc.year(), utc.month(), utc.day())?;
    Ok(write!(out, "{:02}:{:02}:{:02}.{:09}Z\"", utc.hour(), utc.minute(), utc.second(), utc.nanoseconds())?)
}
