//! Telling a file's format, by its name or else its first bytes.

use std::fmt;
use std::str::FromStr;

use tatami_runtime::{Error, Result, message, option};

/// A format that can be read. Each may also be compressed with gzip, zstd, bzip2, xz or lz4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// Parquet.
    Parquet,
    /// Arrow IPC, as a file or a stream.
    Arrow,
    /// JSON objects: one a line, in an array, or one after another.
    Json,
    /// Separated values.
    Csv,
    /// Tab-separated values.
    Tsv,
    /// A web archive: WARC, WET, WAT or ARC.
    Warc,
    /// Amazon Ion, binary or text.
    Ion,
    /// A plain text document, which is one row.
    Text,
    /// A Markdown document, which is one row.
    Markdown,
    /// A web page, which is one row.
    Html,
}

/// Each format's name, then its other names and extensions.
const NAMES: [(InputFormat, &[&str]); 10] = [
    (InputFormat::Parquet, &["parquet", "parq", "pq"]),
    (InputFormat::Arrow, &["arrow", "arrows", "feather", "ipc"]),
    (InputFormat::Json, &["json", "jsonl", "ndjson", "jsonlines", "jl"]),
    (InputFormat::Csv, &["csv", "psv"]),
    (InputFormat::Tsv, &["tsv", "tab"]),
    (InputFormat::Warc, &["warc", "wet", "wat", "arc", "wacz"]),
    (InputFormat::Ion, &["ion", "10n"]),
    (InputFormat::Text, &["text", "txt", "rst", "adoc"]),
    (InputFormat::Markdown, &["markdown", "md", "mdx"]),
    (InputFormat::Html, &["html", "htm", "xhtml"]),
];

/// The extensions of compressed files, and the one that a crawler gives a file that it has not closed.
const OUTER_EXTENSIONS: [&str; 8] = [".open", ".gz", ".gzip", ".zst", ".zstd", ".bz2", ".xz", ".lz4"];

impl InputFormat {
    /// The format that a file name such as `part-0.json.gz` suggests.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::named(&Self::extension(name)?)
    }

    /// A name's extension before any compression's, in lower case.
    pub(super) fn extension(name: &str) -> Option<String> {
        let name = name.to_ascii_lowercase();
        let mut stem = name.as_str();
        for outer in OUTER_EXTENSIONS {
            stem = stem.strip_suffix(outer).unwrap_or(stem);
        }
        Some(stem.rsplit_once('.')?.1.to_owned())
    }

    fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(_, names)| names.contains(&name)).map(|(format, _)| *format)
    }

    /// The format of a file that starts with `head`, once decompressed.
    pub(crate) fn from_content(head: &[u8]) -> Result<Self> {
        let text = encoding_rs::UTF_8.decode(head).0;
        let text = text.trim_start();
        let starts_with =
            |prefix: &str| text.get(..prefix.len()).is_some_and(|start| start.eq_ignore_ascii_case(prefix));
        match head {
            [b'P', b'A', b'R', b'1', ..] => Ok(Self::Parquet),
            [b'A', b'R', b'R', b'O', b'W', b'1', ..] | [0xff, 0xff, 0xff, 0xff, ..] => Ok(Self::Arrow),
            [0xe0, 1, _, 0xea, ..] => Ok(Self::Ion),
            [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                Err(Error::input("this is a workbook or another office document, which is not read")
                    .with_hint("save the sheet as CSV, or the document as text or HTML"))
            }
            _ if starts_with("WARC/") || starts_with("filedesc://") => Ok(Self::Warc),
            _ if starts_with("$ion_") => Ok(Self::Ion),
            _ if starts_with("<!doctype html") || starts_with("<html") => Ok(Self::Html),
            _ if text.is_empty() || text.starts_with(['{', '[']) => Ok(Self::Json),
            _ if !text.contains('\0') && text.lines().take(10).any(|line| line.contains([',', ';', '\t', '|'])) => {
                Ok(Self::Csv)
            }
            _ => Err(Error::input("the format is not one that tatami knows").with_hint(message![
                option("input_format"),
                " names it: ",
                listed()
            ])),
        }
    }

    /// Whether a whole file is one row.
    pub(crate) fn is_document(self) -> bool {
        matches!(self, Self::Text | Self::Markdown | Self::Html)
    }
}

fn listed() -> String {
    NAMES.map(|(_, names)| names[0]).join(", ")
}

impl FromStr for InputFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::named(&name.to_ascii_lowercase()).ok_or_else(|| {
            Error::usage(format_args!("there is no input format {name:?}"))
                .with_hint(format_args!("the formats are {}", listed()))
        })
    }
}

impl fmt::Display for InputFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        NAMES.iter().filter(|(format, _)| format == self).try_for_each(|(_, names)| f.write_str(names[0]))
    }
}
