//! Sorts rows into topics by their vocabulary, for tables that have no addresses to order them by.
//!
//! A topic is a frequency for each short run of bytes. Rows are assigned to the topics that explain them best, and the
//! frequencies are then counted anew, a few times over. Neighbouring rows stay together unless much speaks against it.

use std::array;
use std::ops::Range;

use fearless_simd::{Level, dispatch};
use tatami_codec::zstandard::fingerprints;

use super::BlobValues;

/// One bit each in a `u32`.
const TOPICS: usize = 32;
const WORD_BITS: u32 = 14;
/// The start of a value says enough of its topic.
const SAMPLE_BYTES: usize = 2 << 10;
/// Topics are learnt from about this many words, in stretches of this many rows.
const TRAINING_WORDS: usize = 1 << 20;
const TRAINING_STRETCH: usize = 64;
const ROUNDS: usize = 4;
/// How many words each topic starts from.
const SEED_WORDS: usize = 2000;
/// How many words of the whole group's vocabulary are blended into each topic's.
const SMOOTHING: f32 = 10_000.0;
/// What a change of topic between two rows must gain, in sixteenths of a bit.
const SWITCH_COST: i32 = 500;

/// For each word and topic, the logarithm of how much commoner it is there than overall, in sixteenths of a bit.
type Model = Vec<[i16; TOPICS]>;

/// Each row's topic.
pub(super) fn topics(values: &BlobValues) -> Vec<u8> {
    let mut words = Vec::new();
    let mut spans = Vec::<Range<usize>>::with_capacity(values.rows());
    values.visit(0..values.rows(), |value| {
        let start = words.len();
        let value = value.unwrap_or_default();
        fingerprints::<4, 16>(&value[..value.len().min(SAMPLE_BYTES)], |_, print| {
            words.push((print >> 16) as u16 >> (16 - WORD_BITS))
        });
        spans.push(start..words.len());
    });
    let rows: Vec<&[u16]> = spans.into_iter().map(|span| &words[span]).collect();
    let stretches = rows.chunks(TRAINING_STRETCH).step_by(words.len().div_ceil(TRAINING_WORDS).max(1));
    let training: Vec<&[u16]> = stretches.flatten().copied().collect();

    let seeds = training.chunks(training.len().div_ceil(TOPICS).max(1)).zip(0..).flat_map(|(rows, topic)| {
        let mut taken = 0;
        let is_wanted = move |row: &&&[u16]| {
            taken += row.len();
            taken - row.len() < SEED_WORDS
        };
        rows.iter().take_while(is_wanted).map(move |&row| (row, topic))
    });
    let mut overall = vec![1.0; 1 << WORD_BITS];
    training.iter().copied().flatten().for_each(|&word| overall[usize::from(word)] += 1.0);
    let mut model = learn(seeds, &overall);
    for _ in 0..ROUNDS {
        model = learn(training.iter().copied().zip(assign(&training, &model)), &overall);
    }
    assign(&rows, &model)
}

fn learn<'a>(rows: impl Iterator<Item = (&'a [u16], u8)>, overall: &[f32]) -> Model {
    let mut counts = vec![[0f32; TOPICS]; overall.len()];
    let mut sizes = [0f32; TOPICS];
    for (row, topic) in rows {
        sizes[usize::from(topic)] += row.len() as f32;
        row.iter().for_each(|&word| counts[usize::from(word)][usize::from(topic)] += 1.0);
    }
    let total: f32 = overall.iter().sum();
    // A float's bits are nearly its logarithm, and unlike `log2` they are the same on every machine.
    let log = |ratio: f32| ((ratio.to_bits() >> 19) as i16) - (127 << 4);
    let weigh = |(counts, overall): (&[f32; TOPICS], &f32)| {
        array::from_fn(|topic| log((counts[topic] * (total / overall) + SMOOTHING) / (sizes[topic] + SMOOTHING)))
    };
    counts.iter().zip(overall).map(weigh).collect()
}

/// The likeliest sequence of topics (Viterbi).
fn assign(rows: &[&[u16]], model: &Model) -> Vec<u8> {
    dispatch!(Level::new(), _simd => viterbi(rows, model))
}

/// A bit for each topic that passes, in a loop that compiles to vector code.
#[inline(always)]
fn topics_where(scores: &[i32; TOPICS], passes: impl Fn(i32) -> bool) -> u32 {
    let mut bits = 0;
    for (topic, &score) in scores.iter().enumerate() {
        bits |= u32::from(passes(score)) << topic;
    }
    bits
}

#[inline(always)]
fn leader(scores: &[i32; TOPICS]) -> u8 {
    let best = scores.iter().copied().fold(i32::MIN, i32::max);
    topics_where(scores, |score| score == best).ilog2().to_le_bytes()[0]
}

#[inline(always)]
fn viterbi(rows: &[&[u16]], model: &Model) -> Vec<u8> {
    let mut scores = [0i32; TOPICS];
    // For each row, the best topic before it, and the topics that are best reached by staying in them.
    let mut steps = Vec::with_capacity(rows.len());
    for row in rows {
        let mut fit = [0i16; TOPICS];
        for &word in *row {
            fit.iter_mut().zip(&model[usize::from(word)]).for_each(|(sum, weight)| *sum = sum.saturating_add(*weight));
        }
        let best = leader(&scores);
        let top = scores[usize::from(best)];
        steps.push((best, topics_where(&scores, |score| score - top >= -SWITCH_COST)));
        for (score, &fit) in scores.iter_mut().zip(&fit) {
            *score = (*score - top).max(-SWITCH_COST) + i32::from(fit);
        }
    }
    let mut topic = leader(&scores);
    let mut assigned = vec![0; rows.len()];
    for (slot, (best, stays)) in assigned.iter_mut().zip(steps).rev() {
        *slot = topic;
        topic = if stays >> topic & 1 == 1 { topic } else { best };
    }
    assigned
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::StringArray;

    use super::*;

    #[test]
    fn interleaved_languages_never_share_a_topic() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut language = || (0..50).map(|_| (0..8).map(|_| rng.lowercase()).collect()).collect::<Vec<String>>();
        let languages = [language(), language(), language()];
        let language_of = |row: usize| row / 20 % 3;
        let text = |row| (0..200).map(|_| languages[language_of(row)][rng.usize(..50)].as_str()).collect::<String>();
        let found = topics(&BlobValues::new(vec![Arc::new(StringArray::from_iter_values((0..640).map(text)))]));
        let first_with = |topic| found.iter().position(|&other| other == topic).unwrap();
        assert!((0..640).all(|row| language_of(first_with(found[row])) == language_of(row)));
    }
}
