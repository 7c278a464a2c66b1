//! The trial: each encoding makes an offer, and the lowest, with slow reading counted in, is taken.
#![expect(clippy::cast_possible_truncation, reason = "estimates are floats")]

use tatami_runtime::{Error, Result};

use super::{Sink, Stream, Value};
use crate::options::{Compression, EncodeOptions};
use crate::report::Candidate;

/// A sample has about this many values or more. It keeps to the pages, since what they cost depends on their size.
const SAMPLE_VALUES: usize = 4096;

/// A sample of a short stream, as wide tables have, takes a quarter of each page, but no fewer values than this.
const MIN_SAMPLE_PAGE_VALUES: usize = 2048;

/// A sample takes about this much of a larger page.
const SAMPLE_PAGE_BYTES: usize = 128 << 10;

/// The encodings of numbers below this id only pack them.
const PACKING_IDS: u32 = 3;

/// In rows larger than this, a few bytes saved on a short column count for less and less.
const NARROW_ROW_BYTES: f64 = 110.0;

/// What the bits of a number mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Width {
    Integer,
    Float16,
    Float32,
    Float64,
}

/// Where in a tree a stream stands.
#[derive(Clone, Copy)]
pub struct Context {
    pub compression: Compression,
    pub width: Width,
    /// The stream is decoded once and kept, so reading it need not be quick.
    pub read_once: bool,
    /// How much a quick read of one value counts: more if it stands for many rows, or is a small part of its row.
    pub haste: f64,
    /// A bit for the id of each encoding above it. None is used twice on a path.
    above: u32,
}

impl Context {
    pub fn new(options: &EncodeOptions, width: Width) -> Self {
        let haste = (options.row_bytes as f64 / NARROW_ROW_BYTES).max(1.0);
        Self { compression: options.compression, width, read_once: false, haste, above: 0 }
    }

    /// For integers that a stream of numbers was turned into.
    pub fn integers(self) -> Self {
        Self { width: Width::Integer, ..self }
    }

    /// For integers with no pattern to look for.
    pub fn noise(self) -> Self {
        Self { above: self.above | !0 << PACKING_IDS, ..self.integers() }
    }

    /// For the lengths and codes of a stream of strings, which start a tree of their own.
    pub fn afresh(self) -> Self {
        Self { width: Width::Integer, above: 0, ..self }
    }

    pub fn depth(self) -> u32 {
        self.above.count_ones()
    }

    /// How much the tolls of slow encodings count.
    pub fn impatience(self) -> f64 {
        if self.compression == Compression::Small || self.read_once { 0.05 } else { 1.0 }
    }
}

/// What an encoding is asked to make an offer for.
#[derive(Clone, Copy)]
pub struct Job<'a, T> {
    /// Never empty.
    pub stream: &'a Stream<T>,
    /// Some of its pages, or the stream itself. Never empty.
    pub sample: &'a Stream<T>,
    /// For the streams that the encoding makes.
    pub context: Context,
    /// The plain size of the stream.
    pub bytes: usize,
    /// The lowest offer so far.
    pub to_beat: f64,
}

/// What an encoding would cost, and the means to write it.
pub struct Offer<'a> {
    bytes: f64,
    toll: f64,
    write: Box<dyn FnOnce() -> Result<Sink> + 'a>,
}

impl<'a, T: Value> Job<'a, T> {
    /// Offers an encoding at what it makes of the sample. It runs on the whole stream only if it wins.
    pub fn sampled(self, write: impl Fn(&Stream<T>, &mut Sink) -> Result<()> + 'a) -> Result<Option<Offer<'a>>> {
        let run = move |stream: &Stream<T>| {
            let mut sink = Sink::new(stream.page_count());
            write(stream, &mut sink).map(|()| sink)
        };
        let tried = run(self.sample)?;
        if std::ptr::eq(self.sample, self.stream) {
            return Ok(Some(tried.into()));
        }
        let scale = self.bytes as f64 / plain_bytes(self.sample) as f64;
        let bytes = tried.common_bytes() as f64 + tried.page_bytes() as f64 * scale;
        Ok(Some(Offer { bytes, toll: tried.toll * scale, write: Box::new(move || run(self.stream)) }))
    }

    /// Offers an encoding that a sample would misjudge, at what it makes of the whole stream.
    pub fn whole(self, write: impl FnOnce(&mut Sink) -> Result<()>) -> Result<Option<Offer<'a>>> {
        let mut sink = Sink::new(self.stream.page_count());
        write(&mut sink)?;
        Ok(Some(sink.into()))
    }
}

impl<'a> Offer<'a> {
    /// Its size, and the tolls of the streams that it makes.
    pub fn price(&self) -> f64 {
        self.bytes + self.toll
    }

    /// An offer whose size is known without writing anything.
    pub fn known(bytes: usize, write: impl FnOnce() -> Result<Sink> + 'a) -> Self {
        Self { bytes: bytes as f64, toll: 0.0, write: Box::new(write) }
    }
}

impl From<Sink> for Offer<'_> {
    fn from(sink: Sink) -> Self {
        Self { bytes: (sink.common_bytes() + sink.page_bytes()) as f64, toll: sink.toll, write: Box::new(|| Ok(sink)) }
    }
}

/// How a trial ended.
pub struct Verdict {
    pub winner: &'static str,
    pub candidates: Vec<Candidate>,
}

/// Appends a stream to `sink` in the best encoding.
pub fn encode<T: Value>(stream: &Stream<T>, context: Context, sink: &mut Sink) -> Result<Verdict> {
    let sample = sample(stream);
    let mut outcome = hold_trial(stream, sample.as_ref().unwrap_or(stream), context)?;
    if sample.is_some() && outcome.misled {
        outcome = hold_trial(stream, stream, context)?;
    }
    sink.append(outcome.sink);
    Ok(outcome.verdict)
}

struct Outcome {
    sink: Sink,
    verdict: Verdict,
    /// The winner came out far larger than it offered, so the sample was unlike the rest.
    misled: bool,
}

fn hold_trial<T: Value>(stream: &Stream<T>, sample: &Stream<T>, context: Context) -> Result<Outcome> {
    let values = stream.values.len() as f64;
    let mut job = Job { stream, sample, context, bytes: plain_bytes(stream), to_beat: f64::INFINITY };
    let mut candidates = Vec::new();
    let mut best = None;
    for encoding in T::encodings().filter(|encoding| context.above >> encoding.id & 1 == 0) {
        job.context.above = context.above | 1 << encoding.id;
        let Some(offer) = (encoding.offer)(job)? else { continue };
        let toll = context.impatience() * (encoding.toll.0 * values / 8.0 + encoding.toll.1 * offer.bytes);
        candidates.push(Candidate { encoding: encoding.name.to_owned(), bytes: offer.bytes as u64 });
        let price = offer.price() + toll;
        if price < job.to_beat {
            job.to_beat = price;
            best = Some((encoding, offer, toll));
        }
        // Nothing is worth trying against a few bytes, and an empty stream never gets further than this.
        if job.to_beat <= 12.0 {
            break;
        }
    }
    let (encoding, offer, toll) = best.ok_or_else(|| Error::internal("no encoding suits a stream"))?;
    let mut sink = (offer.write)()?;
    let misled = sink.page_bytes() as f64 > 1.5 * offer.bytes + values / 64.0;
    sink.shared.insert(0, encoding.id);
    sink.toll += toll;
    sink.trees = vec![match sink.trees.as_slice() {
        [] => encoding.name.to_owned(),
        parts => format!("{}({})", encoding.name, parts.join(", ")),
    }];
    Ok(Outcome { sink, verdict: Verdict { winner: encoding.name, candidates }, misled })
}

fn plain_bytes<T: Value>(stream: &Stream<T>) -> usize {
    stream.values.iter().map(|value| value.bytes()).sum()
}

/// The starts of evenly spaced pages, or `None` if they would be much of the stream.
fn sample<T: Value>(stream: &Stream<T>) -> Option<Stream<T>> {
    let pages: Vec<&[T]> = stream.pages().filter(|page| !page.is_empty()).collect();
    let for_values = (SAMPLE_VALUES * pages.len()).div_ceil(stream.values.len().max(1));
    let wanted = for_values.min(32).max((pages.len() / 24).clamp(2, 6)).min(pages.len());
    let mut sample = Stream::default();
    for index in 0..wanted {
        let mut room = SAMPLE_PAGE_BYTES;
        let page = pages[(2 * index + 1) * pages.len() / (2 * wanted)];
        let most = (stream.values.len() / (4 * wanted)).max(MIN_SAMPLE_PAGE_VALUES);
        sample.values.extend(page.iter().take(most).take_while(|value| {
            let had_room = room > 0;
            room = room.saturating_sub(value.bytes());
            had_room
        }));
        sample.end_page();
    }
    (2 * sample.values.len() < stream.values.len()).then_some(sample)
}
