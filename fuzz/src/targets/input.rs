//! Other formats, read and then printed. An input is a file, and after it perhaps the `--types` to read it with.

use std::io;

use arrow::array::RecordBatch;
use tatami_formats::{Codec, Input, InputFile, OutputFormat, PrintOptions, ReadOptions, Rejects, parse_types, writer};
use tatami_runtime::{Resources, Result};
use tatami_storage::Location;

use super::Target;
use super::archives::{bundles, compressed, warc};
use super::dataset::check;
use super::parquet::large_pages;
use crate::Files;
use crate::parts::{join, split};
use crate::samples::{TYPES, one_thread, pages};

macro_rules! target {
    ($name:literal, $file:literal, $seeds:expr) => {
        Target {
            name: $name,
            seeds: $seeds,
            run: |input| run($file, input, &one_thread()),
            files: Some(|input| files($file, input)),
        }
    };
}

pub const WARC: Target = target!("warc", "input.warc", warc);
pub const CSV: Target = target!("csv", "input.csv", csv);
pub const JSON: Target = target!("json", "input.json", json);
pub const ION: Target = target!("ion", "input.ion", ion);
pub const COLUMNAR: Target = target!("columnar", "input", columnar);
/// With so little memory, every page counts as large, and is cut up as it is decompressed.
pub const LARGE_PAGES: Target = Target {
    run: |input| run("input.parquet", input, &Resources { memory: 256, ..one_thread() }),
    ..target!("large-pages", "input.parquet", large_pages)
};
pub const BUNDLE: Target = target!("bundle", "input", bundles);
pub const COMPRESSED: Target = target!("compressed", "input.warc", compressed);
pub const MARKDOWN: Target = target!("markdown", "input.md", markdown);

const CASTS: &[u8] = b"id:decimal(9,2),name:binary";

fn files(name: &str, input: &[u8]) -> Files {
    Files::one(name, split::<1>(input)[0].to_vec())
}

fn run(name: &str, input: &[u8], resources: &Resources) -> Result<()> {
    let [bytes, types] = split(input);
    let folder = Location::in_memory("input");
    let options = ReadOptions {
        types: if types.is_empty() { Vec::new() } else { parse_types(&String::from_utf8_lossy(types))? },
        rejects: bytes.len().is_multiple_of(2).then(|| Rejects::create(&folder.join("rejects"), false).unwrap()),
        ..ReadOptions::default()
    };
    let file = InputFile::new(folder.join(name).write(bytes, false)?);
    Input::from_files(vec![file], &options, resources)?.attempt(|input| {
        for batch in input.read(None)?.merged().take(4) {
            let batch = batch?;
            check(&batch);
            let format = [OutputFormat::Jsonl, OutputFormat::Csv, OutputFormat::Table][bytes.len() % 3];
            // Not every value can be printed.
            let _ = write(&batch.slice(0, batch.num_rows().min(50)), format, &mut io::sink());
        }
        Ok(())
    })
}

fn write(batch: &RecordBatch, format: OutputFormat, out: &mut (impl io::Write + Send)) -> Result<()> {
    let mut writer =
        writer(format, Codec::None, Box::new(out), batch.schema(), &PrintOptions::default(), &one_thread())?;
    writer.write(batch)?;
    writer.finish()
}

/// Some pages, and a few values of each type that the format can hold.
fn written(format: OutputFormat) -> Vec<Vec<u8>> {
    let columns = (0..TYPES.num_columns()).map(|column| TYPES.project(&[column]).unwrap().slice(0, 6));
    let written = |batch| {
        let mut bytes = Vec::new();
        write(&batch, format, &mut bytes).ok().map(|()| bytes)
    };
    let mut seeds: Vec<_> = [pages(0..6)].into_iter().chain(columns).filter_map(written).collect();
    seeds.push(join(&[&seeds[0], CASTS]));
    seeds
}

fn columnar() -> Vec<Vec<u8>> {
    [OutputFormat::Parquet, OutputFormat::Arrow, OutputFormat::ArrowStream].map(written).concat()
}

fn csv() -> Vec<Vec<u8>> {
    let typed = [
        "A report\n\nday;price;note\r\n31.01.2024;1.234,5;\"a \"\"b\"\"\nc\"\r\n01.02.2024;-0,5;\r\n",
        "\u{feff}at\tok\tspan\n2024-01-15 09:30:00.5+02:00\tTRUE\t12:30\n1999-12-31T00:00:00Z\tfalse\t01:02:03\n",
        "id|name|code\n1|1/2/2024|007\n2|13/2/2024|1e400\n",
    ];
    [written(OutputFormat::Csv), typed.map(Vec::from).into()].concat()
}

fn json() -> Vec<Vec<u8>> {
    let typed = [
        r#"[{"a": 1, "b": [1, "x", {"c": null}]}, {"a": 2.5e-3, "s": "\ud83d\ude00\n"}]"#,
        "{\n\"a\": {}\n}{\"a\": []}",
    ];
    [written(OutputFormat::Jsonl), typed.map(Vec::from).into()].concat()
}

fn markdown() -> Vec<Vec<u8>> {
    let yaml = "---\ntitle: >-\n  A\ntags: &t [a, 1.5]\nagain: *t\npath: {x: ~, 'y': !!str 007}\n---\n# B\n";
    let toml = "+++\ntitle = 1.10\nday = 2024-05-01T10:00:00Z\n[[a.b]]\nc = ['x', {d = true}]\n+++\nB\n==\n";
    vec![yaml.into(), toml.into()]
}

fn ion() -> Vec<Vec<u8>> {
    let text = r#"$ion_1_0 // }
        $ion_symbol_table::{symbols: ["a"]} row::{$10: 1, kind: 'two }', price: 12.50, raw: {{ AAH/ }}, s: '''a''' '''b'''}
        /* { */ {kind: null.symbol, price: -1d-9, at: 2024-01-15T09:30:00.123456+02:00, mixed: [0x1f, {x: (a 2e0)}]}"#;
    // A symbol table, and a struct with a value of each type.
    let binary = b"\xe0\x01\x00\xea\xe7\x81\x83\xd4\x87\xb2\x81a\xde\x9e\x8a\x21\x01\x84\x82hi\x85\x52\xc1\x0f\x86\xb3\x11\x71\x0a\
        \x87\x63\x80\x0f\xd0\x88\xa1\xff\x81\x44\x3f\x80\0\0";
    vec![text.into(), binary.into()]
}
