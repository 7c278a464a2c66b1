//! JSON Lines, CSV, tables and workbooks.

use std::io::Read;
use std::sync::Arc;

use arrow::array::*;
use arrow::datatypes::Int8Type;
use tatami_formats::{Codec, OutputFormat, PrintOptions, writer};
use tatami_runtime::Resources;

use crate::sandbox::{Sandbox, assert_has, written};

macro_rules! batch {
    ($($name:literal: $array:expr),* $(,)?) => {
        RecordBatch::try_from_iter([$(($name, Arc::new($array) as ArrayRef)),*]).unwrap()
    };
}

fn text(format: OutputFormat, batch: &RecordBatch, width: Option<usize>) -> String {
    let (mut bytes, options) =
        (Vec::new(), PrintOptions { width, terminal: width.is_some(), ..PrintOptions::default() });
    let mut out =
        writer(format, Codec::None, Box::new(&mut bytes), batch.schema(), &options, &Resources::default()).unwrap();
    out.write(batch).unwrap();
    out.finish().unwrap();
    String::from_utf8(bytes).unwrap()
}

#[test]
fn json_follows_the_conventions() {
    let batch = batch! {
        "u": UInt64Array::from(vec![Some(u64::MAX), None]),
        "f": Float32Array::from(vec![0.1, f32::NEG_INFINITY]),
        "d": Decimal128Array::from(vec![-5, 10i128.pow(30) + 1]).with_precision_and_scale(38, 2).unwrap(),
        "b": BinaryArray::from_vec(vec![b"\0\x01\xff", b""]),
        "day": Date32Array::from(vec![-1, i32::MAX]),
        "at": TimestampMillisecondArray::from(vec![-1, 1_720_000_000_000]).with_timezone("Europe/Berlin"),
        "took": DurationMillisecondArray::from(vec![-1500, 60_000]),
        "k\"": DictionaryArray::<Int8Type>::from_iter([None, Some("\u{1}\n")]),
    };
    let expected = r#"{"u":18446744073709551615,"f":0.1,"d":-0.05,"b":"AAH/","day":"1969-12-31","at":"1970-01-01T00:59:59.999+01:00","took":"-PT1.5S","k\"":null}
{"u":null,"f":"-Infinity","d":10000000000000000000000000000.01,"b":"","day":"+5881580-07-11","at":"2024-07-03T11:46:40.000+02:00","took":"PT60S","k\"":"\u0001\n"}
"#;
    assert_eq!(text(OutputFormat::Jsonl, &batch, None), expected);
}

#[test]
fn random_text_comes_back_from_json_and_csv() {
    let mut random = fastrand::Rng::with_seed(8);
    let characters = ['a', ',', '"', '\n', '\r', '\t', ' ', '\\', '\0', '=', 'é', '🌲'];
    let mut value = || (0..random.usize(..12)).map(|_| random.choice(characters).unwrap()).collect::<String>();
    let values: StringArray = (0..3000).map(|row| (row % 7 > 0).then(&mut value)).collect();
    let batch = batch! { "n": Int64Array::from_iter_values(0..3000), "s": values.clone() };

    let json = text(OutputFormat::Jsonl, &batch, None);
    let parsed = json.lines().map(|line| line.parse::<serde_json::Value>().unwrap()["s"].as_str().map(str::to_owned));
    assert_eq!(parsed.collect::<StringArray>(), values);
    let csv = text(OutputFormat::Csv, &batch, None);
    let parsed = ::csv::Reader::from_reader(csv.as_bytes()).into_records().map(|record| record.unwrap()[1].to_owned());
    assert!(parsed.eq(values.iter().map(Option::unwrap_or_default)));
    for (name, content) in [("a.csv", csv), ("a.tsv", text(OutputFormat::Tsv, &batch, None)), ("a.jsonl", json)] {
        assert_eq!(Sandbox::new().put(name, content).batches(name).unwrap()[0].columns(), batch.columns());
    }
}

#[test]
fn every_row_comes_back_from_csv() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(13));
    let cells = [None, None, None, Some(""), Some(" "), Some("a"), Some("b"), Some("c"), Some("x;y|z"), Some("\n")];
    for _ in 0..400 {
        let rows = random.usize(1..5);
        let columns = ["a", "b", "c"].into_iter().take(random.usize(1..4)).map(|name| {
            let values: StringArray = (0..rows).map(|_| random.choice(cells).unwrap()).collect();
            (name, Arc::new(values) as ArrayRef)
        });
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        let parts: Vec<_> = (0..rows).map(|row| batch.slice(row, 1)).collect();
        for format in [OutputFormat::Csv, OutputFormat::Tsv] {
            let (name, saved) = (format!("a.{format}"), text(format, &batch, None));
            assert_eq!(sandbox.put(&name, &saved).rows(&name), text(OutputFormat::Jsonl, &batch, None), "{saved:?}");
            assert_eq!(written(format, Codec::None, &parts).unwrap(), saved.as_bytes());
        }
    }
    let numbers = text(OutputFormat::Csv, &batch! { "n": Int8Array::from(vec![Some(1), None]) }, None);
    assert_eq!(sandbox.put("a.csv", numbers).rows("a.csv"), "{\"n\":1}\n{\"n\":null}\n");
}

#[test]
fn floats_have_the_fewest_digits_that_come_back() {
    let batch = batch! { "f": Float64Array::from(vec![-0.0, 0.1 + 0.2, 1e15, -1e16, 5e-324]) };
    assert_eq!(
        text(OutputFormat::Csv, &batch, None),
        "f\n-0.0\n0.30000000000000004\n1000000000000000.0\n-1e16\n5e-324\n"
    );
}

#[test]
fn decimals_are_spelled_as_arrow_spells_them() {
    let mut random = fastrand::Rng::with_seed(14);
    for scale in [0, 1, 2, 4, 19, 20] {
        let values = (0..200).map(|_| random.i128(..) >> random.u32(10..128));
        let array = Decimal128Array::from_iter_values(values).with_precision_and_scale(38, scale).unwrap();
        let values = tatami_formats::TextValues::new(&array).unwrap();
        (0..200).for_each(|row| assert_eq!(values.get(row), array.value_as_string(row)));
    }
}

#[test]
fn gzip_is_one_member_however_many_threads_write_it() {
    let batch = batch! { "s": StringArray::from_iter_values((0..300).map(|n| n.to_string().repeat(3000))) };
    let zipped = written(OutputFormat::Csv, Codec::Gzip, std::slice::from_ref(&batch)).unwrap();
    let mut unzipped = String::new();
    flate2::read::GzDecoder::new(&zipped[..]).read_to_string(&mut unzipped).unwrap();
    assert!(unzipped == text(OutputFormat::Csv, &batch, None));
}

#[test]
fn a_table_fits_the_terminal_and_cannot_drive_it() {
    let batch = batch! {
        "n": Int32Array::from(vec![Some(1200), None]),
        "text": StringArray::from(vec!["\x1b[2J\n", "東京の天気は晴れのち曇り"]),
    };
    let expected = "   n  text\n────  ──────────────\n1200  \\u{1b}[2J\\n\nnull  東京の天気は…\n";
    assert_eq!(text(OutputFormat::Table, &batch, Some(20)), expected);
    assert_eq!(text(OutputFormat::Table, &batch, Some(12)), "n     1200\ntext  \\u{1b…\n\nn     null\ntext  東京…\n");
    assert_has(&text(OutputFormat::Table, &batch, None), &["曇り"]);
    assert!(!text(OutputFormat::Csv, &batch, Some(80)).contains('\x1b'));
}

/// The sheet's XML. Each member of the archive is a deflate stream after its name.
fn sheet(workbook: &[u8]) -> String {
    let name = b"xl/worksheets/sheet1.xml";
    let start = memchr::memmem::find(workbook, name).unwrap();
    let extra = usize::from(u16::from_le_bytes([workbook[start - 2], workbook[start - 1]]));
    let mut xml = String::new();
    flate2::read::DeflateDecoder::new(&workbook[start + name.len() + extra..]).read_to_string(&mut xml).unwrap();
    xml
}

#[test]
fn a_workbook_has_no_formulas_and_rounds_nothing() {
    let batch = batch! {
        "s": StringArray::from(vec!["=1+1", "007"]),
        "n": Int64Array::from(vec![42, 1_234_567_890_123_456_789]),
        "at": TimestampMicrosecondArray::from(vec![43_200_000_000, 1]),
    };
    let xml = sheet(&written(OutputFormat::Xlsx, Codec::None, &[batch]).unwrap());
    assert_has(&xml, &["<t>=1+1</t>", "<t>007</t>", "<v>42</v>", "<t>1234567890123456789</t>", "<v>25569.5</v>"]);
    assert_has(&xml, &["<t>1970-01-01T00:00:00.000001</t>"]);
    assert!(!xml.contains("<f>"));

    let long = batch! { "s": StringArray::from(vec!["x".repeat(32_768)]) };
    assert_has(
        &written(OutputFormat::Xlsx, Codec::None, &[long]).unwrap_err().to_string(),
        &["row 1, column \"s\"", "32767"],
    );
}

#[test]
fn a_name_gives_format_and_compression() {
    assert_eq!(OutputFormat::from_name("a.b.JSONL.zst"), Some((OutputFormat::Jsonl, Codec::Zstd)));
    assert_eq!([OutputFormat::from_name("a.gz"), OutputFormat::from_name("csv")], [None, None]);
}
