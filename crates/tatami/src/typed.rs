//! What users type: sizes, lists of names, and files of keys or queries.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use tatami_formats::is_pipe;
use tatami_runtime::names;

use crate::{Error, Location, Result};

/// The longest line that [`read_lines`] takes.
const MAX_LINE_BYTES: u64 = 16 << 20;

/// Reads a size such as `500MB` or `2GiB`.
pub fn parse_size(text: &str) -> Result<u64> {
    let size = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64()).filter(|&bytes| bytes > 0);
    size.ok_or_else(|| Error::usage(format_args!("{text:?} is not a size such as 500MB or 2GiB")))
}

/// Splits a list of names at commas. A name that holds one stands in double quotes.
pub fn split_names(text: &str) -> Vec<String> {
    if text.is_empty() { Vec::new() } else { names::split(text).map(names::unquote).collect() }
}

/// The lines of a file, a pipe or stdin (`-`) that are not blank, each with its number, from 1.
pub fn read_lines(name: &str) -> Result<impl Iterator<Item = Result<(u64, String)>> + Send + use<>> {
    let bytes: Box<dyn Read + Send> = match name {
        "-" => Box::new(io::stdin()),
        _ if is_pipe(name) => Box::new(File::open(name).map_err(|error| Error::from(error).at(name))?),
        _ => Location::parse(name)?.open()?.stream()?,
    };
    let mut text = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes));
    let name = name.to_owned();
    let lines = (1..).map_while(move |number| {
        let mut line = String::new();
        let read = match text.by_ref().take(MAX_LINE_BYTES).read_line(&mut line) {
            Ok(0) => return None,
            Ok(bytes) if bytes as u64 == MAX_LINE_BYTES => Err(Error::limit("the line is longer than 16 MiB")),
            Ok(_) => Ok((number, line.trim_end_matches(['\r', '\n']).to_owned())),
            Err(error) => Err(error.into()),
        };
        Some(read.map_err(|error| error.at(format_args!("{name}, line {number}"))))
    });
    Ok(lines.filter(|line| !line.as_ref().is_ok_and(|(_, text)| text.trim().is_empty())))
}
