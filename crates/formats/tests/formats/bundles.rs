//! zip, tar and WACZ files.

use std::io::{Cursor, Write};

use serde_json::json;
use tatami_formats::{Codec, InputFormat, OutputFormat};
use zip::CompressionMethod;
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::compression::xz;
use crate::sandbox::{Sandbox, assert_has, damaged, gzip, written};
use crate::web::{response, values};

type Files<'a> = [(&'a str, &'a [u8])];

fn zip_with(method: CompressionMethod, files: &Files<'_>) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn zip(files: &Files<'_>) -> Vec<u8> {
    zip_with(CompressionMethod::DEFLATE, files)
}

fn tar_builder(files: &Files<'_>) -> tar::Builder<Vec<u8>> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, *content).unwrap();
    }
    builder
}

fn tar(files: &Files<'_>) -> Vec<u8> {
    tar_builder(files).into_inner().unwrap()
}

/// Checks that every kind of bundle gives the rows of the folder with the same files.
fn assert_reads_as_folder(files: &Files<'_>, rows: usize) {
    let sandbox = Sandbox::new();
    for (name, content) in files {
        sandbox.put(&format!("folder/{name}"), content);
    }
    let expected = sandbox.rows("folder");
    assert_eq!(expected.lines().count(), rows);
    let bundles = [
        ("a.zip", zip(files)),
        ("stored.zip", zip_with(CompressionMethod::STORE, files)),
        ("a.tar", tar(files)),
        ("a.tgz", gzip(tar(files))),
        ("a.tar.xz", xz(&tar(files))),
        ("unnamed-zip", zip(files)),
        ("unnamed-tar", gzip(tar(files))),
    ];
    for (name, bytes) in bundles {
        assert_eq!(sandbox.put(name, bytes).rows(name), expected.replace("folder/", &format!("{name}/")), "{name}");
    }
}

#[test]
fn a_bundle_is_read_as_its_folder() {
    let long_name = format!("{}/café.txt", "deep".repeat(40));
    let documents: &Files<'_> = &[
        ("b/tides.md", b"# Tides\nhigh water"),
        ("a.html", b"<title>Lamp</title><p>wick"),
        (&long_name, b"menu"),
        ("logo.png", b"\x89PNG"),
        ("__MACOSX/._a.html", b"\0\x05"),
    ];
    assert_reads_as_folder(documents, 3);
    assert_reads_as_folder(&[("year=2024/a.csv", b"n,s\n1,x\n"), ("year=2025/b.csv.gz", &gzip("n\n2.5\n"))], 2);
    let page = gzip(response("Content-Type: text/html", b"<p>wick"));
    assert_reads_as_folder(&[("1.warc.gz", &page), ("2.warc.gz", &page)], 2);

    let sandbox = Sandbox::new();
    let batches = sandbox.put("a.csv", "n\n1\n2\n").batches("a.csv").unwrap();
    for (name, format) in [("a.parquet", OutputFormat::Parquet), ("a.arrow", OutputFormat::Arrow)] {
        assert_reads_as_folder(&[(name, &written(format, Codec::None, &batches).unwrap())], 2);
    }
}

#[test]
fn a_bundle_is_one_input_with_the_format_of_its_members() {
    let sandbox = Sandbox::new();
    sandbox.put("in/day=1/a.zip", zip(&[("hour=5/1.csv", b"n\n1\n"), ("hour=6/2.csv", b"n\n2\n")]));
    sandbox.put("in/day=2/b.zip", zip(&[("3.csv", b"n\n3\n")]));
    assert_eq!(values(&sandbox, "in", &["n", "day", "hour"]), json!([[1, 1, 5], [2, 1, 6], [3, 2, null]]));
    let input = sandbox.open("in").unwrap();
    assert!(input.files().iter().map(|file| file.format).eq([Some(InputFormat::Csv); 2]));
    assert!(input.read(None).unwrap().map(|batch| batch.unwrap().file).eq([0, 0, 1]));
}

#[test]
fn more_compressed_bundles_are_read_than_are_kept_unpacked() {
    let sandbox = Sandbox::new();
    for n in 0..70 {
        sandbox.put(&format!("in/{n:02}.tgz"), gzip(tar(&[("a.jsonl", format!("{{\"n\": {n}}}").as_bytes())])));
    }
    assert_eq!(values(&sandbox, "in", &["n"]), json!((0..70).collect::<Vec<_>>()));
}

#[test]
fn a_wacz_gives_its_captures_alone() {
    let sandbox = Sandbox::new();
    let page = gzip(response("Content-Type: text/html", b"<p>wick"));
    let list = "{\"url\": \"x\"}\n".repeat(100);
    let wacz =
        zip(&[("pages/pages.jsonl", list.as_bytes()), ("archive/a.warc.gz", &page), ("datapackage.json", b"{}")]);
    for name in ["a.wacz", "a.zip"] {
        assert_eq!(values(sandbox.put(name, &wacz), name, &["text"]), json!(["wick"]));
    }
    assert_has(
        &sandbox.put("b.wacz", zip(&[("datapackage.json", b"{}")])).error("b.wacz"),
        &["b.wacz", "no web archive"],
    );
}

#[test]
fn links_and_repeated_names_are_read_as_tar_unpacks_them() {
    let sandbox = Sandbox::new();
    let mut builder = tar_builder(&[("a.txt", b"old"), ("a.txt", b"new")]);
    for (name, kind, target) in
        [("b.txt", tar::EntryType::Link, "a.txt"), ("c.txt", tar::EntryType::Symlink, "../d.txt")]
    {
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        header.set_entry_type(kind);
        builder.append_link(&mut header, name, target).unwrap();
    }
    sandbox.put("d.txt", "outside").put("a.tar", builder.into_inner().unwrap());
    assert_eq!(values(&sandbox, "a.tar", &["path", "text"]), json!([["a.tar/a.txt", "new"], ["a.tar/b.txt", "new"]]));
    assert_has(&sandbox.notes(), &["links that were skipped: 1", "there twice"]);
}

#[test]
fn a_workbook_is_refused() {
    let sandbox = Sandbox::new();
    let batches = sandbox.put("a.csv", "n\n1\n").batches("a.csv").unwrap();
    let workbook = written(OutputFormat::Xlsx, Codec::None, &batches).unwrap();
    for name in ["a.xlsx", "a.zip", "b.csv"] {
        assert_has(&sandbox.put(name, &workbook).error(name), &[name, "workbook", "as CSV"]);
    }
}

#[test]
fn bombs_are_refused() {
    let sandbox = Sandbox::new();
    let mut nested = zip(&[("a.txt", b"wick")]);
    for _ in 0..2 {
        nested = zip(&[("inner.zip", &nested)]);
    }
    let path = "a.zip/inner.zip/inner.zip/a.txt";
    assert_eq!(values(sandbox.put("a.zip", &nested), "a.zip", &["path"]), json!([path]));
    assert_has(&sandbox.put("a.zip", zip(&[("inner.zip", &nested)])).error("a.zip"), &["more than 3 deep"]);

    let listing_size = |size: u32| {
        let mut bytes = zip(&[("a.txt", &[b'x'; 1000])]);
        let directory = memchr::memmem::find(&bytes, b"PK\x01\x02").unwrap();
        bytes[directory + 24..][..4].copy_from_slice(&size.to_le_bytes());
        sandbox.put("a.zip", bytes).error("a.zip")
    };
    assert_has(&listing_size(2 << 30), &["a.zip", "limit of 1024 MiB"]);
    assert_has(&listing_size(10), &["a.zip/a.txt", "size or checksum"]);
}

#[test]
fn damage_to_a_bundle_is_an_error_that_names_it() {
    let sandbox = Sandbox::new();
    let files: &Files<'_> = &[("a.csv", b"n\n1\n2\n")];
    for method in [CompressionMethod::STORE, CompressionMethod::DEFLATE] {
        for bytes in damaged(&zip_with(method, files)) {
            match sandbox.put("a.zip", bytes).batches("a.zip") {
                Ok(_) => assert_eq!(values(&sandbox, "a.zip", &["n"]), json!([1, 2])),
                Err(error) => assert_has(&error.message(), &["a.zip"]),
            }
        }
    }
    assert_has(&sandbox.put("a.tar", &tar(files)[..515]).error("a.tar"), &["a.tar", "cut short"]);
}

#[test]
fn a_tar_that_is_cut_between_two_files_is_read_only_on_request() {
    let sandbox = Sandbox::new();
    sandbox.put("a.tar", &tar(&[("a.csv", b"n\n1\n"), ("b.csv", b"n\n2\n")])[..1024]);
    assert_has(&sandbox.error("a.tar"), &["a.tar", "no end mark", "`rejects"]);
    let sandbox = sandbox.with_rejects();
    assert_eq!(values(&sandbox, "a.tar", &["n"]), json!([1]));
    assert_has(&sandbox.notes(), &["no end mark"]);
}

#[test]
fn a_readme_does_not_take_the_place_of_the_bundles_beside_it() {
    let mut sandbox = Sandbox::new();
    sandbox.put("in/a.zip", zip(&[("a.csv", b"n\n1\n")])).put("in/b.tar", tar(&[("b.csv", b"n\n2\n")]));
    sandbox.put("in/README.md", "Two parts");
    assert_eq!(values(&sandbox, "in", &["n"]), json!([1, 2]));
    sandbox.options.format = Some(InputFormat::Csv);
    assert_eq!(values(&sandbox, "in", &["n"]), json!([1, 2]));
}
