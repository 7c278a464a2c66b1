//! What users type: sizes, lists of names, and files of keys or queries.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use tatami_formats::{decompressed, is_pipe, text_reader};
use tatami_runtime::{Place, names};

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
        // Not a pipe: its writer may wait for an answer before it sends enough bytes to tell a compression.
        _ => decompressed(Location::parse(name)?.open()?.stream()?).map_err(|error| error.at(name))?,
    };
    let mut text = BufReader::new(text_reader(bytes));
    let name = name.to_owned();
    let pieces = std::iter::from_fn(move || {
        let mut piece = String::new();
        Some(match text.by_ref().take(MAX_LINE_BYTES).read_line(&mut piece) {
            Ok(0) => return None,
            Ok(bytes) if bytes as u64 == MAX_LINE_BYTES => vec![Err(Error::limit("the line is longer than 16 MiB"))],
            // Some spreadsheets end lines with a bare carriage return.
            Ok(_) => piece.trim_end_matches(['\r', '\n']).split('\r').map(|line| Ok(line.to_owned())).collect(),
            Err(error) => vec![Err(error.into())],
        })
    });
    let lines = (1..).zip(pieces.flatten()).map(move |(number, line)| {
        line.map(|line| (number, line)).map_err(|error| error.at_all([Place::file(&name), Place::Line(number)]))
    });
    Ok(lines.filter(|line| !line.as_ref().is_ok_and(|(_, text)| text.trim().is_empty())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_may_end_in_any_way() {
        for end in ["\n", "\r\n", "\r"] {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, ["\u{feff}a b", "", "c", ""].join(end)).unwrap();
            let lines: Result<Vec<_>> = read_lines(file.path().to_str().unwrap()).unwrap().collect();
            assert_eq!(lines.unwrap(), [(1, "a b".to_owned()), (3, "c".to_owned())], "{end:?}");
        }
    }
}
