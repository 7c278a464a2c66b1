//! Amazon Ion, binary or text. Its values are respelled as JSON, whose reader then finds their types.
//!
//! A symbol is a string, a decimal a number, an s-expression a list, and any null is null. Annotations are dropped.

mod framing;

use std::io::Write;

use base64::Engine;
use ion_rs::{Element, IonError, Symbol, Timestamp, Value};
use tatami_runtime::{Error, Result};

use self::framing::{Framing, Prelude, VERSION_MARKER};
use super::chunks::{Chunk, chunks};
use super::json::{Frame, Frames, Kind, Records};
use super::source::{decode, split_head};
use super::{Context, Place, Source};
use crate::guard::without_panics;
use crate::output::write_json_string;

pub(crate) fn frames(source: Source, context: &Context) -> Result<Frames> {
    let (head, content) = split_head(source.content(&context.resources)?, 1)?;
    let is_binary = head == VERSION_MARKER[..1];
    let content = if is_binary { content } else { decode(content, context) };
    let chunks = chunks(content, 1, Framing::new(is_binary), context);
    let context = context.clone();
    Ok(Box::new(chunks.map(move |chunk| {
        let ((chunk, prelude), context) = (chunk?, context.clone());
        Ok(Box::new(move || respell(&chunk, prelude, &context)) as Frame)
    })))
}

fn respell(chunk: &Chunk, Prelude { mut symbols, values_before }: Prelude, context: &Context) -> Result<Records> {
    symbols.extend_from_slice(&chunk.bytes);
    let mut records = Records { numbered_after: Some(values_before), ..Records::default() };
    records.chunk.offset = chunk.offset;
    let respelled = without_panics(|| {
        for element in Element::iter(&symbols[..]).map_err(unreadable)? {
            let start = records.chunk.bytes.len();
            write_value(&element.map_err(unreadable)?, &mut records)?;
            records.ranges.push(start..records.chunk.bytes.len());
        }
        Ok(())
    });
    let place = Place::Record(values_before + records.ranges.len() as u64 + 1);
    respelled.map(|()| records).map_err(|error| context.locate(error, place))
}

fn unreadable(error: IonError) -> Error {
    // The library goes on to print its buffer, and offsets within the chunk.
    let message = error.to_string();
    let cause: String = message.lines().next().unwrap_or_default().chars().take(200).collect();
    Error::input(format_args!("not valid Ion: {}", crate::escape_controls(&cause)))
}

fn symbol_text(symbol: &Symbol) -> &[u8] {
    symbol.text().unwrap_or("$0").as_bytes()
}

fn write_value(element: &Element, records: &mut Records) -> Result<()> {
    let Records { chunk: Chunk { bytes: out, .. }, typed, .. } = records;
    match element.value() {
        Value::Null(_) => out.extend_from_slice(b"null"),
        Value::Bool(value) => write!(out, "{value}")?,
        Value::Int(value) => write!(out, "{value}")?,
        Value::Float(value) if value.is_infinite() => write!(out, "{}Infinity", if *value < 0.0 { "-" } else { "" })?,
        Value::Float(value) => out.extend_from_slice(ryu::Buffer::new().format(*value).as_bytes()),
        Value::Decimal(value) => match value.exponent() {
            0 => write!(out, "{}", value.coefficient())?,
            -30..0 => {
                out.extend(value.to_string().replace(".d", "d").bytes().map(|b| if b == b'd' { b'e' } else { b }))
            }
            exponent => write!(out, "{}e{exponent}", value.coefficient())?,
        },
        Value::String(text) => write_json_string(text.text().as_bytes(), out),
        Value::Symbol(symbol) => write_json_string(symbol_text(symbol), out),
        Value::Timestamp(time) => {
            typed.push((out.len(), Kind::Timestamp));
            write_timestamp(&time.to_utc(), out)?;
        }
        Value::Blob(bytes) | Value::Clob(bytes) => {
            typed.push((out.len(), Kind::Binary));
            write!(out, "\"{}\"", base64::prelude::BASE64_STANDARD.encode(bytes))?;
        }
        Value::List(items) | Value::SExp(items) => {
            out.push(b'[');
            for (place, item) in items.iter().enumerate() {
                records.chunk.bytes.extend((place > 0).then_some(b','));
                write_value(item, records)?;
            }
            records.chunk.bytes.push(b']');
        }
        Value::Struct(fields) => {
            out.push(b'{');
            for (place, (name, value)) in fields.iter().enumerate() {
                let out = &mut records.chunk.bytes;
                out.extend((place > 0).then_some(b','));
                write_json_string(symbol_text(name), out);
                out.push(b':');
                write_value(value, records)?;
            }
            records.chunk.bytes.push(b'}');
        }
    }
    Ok(())
}

fn write_timestamp(utc: &Timestamp, out: &mut Vec<u8>) -> Result<()> {
    write!(out, "\"{:04}-{:02}-{:02}T", utc.year(), utc.month(), utc.day())?;
    Ok(write!(out, "{:02}:{:02}:{:02}.{:09}Z\"", utc.hour(), utc.minute(), utc.second(), utc.nanoseconds())?)
}
