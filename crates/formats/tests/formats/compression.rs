//! Compressed inputs.

use std::io::Write;

use crate::sandbox::{Sandbox, assert_has, gzip};

fn bzip2(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn xz(bytes: &[u8]) -> Vec<u8> {
    liblzma::encode_all(bytes, 0).unwrap()
}

fn lz4(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

type Compress = fn(&[u8]) -> Vec<u8>;

const COMPRESSIONS: [(&str, Compress); 5] = [
    ("gz", |bytes| gzip(bytes)),
    ("zst", |bytes| zstd::encode_all(bytes, 1).unwrap()),
    ("bz2", bzip2),
    ("xz", xz),
    ("lz4", lz4),
];

#[test]
fn joined_streams_are_read_to_the_last() {
    let sandbox = Sandbox::new();
    for (extension, compress) in COMPRESSIONS {
        let name = format!("a.csv.{extension}");
        sandbox.put(&name, [compress(b"n\n1\n"), compress(b""), compress(b"2\n")].concat());
        assert_eq!(sandbox.rows(&name), "{\"n\":1}\n{\"n\":2}\n", "{extension}");
        assert_eq!(sandbox.put("unnamed", compress(b"{\"n\": 3}")).rows("unnamed"), "{\"n\":3}\n", "{extension}");
    }
}

#[test]
fn a_stream_that_is_cut_anywhere_is_an_error() {
    let sandbox = Sandbox::new();
    for (extension, compress) in COMPRESSIONS {
        let name = format!("a.csv.{extension}");
        let bytes = compress(b"n\n1\n2\n");
        for length in 10..bytes.len() {
            assert_has(&sandbox.put(&name, &bytes[..length]).error(&name), &[&name, "cut short"]);
        }
    }
}

#[test]
fn zeros_may_pad_gzip_members() {
    let sandbox = Sandbox::new();
    sandbox.put("a.csv.gz", [gzip("n\n1\n"), vec![0; 100_000], gzip("2\n"), vec![0; 3]].concat());
    assert_eq!(sandbox.rows("a.csv.gz"), "{\"n\":1}\n{\"n\":2}\n");
}

#[test]
fn a_zstd_dictionary_is_taken_from_the_first_frame() {
    let sandbox = Sandbox::new();
    let lines: Vec<String> =
        (0..400).map(|n| format!("{{\"tide\":\"high water at the harbour\",\"n\":{n}}}\n")).collect();
    let dictionary = zstd::dict::from_samples(&lines, 1024).unwrap();
    let mut compressor = zstd::bulk::Compressor::with_dictionary(3, &dictionary).unwrap();
    let frames: Vec<u8> = lines[..3].iter().flat_map(|line| compressor.compress(line.as_bytes()).unwrap()).collect();
    for stored in [dictionary.clone(), zstd::encode_all(&dictionary[..], 1).unwrap()] {
        let length = (stored.len() as u32).to_le_bytes();
        sandbox.put("a.jsonl.zst", [&0x184d_2a5d_u32.to_le_bytes()[..], &length, &stored, &frames].concat());
        assert_eq!(sandbox.rows("a.jsonl.zst"), lines[..3].concat());
    }
}
