//! Seeds for web archives, zip and tar files, and the compressions.

use std::io::{Cursor, Write};

use zip::CompressionMethod;
use zip::write::{SimpleFileOptions, ZipWriter};

/// A capture in two segments, its languages, and two wrong lengths.
const CRAWLED: &str = "WARC/1.1\nWARC-Type: response\nWARC-Record-ID: <a>\nWARC-Segment-Number: 1\nContent-Length: 19\n\n\
    HTTP/1.1 200\n\n<p>ti\n\n\
    WARC/1.1\nWARC-Type: continuation\nWARC-Segment-Origin-ID: <a>\nWARC-Segment-Number: 2\n\
    WARC-Segment-Total-Length: 21\nContent-Length: 9000000000\n\nde\n\n\
    WARC/1.1\nWARC-Type: metadata\nWARC-Concurrent-To: <a>\nContent-Length: 5\n\n\
    languages-cld2: {\"languages\": [{\"code-iso-639-3\": \"eng\"}]}\n\n";

const ARC: &str = "filedesc://a.arc 0.0.0.0 20080501100000 text/plain 9\n1 0 Test\n\n\
    http://example.org/a b 192.0.2.1 20080501100000 text/html 21\nHTTP/1.0 200\n\n<p>tide\n\
    dns:example.org 192.0.2.1 200805011000 text/dns 200 - - 0 a.arc 1\nA\n";

pub fn warc() -> Vec<Vec<u8>> {
    let record = |kind: &str, content_type: &str, content: &str| {
        format!(
            "WARC/1.0\r\nWARC-Type: {kind}\r\nWARC-Target-URI: <https://example.org/>\r\nWARC-Date: 2024-05-18T01:58:10Z\r\n\
             Content-Type: {content_type}\r\nContent-Length: {}\r\n\r\n{content}\r\n\r\n",
            content.len()
        )
        .into_bytes()
    };
    let response = |rest: &str| record("response", "application/http", &format!("HTTP/1.1 200 OK\r\n{rest}"));
    let page = "<html lang=en><meta charset=latin1><title>A &amp; b</title><script>x</script><p>Café<br><pre> c</pre>";
    vec![
        response(&format!("Content-Type: text/html; charset=utf-8\r\nX-Folded: a\r\n b\r\n\r\n{page}")),
        response("Content-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n1\r\nc\r\n0\r\n\r\n"),
        response("Content-Type: text/plain\r\nContent-Encoding: br\r\n\r\n\x06"),
        [record("warcinfo", "application/warc-fields", "a: b"), record("conversion", "text/plain", "Title\nText")]
            .concat(),
        record("resource", "text/html", page),
        response("Content-Type: text/plain\r\nContent-Encoding: deflate, gzip\r\nA: 1\r\na: 2\r\n\r\nK\x04\0"),
        record("revisit", "message/http", "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 304 Not Modified\r\n\r\n"),
        record("metadata", "application/json", r#"{"WARC-Header-Metadata": {"WARC-Date": "2024-05"}}"#),
        CRAWLED.into(),
        ARC.into(),
    ]
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Two records, each compressed by itself, in each compression.
pub fn compressed() -> Vec<Vec<u8>> {
    let record = &warc()[0][..];
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(record).unwrap();
    let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
    lz4.write_all(record).unwrap();
    let members =
        [gzip(record), bzip2.finish().unwrap(), lz4.finish().unwrap(), liblzma::encode_all(record, 0).unwrap()];
    let mut seeds: Vec<_> = members.iter().map(|member| member.repeat(2)).collect();

    let dictionary = &record[..100];
    let frame = zstd::bulk::Compressor::with_dictionary(1, dictionary).unwrap().compress(record).unwrap();
    seeds.push([&[0x5d, 0x2a, 0x4d, 0x18, 100, 0, 0, 0], dictionary, &frame, &frame].concat());
    seeds
}

fn zip(method: CompressionMethod, files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        writer.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        writer.write_all(content).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, *content).unwrap();
    }
    builder.into_inner().unwrap()
}

pub fn bundles() -> Vec<Vec<u8>> {
    let long_name = format!("{}.md", "long/".repeat(30));
    let documents: [(&str, &[u8]); 2] = [("a.html", b"<p>tide"), (&long_name, b"# Tide")];
    let tables = zip(CompressionMethod::DEFLATE, &[("day=1/a.csv", b"n\n1\n"), ("day=2/b.csv", b"n\n2\n")]);
    vec![
        zip(CompressionMethod::STORE, &documents),
        zip(CompressionMethod::STORE, &[("archive/a.warc", &warc()[0]), ("datapackage.json", b"{}")]),
        zip(
            CompressionMethod::STORE,
            &[
                ("dataset_dict.json", br#"{"splits": ["train"]}"#),
                ("train/dataset_info.json", b"{}"),
                ("train/state.json", br#"{"_data_files": [{"filename": "a.csv"}]}"#),
                ("train/a.csv", b"n\n1\n"),
            ],
        ),
        tar(&documents),
        gzip(&tar(&[("inner.zip", &tables)])),
        tables,
    ]
}
