//! The content of one page, decompressed as it is read.

use std::io::{self, BufReader, Read};
use std::ops::Range;

use flate2::CrcReader;
use parquet::basic::{Compression, Type};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::ColumnDescriptor;
use tatami_runtime::{Error, Result};

use super::lz::{LzFormat, LzReader};
use super::{DATA_PAGE, DATA_PAGE_V2};
use crate::guard::from_parquet;
use crate::read::parquet::pages::WindowedChunks;
use crate::read::parquet::thrift::PageHeader;

/// A rule of thumb.
const BUFFER_BYTES: usize = 64 << 10;

/// All but LZO, which nothing reads, and the first LZ4, whose framing differs from writer to writer.
pub(super) fn can_stream(compression: Compression) -> bool {
    !matches!(compression, Compression::LZO | Compression::LZ4)
}

pub(super) struct PageBody {
    /// The repetition and the definition levels, as they are encoded.
    pub levels: [Vec<u8>; 2],
    /// It ends where the header says that the page does.
    values: io::Take<BufReader<Box<dyn Read + Send>>>,
    /// The size of every plain value, unless each has its length before it.
    width: Option<u64>,
}

impl PageBody {
    /// Starts on the page whose bytes after the header are `stored`, and reads its levels.
    pub fn open(
        pages: &WindowedChunks,
        stored: Range<u64>,
        header: &PageHeader,
        compression: Compression,
        column: &ColumnDescriptor,
    ) -> Result<Self> {
        let end = stored.end;
        let pages = pages.clone();
        let read_from = move |start: u64| -> Result<_> {
            Ok(pages.get_read(start).map_err(from_parquet)?.take(end.saturating_sub(start)))
        };
        if let Some(checksum) = header.checksum {
            let mut page = CrcReader::new(read_from(stored.start)?);
            io::copy(&mut page, &mut io::sink())?;
            if i64::from(page.crc().sum().cast_signed()) != checksum {
                return Err(Error::input("a page does not match its checksum"));
            }
        }

        let mut levels = [Vec::new(), Vec::new()];
        let mut level_bytes = 0;
        if header.kind == DATA_PAGE_V2 {
            let mut page = read_from(stored.start)?;
            for (levels, length) in levels.iter_mut().zip(header.level_bytes) {
                append(&mut page, length, levels)?;
                level_bytes += length;
            }
        }
        let read_values = move || read_from(stored.start + level_bytes);
        let decompressed: Box<dyn Read + Send> = match compression {
            _ if header.is_uncompressed => Box::new(read_values()?),
            // For a page of nulls, some writers store no bytes and others a compressed stream of none.
            _ if level_bytes == header.uncompressed_bytes => Box::new(io::empty()),
            Compression::SNAPPY => Box::new(LzReader::new(LzFormat::Snappy, read_values)?),
            Compression::LZ4_RAW => Box::new(LzReader::new(LzFormat::Lz4, read_values)?),
            Compression::ZSTD(_) => Box::new(zstd::Decoder::new(read_values()?)?),
            Compression::GZIP(_) => Box::new(flate2::read::MultiGzDecoder::new(read_values()?)),
            Compression::BROTLI(_) => Box::new(brotli_decompressor::Decompressor::new(read_values()?, BUFFER_BYTES)),
            Compression::UNCOMPRESSED | Compression::LZO | Compression::LZ4 => Box::new(read_values()?),
        };
        let value_bytes = header.uncompressed_bytes.saturating_sub(level_bytes);
        let mut values = BufReader::with_capacity(BUFFER_BYTES, decompressed).take(value_bytes);
        if header.kind == DATA_PAGE {
            for (levels, max) in levels.iter_mut().zip([column.max_rep_level(), column.max_def_level()]) {
                if max > 0 {
                    let length = read_length(&mut values)?;
                    append(&mut values, length.into(), levels)?;
                }
            }
        }
        let width = match column.physical_type() {
            Type::BYTE_ARRAY | Type::BOOLEAN => None,
            Type::INT32 | Type::FLOAT => Some(4),
            Type::INT64 | Type::DOUBLE => Some(8),
            Type::INT96 => Some(12),
            Type::FIXED_LEN_BYTE_ARRAY => Some(column.type_length().unsigned_abs().into()),
        };
        Ok(Self { levels, values, width })
    }

    pub fn width(&self) -> Option<u64> {
        self.width
    }

    /// Appends the next plain value of text or binary, with the length before it.
    pub fn copy_value(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let length = read_length(&mut self.values)?;
        out.extend(length.to_le_bytes());
        self.copy_bytes(length.into(), out)
    }

    pub fn copy_bytes(&mut self, length: u64, out: &mut Vec<u8>) -> Result<()> {
        append(&mut self.values, length, out)
    }

    /// All that has not been read.
    pub fn rest(&mut self) -> Result<Vec<u8>> {
        let mut rest = Vec::new();
        self.copy_bytes(self.values.limit(), &mut rest)?;
        Ok(rest)
    }

    /// Reads to the end, where a compressed stream has its checksum, and sees that the header had the size right.
    pub fn finish(&mut self) -> Result<()> {
        io::copy(&mut self.values, &mut io::sink()).map_err(damaged)?;
        if self.values.limit() > 0 || self.values.get_mut().read(&mut [0]).map_err(damaged)? > 0 {
            return Err(Error::input("a page does not have the size that its header says"));
        }
        Ok(())
    }
}

fn read_length(from: &mut impl Read) -> Result<u32> {
    let mut length = [0; 4];
    from.read_exact(&mut length).map_err(damaged)?;
    Ok(u32::from_le_bytes(length))
}

/// Appends exactly `length` bytes. Room is made as they come, since the length may be damaged.
fn append(from: &mut impl Read, length: u64, out: &mut Vec<u8>) -> Result<()> {
    let copied = from.take(length).read_to_end(out).map_err(damaged)?;
    if copied as u64 == length { Ok(()) } else { Err(damaged(io::ErrorKind::UnexpectedEof.into())) }
}

/// Keeps the kind of a failure that came from the storage.
fn damaged(error: io::Error) -> Error {
    match error.downcast::<Error>() {
        Ok(error) => error,
        Err(error) => Error::input(format_args!("a page is damaged ({error})")),
    }
}
