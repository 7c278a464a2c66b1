//! From text to codes.
#![expect(clippy::cast_possible_truncation, reason = "codes have 16 bits, and a spelled length 8")]

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use hashbrown::{DefaultHashBuilder, HashSet};
use tatami_runtime::Result;

use super::token::{MAX_BYTES, Token, split};
use super::vocabulary::{Vocabulary, bytes_of};
use super::{CodedText, EMPTY_CODE, FIRST_FREE_CODE, SPELLED_CODE};
use crate::zstandard;

/// The table is kept this sparse, so that nearly every token is found in its first slot.
const SLOTS_PER_TOKEN: usize = 4;
/// A longer text is split this much at a time, so that its tokens stay in the CPU's cache.
const PIECE_BYTES: usize = 4 << 10;
/// Tokens are looked up once there are this many.
const BATCH: usize = 512;

/// A token's number within the encoder. Those that form pairs come first and then the commonest, so that the tokens
/// that are looked up most share a few cache lines.
type TokenId = u16;
/// That of every token that has no code.
const SPELLED_ID: TokenId = SPELLED_CODE;

/// The bytes of a code, and how many there are.
#[derive(Clone, Copy)]
#[repr(C, align(4))]
struct CodeBytes([u8; 2], u8);

/// Codes text with one vocabulary.
pub struct WordEncoder {
    short_codes: usize,
    /// By id.
    tokens: Vec<Token>,
    codes: Vec<CodeBytes>,
    /// Seeded at random. Hashes never reach the output.
    hasher: DefaultHashBuilder,
    /// Ids, by linear probing. A vacant slot has [`SPELLED_ID`].
    slots: Vec<TokenId>,
    /// Only ids below this form pairs.
    paired: usize,
    /// For two of those, the id of their pair, or else [`SPELLED_ID`].
    pairs: Vec<TokenId>,
}

impl WordEncoder {
    /// An encoder for a text of which `sample` is one part in `scale`. It can code any other text too.
    ///
    /// Any two of the commonest `paired` tokens may share a code. Time and memory grow with its square.
    pub fn learn(sample: &[&[u8]], scale: usize, paired: usize) -> Self {
        let Vocabulary { short_codes, mut tokens, pairs } = Vocabulary::learn(sample, scale, paired);
        let is_paired: HashSet<Token> = pairs.iter().flatten().copied().collect();
        let paired = FIRST_FREE_CODE + is_paired.len();
        tokens.sort_by_cached_key(|(token, _)| !is_paired.contains(token));
        tokens.splice(..0, [(Token::EMPTY, SPELLED_CODE), (Token::EMPTY, EMPTY_CODE)]);
        let code_bytes = |&(_, code): &(Token, u16)| match bytes_of(code.into(), short_codes) {
            (first, Some(second)) => CodeBytes([first as u8, second as u8], 2),
            (first, None) => CodeBytes([first as u8, 0], 1),
        };
        let mut encoder = Self {
            short_codes,
            codes: tokens.iter().map(code_bytes).collect(),
            hasher: DefaultHashBuilder::default(),
            slots: vec![SPELLED_ID; (tokens.len() * SLOTS_PER_TOKEN).next_power_of_two()],
            paired,
            pairs: vec![SPELLED_ID; paired * paired],
            tokens: tokens.into_iter().map(|(token, _)| token).collect(),
        };
        for id in usize::from(EMPTY_CODE)..encoder.tokens.len() {
            let slot = encoder.probe(encoder.tokens[id]);
            encoder.slots[slot] = id as TokenId;
        }
        for [first, second] in pairs {
            let cell = usize::from(encoder.id_of(first)) * encoder.paired + usize::from(encoder.id_of(second));
            encoder.pairs[cell] = first.followed_by(second).map_or(SPELLED_ID, |pair| encoder.id_of(pair));
        }
        encoder
    }

    /// How many tokens `text` has.
    pub fn count_tokens(text: &[u8]) -> usize {
        let mut tokens = Vec::new();
        split(text, &mut tokens);
        tokens.len()
    }

    /// The vocabulary as it is stored, for [`WordDecoder::new`](super::WordDecoder::new).
    pub fn vocabulary(&self, level: i32) -> Result<Vec<u8>> {
        let mut ids: Vec<usize> = (FIRST_FREE_CODE..self.tokens.len()).collect();
        ids.sort_unstable_by_key(|&id| u16::from_be_bytes(self.codes[id].0));
        let tokens: Vec<Token> = ids.into_iter().map(|id| self.tokens[id]).collect();
        let lengths: Vec<u8> = tokens.iter().map(|token| token.len() as u8).collect();
        let mut text = Vec::new();
        tokens.iter().for_each(|token| text.extend_from_slice(&token.bytes()[..token.len()]));
        let last_short_code = (self.short_codes - 1) as u8;
        Ok([vec![last_short_code], zstandard::compress(&lengths, level)?, zstandard::compress(&text, level)?].concat())
    }

    /// Appends the codes of `texts`, which decode to those texts end to end.
    pub fn encode<'a>(&self, texts: impl IntoIterator<Item = &'a [u8]>, out: &mut CodedText) {
        let mut tokens = Vec::new();
        let mut ids = Vec::new();
        let mut pieces = texts.into_iter().flat_map(pieces).peekable();
        while let Some(piece) = pieces.next() {
            split(piece, &mut tokens);
            if tokens.len() >= BATCH || pieces.peek().is_none() {
                self.identify(&tokens, &mut ids, &mut out.spelled);
                self.write_codes(&ids, &mut out.codes);
                tokens.clear();
            }
        }
    }

    /// Finds the id of each token, and spells out those that have none.
    fn identify(&self, tokens: &[Token], ids: &mut Vec<TokenId>, spelled: &mut Vec<u8>) {
        // No branch depends on the tables here, so the cache misses of many tokens overlap.
        ids.clear();
        ids.extend(tokens.iter().map(|&token| self.slots[self.first_slot(token)]));
        let mut last_spelled = None;
        for (block, (tokens, ids)) in tokens.chunks(64).zip(ids.chunks_mut(64)).enumerate() {
            let mut missed = 0u64;
            // The empty token is in the table, so its first slot is never vacant.
            for (&token, &id) in tokens.iter().zip(&*ids).rev() {
                missed = missed << 1 | u64::from(self.tokens[usize::from(id)] != token);
            }
            while missed != 0 {
                let at = missed.trailing_zeros() as usize;
                missed &= missed - 1;
                ids[at] = self.id_of(tokens[at]);
                if ids[at] == SPELLED_ID {
                    spell(tokens[at], block * 64 + at, &mut last_spelled, spelled);
                }
            }
        }
    }

    /// Appends the codes of tokens. From the left, two that form a pair take its code.
    fn write_codes(&self, ids: &[TokenId], out: &mut Vec<u8>) {
        let start = out.len();
        out.resize(start + 2 * ids.len() + 2, 0);
        let room = &mut out[start..];
        let pair_number = |id: TokenId| select_unpredictable(usize::from(id) < self.paired, usize::from(id), 0);
        let mut at = 0;
        let mut is_covered = false;
        let mut put = |id: TokenId, next: TokenId| {
            let pair = self.pairs[pair_number(id) * self.paired + pair_number(next)];
            let CodeBytes(bytes, length) = self.codes[usize::from(select_unpredictable(pair == SPELLED_ID, id, pair))];
            room[at..at + 2].copy_from_slice(&bytes);
            at += select_unpredictable(is_covered, 0, usize::from(length));
            is_covered = (pair != SPELLED_ID) & !is_covered;
        };
        ids.array_windows().for_each(|&[id, next]| put(id, next));
        ids.last().into_iter().for_each(|&id| put(id, SPELLED_ID));
        out.truncate(start + at);
    }

    #[inline(always)]
    fn first_slot(&self, token: Token) -> usize {
        self.hasher.hash_one(token) as usize & (self.slots.len() - 1)
    }

    /// The slot that has `token`, or the vacant one where it belongs.
    #[inline]
    fn probe(&self, token: Token) -> usize {
        let mut slot = self.first_slot(token);
        while self.slots[slot] != SPELLED_ID && self.tokens[usize::from(self.slots[slot])] != token {
            slot = (slot + 1) & (self.slots.len() - 1);
        }
        slot
    }

    #[inline]
    fn id_of(&self, token: Token) -> TokenId {
        self.slots[self.probe(token)]
    }
}

/// Cuts `text` after line ends, so that equal passages get equal codes wherever they stand. Only a very long line is
/// cut elsewhere.
fn pieces(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let beyond = text.get(PIECE_BYTES..text.len().min(16 * PIECE_BYTES)).unwrap_or_default();
        let is_cut = |pair: &[u8]| pair[0] == b'\n' && pair[1].is_ascii_alphanumeric();
        let length = PIECE_BYTES + beyond.windows(2).position(is_cut).map_or(beyond.len(), |at| at + 1);
        text.split_off(..length.min(text.len())).filter(|piece| !piece.is_empty())
    })
}

/// The last token that was spelled out.
struct Spelling {
    token_number: usize,
    /// Where the length of its spelling is.
    length_at: usize,
}

/// Spells a token out. The pieces of one long word share a spelling, which zstd can then match
/// whole.
fn spell(token: Token, token_number: usize, last: &mut Option<Spelling>, spelled: &mut Vec<u8>) {
    let goes_on = |last: &Spelling| {
        let length = spelled[last.length_at];
        last.token_number + 1 == token_number && usize::from(length).is_multiple_of(MAX_BYTES) && length < u8::MAX
    };
    let length_at = match last.take().filter(goes_on) {
        Some(last) => last.length_at,
        None => {
            spelled.push(0);
            spelled.len() - 1
        }
    };
    spelled[length_at] += token.len() as u8;
    let end = spelled.len() + token.len();
    spelled.extend_from_slice(&token.bytes());
    spelled.truncate(end);
    *last = Some(Spelling { token_number, length_at });
}
