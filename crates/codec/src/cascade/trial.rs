//! The trial: each encoding makes an offer, and the lowest price wins. A price is a size plus a
//! [read cost](super::ReadCost).
//!
//! The constants here, and the conditions under which each encoding declines to offer, are rules of thumb. They trade
//! time in writing against the chance of missing a better encoding. None of them is in the format.
#![expect(clippy::cast_possible_truncation, reason = "estimates are floats")]

use tatami_runtime::{Error, Result};

use super::{StreamSink, StreamValue, ValueStream};
use crate::options::{Compression, EncodeOptions};
use crate::report::Candidate;

/// A sample has about this many values or more. It keeps to the pages, since what they cost depends on their size.
const SAMPLE_VALUES: usize = 4096;

/// A sample of a short stream, as wide tables have, takes a quarter of each page, but no fewer values than this.
const MIN_SAMPLE_PAGE_VALUES: usize = 2048;

/// A sample takes about this much of a larger page.
const SAMPLE_PAGE_BYTES: usize = 128 << 10;

/// The encodings of numbers below this id (`constant`, `plain` and `bitpack`) only pack them.
const PACKING_IDS: u32 = 3;

/// In rows larger than this, a few bytes saved on a short column count for less, in proportion to the row.
const NARROW_ROW_BYTES: f64 = 110.0;

/// The share of the read costs that counts where size matters most: enough to break a near tie.
const SIZE_FIRST_WEIGHT: f64 = 0.05;

/// A trial ends at an offer of this many bytes, about a page's header, since nothing is left to gain.
const NEGLIGIBLE_BYTES: f64 = 12.0;

/// If the winner comes out this many times larger than it offered, the trial is held again on the whole stream.
const MISLED_RATIO: f64 = 1.5;

/// What the bits of a number mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberKind {
    Integer,
    Float16,
    Float32,
    Float64,
}

/// What a trial knows of a stream beside its values: the options, and where it stands in its tree.
#[derive(Clone, Copy)]
pub struct StreamContext {
    pub compression: Compression,
    pub kind: NumberKind,
    /// The stream is decoded once and kept, so reading it need not be quick.
    pub read_once: bool,
    /// How much it counts that a single value is quick to read. It is 1, or more if a value stands for many rows, or is
    /// a small share of its row.
    pub single_value_weight: f64,
    /// A bit for the id of each encoding that may not be used: those above the stream, since none is used twice on a
    /// path.
    excluded: u32,
}

impl StreamContext {
    pub fn new(options: &EncodeOptions, kind: NumberKind) -> Self {
        let single_value_weight = (options.row_bytes as f64 / NARROW_ROW_BYTES).max(1.0);
        Self { compression: options.compression, kind, read_once: false, single_value_weight, excluded: 0 }
    }

    /// For integers that a stream of numbers was turned into.
    pub fn for_integers(self) -> Self {
        Self { kind: NumberKind::Integer, ..self }
    }

    /// For integers that are as good as random, which only the packing encodings are tried on.
    pub fn for_random_bits(self) -> Self {
        Self { excluded: self.excluded | !0 << PACKING_IDS, ..self.for_integers() }
    }

    /// For the numbers, such as lengths and codes, that a stream of strings was turned into. They start a tree of their
    /// own, since encodings of strings have ids of their own.
    pub fn for_new_tree(self) -> Self {
        Self { kind: NumberKind::Integer, excluded: 0, ..self }
    }

    /// How many encodings are stacked here, counting the one on trial.
    pub fn depth(self) -> u32 {
        self.excluded.count_ones()
    }

    /// How much read costs count.
    pub fn read_cost_weight(self) -> f64 {
        if self.compression == Compression::Small || self.read_once { SIZE_FIRST_WEIGHT } else { 1.0 }
    }
}

/// What an encoding is asked to make an offer for.
#[derive(Clone, Copy)]
pub struct TrialInput<'a, T> {
    /// Never empty.
    pub stream: &'a ValueStream<T>,
    /// Some of its pages, or the stream itself. Never empty.
    pub sample: &'a ValueStream<T>,
    /// For the streams that the encoding makes.
    pub context: StreamContext,
    /// The plain size of the stream.
    pub bytes: usize,
    /// The lowest price so far. An encoding that cannot get below it need not offer.
    pub to_beat: f64,
}

/// What an encoding would cost, and the means to write it.
pub struct Offer<'a> {
    bytes: f64,
    read_cost: f64,
    write: Box<dyn FnOnce() -> Result<StreamSink> + 'a>,
}

impl<'a, T: StreamValue> TrialInput<'a, T> {
    /// Offers an encoding at what it makes of the sample. It runs on the whole stream only if it wins.
    pub fn sampled(
        self,
        write: impl Fn(&ValueStream<T>, &mut StreamSink) -> Result<()> + 'a,
    ) -> Result<Option<Offer<'a>>> {
        let run = move |stream: &ValueStream<T>| {
            let mut sink = StreamSink::new(stream.page_count());
            write(stream, &mut sink)?;
            Ok(sink)
        };
        let tried = run(self.sample)?;
        if std::ptr::eq(self.sample, self.stream) {
            return Ok(Some(tried.into()));
        }
        let scale = self.bytes as f64 / plain_bytes(self.sample) as f64;
        let bytes = tried.common_bytes() as f64 + tried.page_bytes() as f64 * scale;
        Ok(Some(Offer { bytes, read_cost: tried.read_cost * scale, write: Box::new(move || run(self.stream)) }))
    }

    /// Offers an encoding that a sample would misjudge, at what it makes of the whole stream.
    pub fn whole(self, write: impl FnOnce(&mut StreamSink) -> Result<()>) -> Result<Option<Offer<'a>>> {
        let mut sink = StreamSink::new(self.stream.page_count());
        write(&mut sink)?;
        Ok(Some(sink.into()))
    }
}

impl<'a> Offer<'a> {
    /// Its size, and the read costs of the streams that it makes.
    pub fn price(&self) -> f64 {
        self.bytes + self.read_cost
    }

    /// An offer whose size is known without writing anything.
    pub fn known(bytes: usize, write: impl FnOnce() -> Result<StreamSink> + 'a) -> Self {
        Self { bytes: bytes as f64, read_cost: 0.0, write: Box::new(write) }
    }
}

impl From<StreamSink> for Offer<'_> {
    fn from(sink: StreamSink) -> Self {
        Self {
            bytes: (sink.common_bytes() + sink.page_bytes()) as f64,
            read_cost: sink.read_cost,
            write: Box::new(|| Ok(sink)),
        }
    }
}

/// How a trial ended.
pub struct TrialResult {
    pub winner: &'static str,
    pub candidates: Vec<Candidate>,
}

/// Appends a stream to `sink` in the best encoding.
pub fn encode<T: StreamValue>(
    stream: &ValueStream<T>,
    context: StreamContext,
    sink: &mut StreamSink,
) -> Result<TrialResult> {
    let sample = sample(stream);
    let mut round = hold_trial(stream, sample.as_ref().unwrap_or(stream), context)?;
    if sample.is_some() && round.misled {
        round = hold_trial(stream, stream, context)?;
    }
    sink.append(round.sink);
    Ok(round.result)
}

struct TrialRound {
    sink: StreamSink,
    result: TrialResult,
    /// The winner came out far larger than it offered, so the sample was unlike the rest.
    misled: bool,
}

fn hold_trial<T: StreamValue>(
    stream: &ValueStream<T>,
    sample: &ValueStream<T>,
    context: StreamContext,
) -> Result<TrialRound> {
    let values = stream.values.len() as f64;
    let mut trial = TrialInput { stream, sample, context, bytes: plain_bytes(stream), to_beat: f64::INFINITY };
    let mut candidates = Vec::new();
    let mut best = None;
    for encoding in T::encodings().filter(|encoding| context.excluded >> encoding.id & 1 == 0) {
        trial.context.excluded = context.excluded | 1 << encoding.id;
        let Some(offer) = (encoding.offer)(trial)? else { continue };
        let read_cost = context.read_cost_weight() * encoding.read_cost.in_bytes(values, offer.bytes);
        candidates.push(Candidate { encoding: encoding.name.to_owned(), bytes: offer.bytes as u64 });
        let price = offer.price() + read_cost;
        if price < trial.to_beat {
            trial.to_beat = price;
            best = Some((encoding, offer, read_cost));
        }
        // An empty stream always ends here, at the first encoding.
        if trial.to_beat <= NEGLIGIBLE_BYTES {
            break;
        }
    }
    let (encoding, offer, read_cost) = best.ok_or_else(|| Error::internal("no encoding suits a stream"))?;
    let mut sink = (offer.write)()?;
    let misled = sink.page_bytes() as f64 > MISLED_RATIO * offer.bytes + values / 64.0;
    sink.shared.insert(0, encoding.id);
    sink.read_cost += read_cost;
    sink.trees = vec![match sink.trees.as_slice() {
        [] => encoding.name.to_owned(),
        children => format!("{}({})", encoding.name, children.join(", ")),
    }];
    Ok(TrialRound { sink, result: TrialResult { winner: encoding.name, candidates }, misled })
}

fn plain_bytes<T: StreamValue>(stream: &ValueStream<T>) -> usize {
    stream.values.iter().map(|value| value.bytes()).sum()
}

/// The starts of evenly spaced pages, or `None` if they would be much of the stream.
fn sample<T: StreamValue>(stream: &ValueStream<T>) -> Option<ValueStream<T>> {
    let pages: Vec<&[T]> = stream.pages().filter(|page| !page.is_empty()).collect();
    // Enough pages for `SAMPLE_VALUES`, up to 32; and at least one page in 24, but from 2 to 6.
    let for_values = (SAMPLE_VALUES * pages.len()).div_ceil(stream.values.len().max(1));
    let wanted = for_values.min(32).max((pages.len() / 24).clamp(2, 6)).min(pages.len());
    let mut sample = ValueStream::default();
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
