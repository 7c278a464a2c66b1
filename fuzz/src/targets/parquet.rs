//! Seeds for Parquet, as other programs write it.

use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};

use crate::samples::{pages, with_vectors};

/// Text and a list of numbers, in each compression and version of page, with a dictionary and without.
pub fn large_pages() -> Vec<Vec<u8>> {
    let rows = with_vectors(&pages(0..60));
    let compressions = [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::LZ4_RAW,
        Compression::ZSTD(Default::default()),
        Compression::GZIP(Default::default()),
        Compression::BROTLI(Default::default()),
    ];
    let mut seeds = Vec::new();
    for compression in compressions {
        for version in [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0] {
            for (column, has_dictionary) in [("body", true), ("body", false), ("v", false)] {
                let properties = WriterProperties::builder()
                    .set_compression(compression)
                    .set_writer_version(version)
                    .set_dictionary_enabled(has_dictionary)
                    .set_encoding(parquet::basic::Encoding::PLAIN)
                    .set_statistics_enabled(EnabledStatistics::None);
                let rows = rows.project(&[rows.schema().index_of(column).unwrap()]).unwrap();
                let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(properties.build())).unwrap();
                writer.write(&rows).unwrap();
                seeds.push(writer.into_inner().unwrap());
            }
        }
    }
    seeds
}
