//! From codes to text.
#![expect(clippy::cast_possible_truncation, reason = "a token has at most 15 bytes")]

use std::slice::Iter;

use fearless_simd::{Level, dispatch, prelude::*, u8x64, u16x8, u16x32};
use tatami_runtime::Result;

use super::token::{FIRST_BYTES, MAX_BYTES, ends_word, starts_word};
use super::{FIRST_FREE_CODE, MAX_CODES, SPELLED_CODE};
use crate::wire::{damaged, ensure};
use crate::zstandard;

/// How many bytes of codes are looked at together: one for each bit of a mask.
const BLOCK: usize = 64;
/// Up to this many codes are found before any is expanded.
const BATCH: usize = 256;
/// A batch's text is shorter than this. Offsets within it are masked, and so need no other check.
const BATCH_BYTES: usize = BATCH * size_of::<Expansion>();
/// How much room a batch wants after its start.
const OVERSHOOT: usize = BATCH_BYTES + size_of::<Expansion>();

/// What a code stands for, ready to be copied whole: its text, then a space if it ends a word, and in the last byte
/// its length with that space and the flags below. A token that starts no word takes the space back.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Expansion([u8; 16]);

/// For each length but the greatest, a space after that many bytes.
static SPACE_AFTER: [u128; MAX_BYTES + 1] = {
    let mut spaces = [0; MAX_BYTES + 1];
    let mut length = 0;
    while length < MAX_BYTES {
        spaces[length] = (b' ' as u128) << (8 * length);
        length += 1;
    }
    spaces
};

const LENGTH: u8 = 0x0f;
const STARTS_NO_WORD: u8 = 0x10;
const ENDS_WORD: u8 = 0x80;

impl Expansion {
    /// That of the first `length` of `bytes`.
    #[inline(always)]
    fn new(bytes: &[u8; 16], length: usize) -> Self {
        let text = &bytes[..length % 16];
        let ends = u8::from(ends_word(text));
        let flags = (ends * ENDS_WORD) | (u8::from(!starts_word(text)) * STARTS_NO_WORD);
        let text_bits = u128::from_le_bytes(*bytes) & FIRST_BYTES[text.len()];
        let last = flags | (text.len() as u8 + ends);
        Self((text_bits | SPACE_AFTER[text.len()] | u128::from(last) << 120).to_le_bytes())
    }

    #[inline(always)]
    fn flags(&self) -> u8 {
        self.0[MAX_BYTES]
    }

    /// Like [`Expansion::new`], for bytes that may be fewer than 16.
    #[inline(always)]
    fn of_first(bytes: &[u8], length: usize) -> Self {
        match bytes.first_chunk() {
            Some(bytes) => Self::new(bytes, length),
            None => Self::new(&std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)), length),
        }
    }
}

/// Memory that one decoding after another can use.
#[derive(Default)]
pub struct DecodeBuffers {
    text: Vec<u8>,
    spelled: Vec<Expansion>,
}

impl DecodeBuffers {
    /// Starts on a text: takes in its spelled tokens.
    pub fn load_spelled(&mut self, mut spelled: &[u8]) -> Result<()> {
        self.spelled.clear();
        while let Some((&length, mut rest)) = spelled.split_first() {
            let mut length = usize::from(length);
            spelled = rest.get(length..).ok_or_else(|| damaged("a spelled word is cut short"))?;
            while length > MAX_BYTES {
                self.spelled.push(Expansion::of_first(rest, MAX_BYTES));
                rest = &rest[MAX_BYTES..];
                length -= MAX_BYTES;
            }
            self.spelled.push(Expansion::of_first(rest, length));
        }
        Ok(())
    }

    /// The bytes that they hold.
    pub fn memory(&self) -> usize {
        self.text.capacity() + self.spelled.capacity() * size_of::<Expansion>()
    }
}

/// Some codes, and what they stand for.
struct Batch {
    count: usize,
    codes: [u16; BATCH],
    expansions: [Expansion; BATCH],
    /// The last byte of each expansion.
    flags: [u8; BATCH + 1],
}

/// Decodes text that was coded with one vocabulary.
pub struct WordDecoder {
    /// Codes whose first byte is above this have a second.
    last_short_code: u8,
    expansions: Vec<Expansion>,
}

impl WordDecoder {
    /// Reads what [`WordEncoder::vocabulary`](super::WordEncoder::vocabulary) gave.
    pub fn new(stored: &[u8]) -> Result<Self> {
        let (&last_short_code, stored) = stored.split_first().ok_or_else(|| damaged("a vocabulary is empty"))?;
        let (lengths, text) = stored.split_at(zstandard::first_frame(stored)?.len());
        let fits =
            zstandard::content_size(lengths)? <= MAX_CODES && zstandard::content_size(text)? <= MAX_CODES * MAX_BYTES;
        ensure(fits, "a vocabulary is too large")?;
        let lengths = zstandard::decompress(lengths, &[])?;
        let text = zstandard::decompress(text, &[])?;
        let is_whole = lengths.iter().map(|&length| usize::from(length)).sum::<usize>() == text.len();
        ensure(is_whole && lengths.iter().all(|&length| length <= LENGTH), "a vocabulary's lengths are wrong")?;

        let mut expansions = Vec::with_capacity(FIRST_FREE_CODE + lengths.len());
        expansions.resize(FIRST_FREE_CODE, Expansion::new(&[0; 16], 0));
        let mut rest = &text[..];
        expansions.extend(lengths.iter().map(|&length| {
            let expansion = Expansion::of_first(rest, length.into());
            rest = &rest[length.into()..];
            expansion
        }));
        Ok(Self { last_short_code, expansions })
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        size_of_val(&self.expansions[..])
    }

    /// The most text that so many bytes of codes can stand for.
    pub fn most_text_bytes(codes: usize) -> usize {
        codes.saturating_mul(MAX_BYTES)
    }

    /// The text of `codes`, whose spelled tokens `buffers` have [loaded](DecodeBuffers::load_spelled). It must have
    /// `size` bytes, of which only the first `wanted` are decoded.
    pub fn decode<'a>(
        &self,
        codes: &[u8],
        size: usize,
        wanted: usize,
        buffers: &'a mut DecodeBuffers,
    ) -> Result<&'a [u8]> {
        self.decode_at_level(Level::new(), codes, [size, wanted], buffers)
    }

    pub(super) fn decode_at_level<'a>(
        &self,
        level: Level,
        mut codes: &[u8],
        [size, wanted]: [usize; 2],
        DecodeBuffers { text, spelled }: &'a mut DecodeBuffers,
    ) -> Result<&'a [u8]> {
        let wrong = || damaged("word codes do not give their text");
        if size > Self::most_text_bytes(codes.len()) {
            return Err(wrong());
        }
        text.resize(text.len().max(size + OVERSHOOT), 0);
        let mut writer = TextWriter { out: &mut text[..size + OVERSHOOT], at: 0, last_flags: 0 };
        // One more than is wanted, since the last byte may be a space that the next token takes back.
        let enough = if wanted < size { wanted + 1 } else { usize::MAX };
        let batch =
            &mut Batch { count: 0, codes: [0; BATCH], expansions: [Expansion([0; 16]); BATCH], flags: [0; BATCH + 1] };
        let mut spelled = spelled.iter();
        while !codes.is_empty() && writer.at < enough {
            let appended = dispatch!(level, simd => {
                batch.count = self.read_codes(simd, &mut codes, &mut batch.codes)?;
                self.look_up(simd, &mut spelled, batch)?;
                writer.append(batch)
            });
            appended.ok_or_else(wrong)?;
        }
        if writer.at == size || writer.at >= enough { Ok(&text[..size.min(wanted)]) } else { Err(wrong()) }
    }

    /// Finds what the batch's codes stand for.
    #[inline(always)]
    fn look_up<S: Simd>(&self, simd: S, spelled: &mut Iter<Expansion>, batch: &mut Batch) -> Option<()> {
        // A short loop, so that many of its cache misses overlap.
        let found = batch.expansions.iter_mut().zip(&mut batch.flags);
        for (&code, (expansion, flags)) in batch.codes[..batch.count].iter().zip(found) {
            *expansion = *self.expansions.get(usize::from(code))?;
            *flags = self.expansions[usize::from(code)].flags();
        }
        for first in (0..batch.count).step_by(64) {
            let is_spelled =
                |at: usize| u16x32::from_slice(simd, &batch.codes[at..at + 32]).simd_eq(SPELLED_CODE).to_bitmask();
            let mut bits = (is_spelled(first) | is_spelled(first + 32) << 32)
                & (u64::MAX >> (first + 64).saturating_sub(batch.count));
            while bits != 0 {
                let at = (first + bits.trailing_zeros() as usize) % BATCH;
                bits &= bits - 1;
                let expansion = spelled.next()?;
                batch.expansions[at] = *expansion;
                batch.flags[at] = expansion.flags();
            }
        }
        Some(())
    }

    /// Takes the next codes off `stored`, and returns how many.
    #[inline(always)]
    fn read_codes<S: Simd>(&self, simd: S, stored: &mut &[u8], batch: &mut [u16; BATCH]) -> Option<usize> {
        let short_codes = u16::from(self.last_short_code) + 1;
        let mut padded;
        let mut count = 0;
        while !stored.is_empty() && count <= BATCH - BLOCK {
            let window = if let Some(window) = stored.first_chunk::<{ BLOCK + 1 }>() {
                window
            } else {
                padded = [0; BLOCK + 1];
                padded[..stored.len()].copy_from_slice(stored);
                &padded
            };
            let firsts = u8x64::from_slice(simd, &window[..BLOCK]);
            let high = firsts.simd_gt(self.last_short_code).to_bitmask();
            let starts = code_starts(high) & (u64::MAX >> BLOCK.saturating_sub(stored.len()));
            let last_is_long = ((starts & high) >> (BLOCK - 1)) as usize;
            *stored = stored.get(BLOCK.min(stored.len()) + last_is_long..)?;

            // Works out the code that would start at each byte, and keeps those that do.
            let codes: [u16; BLOCK] = std::array::from_fn(|at| {
                let first = u16::from(window[at]);
                let long = (first.wrapping_sub(short_codes) << 8 | u16::from(window[at + 1])).wrapping_add(short_codes);
                if first < short_codes { first } else { long }
            });
            let room = &mut batch[count..count + BLOCK];
            let mut kept = 0;
            for (codes, chosen) in codes.as_chunks::<8>().0.iter().zip(starts.to_le_bytes()) {
                let codes = u16x8::load_array_ref(simd, codes).compress(SimdMask::from_bitmask(simd, chosen.into()));
                codes.store_slice(&mut room[kept..kept + 8]);
                kept += chosen.count_ones() as usize;
            }
            count += kept;
        }
        Some(count)
    }
}

/// A bit for each byte of a block that starts a code, given those that are `high` enough to start one of two bytes.
///
/// The byte after one that is not high starts a code either way. So in each run of high bytes the first starts a code,
/// and then every other. A carry that runs through the runs that start at odd bits tells the two kinds apart.
#[inline(always)]
fn code_starts(high: u64) -> u64 {
    const EVEN: u64 = 0x5555_5555_5555_5555;
    let odd_run_starts = high & !(high << 1) & !EVEN;
    let in_odd_runs = high & !high.wrapping_add(odd_run_starts);
    let leads = high & (EVEN ^ in_odd_runs);
    !(leads << 1)
}

struct TextWriter<'a> {
    out: &'a mut [u8],
    at: usize,
    /// The flags of the last token.
    last_flags: u8,
}

impl TextWriter<'_> {
    /// Appends a batch of tokens. Each is copied whole, and the next overwrites what was too much.
    #[inline(always)]
    fn append(&mut self, batch: &Batch) -> Option<()> {
        let count = batch.count.min(BATCH);
        let flags = &batch.flags;
        let takes_back = |flags: u8, next: u8| u8::from(flags >= ENDS_WORD && next & STARTS_NO_WORD != 0);
        let mut steps: [u8; BATCH] =
            std::array::from_fn(|at| (flags[at] & LENGTH).wrapping_sub(takes_back(flags[at], flags[at + 1])));
        let last = count.checked_sub(1)?;
        steps[last] = flags[last] & LENGTH;
        steps[count..count.next_multiple_of(8)].fill(0);

        let start = self.at - usize::from(takes_back(self.last_flags, flags[0]));
        let window: &mut [u8; OVERSHOOT] = self.out.get_mut(start..)?.first_chunk_mut()?;
        let mut at = 0;
        // Eight steps are loaded at once, for CPUs on which a load waits for the address of every earlier store.
        let groups = batch.expansions.as_chunks::<8>().0.iter().zip(steps.as_chunks().0);
        for (expansions, &steps) in groups.take(count.div_ceil(8)) {
            let mut steps = u64::from_le_bytes(steps);
            for expansion in expansions {
                window[at % BATCH_BYTES..][..16].copy_from_slice(&expansion.0);
                at += usize::from(steps as u8);
                steps >>= 8;
            }
        }
        self.at = start + at;
        self.last_flags = flags[last];
        Some(())
    }
}
