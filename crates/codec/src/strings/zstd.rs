//! Lengths, then a page's bytes in one zstd frame. Reading one value costs as much as reading all.

use tatami_runtime::Result;

use super::plain::write_lengths;
use super::{Decode, Strings, Text};
use crate::cascade::{Job, Offer, Opening, Pick, zstd};
use crate::numbers::Numbers;
use crate::options::Compression;
use crate::wire::Input;

/// Strings shorter than this are names and labels, which are fetched a few at a time and must come quickly.
const SHORT: usize = 96;

/// What losing that counts for, as a share of the encoded size.
const SHORT_TOLL: f64 = 0.6;

pub fn offer<'a>(job: Job<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    // At a few bits a value a dictionary has won, and zstd has had its turn on the codes.
    if job.bytes < 256 * job.stream.page_count() || job.to_beat < job.stream.values.len() as f64 / 2.0 {
        return Ok(None);
    }
    let level = match job.context.compression {
        Compression::Fast => 1,
        Compression::Default => 5,
        Compression::Small => 13,
    };
    let toll = if job.context.compression != Compression::Fast && job.mean_length() < SHORT {
        SHORT_TOLL * job.context.impatience()
    } else {
        0.0
    };
    job.sampled(move |stream, sink| {
        write_lengths(stream, job.context, sink)?;
        for (page, out) in stream.zip(sink) {
            match page {
                [value] => zstd::compress(value, level, out)?,
                _ => zstd::compress(&page.concat(), level, out)?,
            }
        }
        sink.toll += toll * sink.page_bytes() as f64;
        Ok(())
    })
}

pub fn open(opening: &mut Opening) -> Result<Strings> {
    Strings::new(Zstd { lengths: Numbers::open(opening)? })
}

struct Zstd {
    lengths: Numbers,
}

impl Decode for Zstd {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()> {
        let (lengths, total) = self.lengths.lengths(input, pick.count)?;
        if pick.rows.is_none() {
            out.end_values(out.data.len(), &lengths);
            return zstd::decompress(input, total, &mut out.data);
        }
        let mut data = Vec::new();
        zstd::decompress(input, total, &mut data)?;
        out.extend(&data, &lengths, pick);
        Ok(())
    }
}
