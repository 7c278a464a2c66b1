//! Splits a run of text that has no white space into tokens.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;

use super::address::is_address;
use super::affixes::{infix, prefix, suffix};
use super::{exceptions, head};

/// The size of the filter before the table of exceptions, as a power of two. It lets one word in fifty through.
const FILTER_BITS: u32 = 16;

/// The rules, with their exceptions.
pub struct Rules {
    exceptions: HashMap<Box<[u8]>, Exception>,
    /// A bit for the hash of each exception.
    filter: Box<[u64; 1 << (FILTER_BITS - 6)]>,
    /// The longest exception, in bytes.
    max_bytes: usize,
}

struct Exception {
    /// Where each of its tokens ends.
    ends: Vec<usize>,
    /// Where they would end if there were no exceptions.
    regular_ends: Vec<usize>,
}

pub static RULES: LazyLock<Rules> = LazyLock::new(|| {
    let regular = Rules::without_exceptions();
    let mut rules = Rules::without_exceptions();
    for tokens in exceptions::all() {
        let text = tokens.concat();
        let ends = (1..=tokens.len()).map(|count| tokens[..count].iter().map(String::len).sum()).collect();
        let mut regular_ends = Vec::new();
        regular.split(&text, 0..text.len(), &mut regular_ends);
        let bit = filter_bit(text.as_bytes(), 0..text.len());
        rules.filter[bit / 64] |= 1 << (bit % 64);
        rules.max_bytes = rules.max_bytes.max(text.len());
        rules.exceptions.insert(text.into_bytes().into(), Exception { ends, regular_ends });
    }
    rules
});

#[inline]
fn filter_bit(text: &[u8], span: Range<usize>) -> usize {
    let first_bytes = head(text, span) as u64;
    (first_bytes.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - FILTER_BITS)) as usize
}

impl Rules {
    fn without_exceptions() -> Self {
        Self { exceptions: HashMap::default(), filter: Box::new([0; _]), max_bytes: 0 }
    }

    /// False only if that part of the text is no exception.
    #[inline]
    pub fn may_be_exception(&self, text: &str, span: Range<usize>) -> bool {
        let bit = filter_bit(text.as_bytes(), span);
        self.filter[bit / 64] >> (bit % 64) & 1 == 1
    }

    #[inline(always)]
    fn exception(&self, text: &str, span: Range<usize>) -> Option<&Exception> {
        if self.may_be_exception(text, span.clone()) { self.exceptions.get(&text.as_bytes()[span]) } else { None }
    }

    /// Fills `ends` with where each token of the `run` of `text` ends. A token starts where the last one ended.
    pub fn split(&self, text: &str, run: Range<usize>, ends: &mut Vec<usize>) {
        ends.clear();
        let core = self.strip_affixes(text, run.clone(), ends);
        if let Some(exception) = self.exception(text, core.clone()) {
            ends.extend(exception.ends.iter().map(|end| core.start + end));
        } else if !core.is_empty() {
            split_at_infixes(&text[core.clone()], core.start, ends);
        }
        if ends.len() > 1 {
            ends.sort_unstable();
        }
        // Two tokens are no exception, since the whole run would have been found to be one.
        if ends.len() > 2 {
            self.rejoin_exceptions(text, run.start, ends);
        }
    }

    /// Takes tokens from both ends until there are no more, or what is left is an exception. Gives what is left.
    fn strip_affixes(&self, text: &str, mut core: Range<usize>, ends: &mut Vec<usize>) -> Range<usize> {
        while self.exception(text, core.clone()).is_none() {
            let mut start = core.start + prefix(&text[core.clone()]);
            let mut end = core.end - suffix(&text[start..core.end]);
            if start > core.start && self.exception(text, start..core.end).is_some() {
                end = core.end;
            } else if end < core.end && self.exception(text, core.start..end).is_some() {
                start = core.start;
            }
            if (start..end) == core {
                break;
            }
            if start > core.start {
                ends.push(start);
            }
            if end < core.end {
                ends.push(core.end);
            }
            core = start..end;
        }
        core
    }

    /// Mends exceptions that were split since they touch other text, as in `Mr.Smith` or `(see above):`. Of two that
    /// overlap, the one with more tokens wins, and then the earlier.
    fn rejoin_exceptions(&self, text: &str, run_start: usize, ends: &mut Vec<usize>) {
        let start_of = |token: usize| if token == 0 { run_start } else { ends[token - 1] };
        let mut found = Vec::new();
        for first in 0..ends.len() - 1 {
            let start = start_of(first);
            for last in (first + 1..ends.len()).take_while(|&last| ends[last] - start <= self.max_bytes) {
                if let Some(exception) = self.exception(text, start..ends[last])
                    && exception.regular_ends.iter().map(|end| start + end).eq(ends[first..=last].iter().copied())
                {
                    found.push((first, last, start, exception));
                }
            }
        }
        if found.is_empty() {
            return;
        }
        found.sort_by_key(|&(first, last, ..)| std::cmp::Reverse(last - first));
        let mut is_claimed = vec![false; ends.len()];
        let mut is_replaced = vec![false; ends.len()];
        for (first, last, start, exception) in found {
            if !is_claimed[first] && !is_claimed[last] {
                is_replaced[first..=last].fill(true);
                ends.extend(exception.ends.iter().map(|end| start + end));
            }
            is_claimed[first..=last].fill(true);
        }
        let mut is_replaced = is_replaced.into_iter();
        ends.retain(|_| is_replaced.next() != Some(true));
        ends.sort_unstable();
    }
}

/// `core` starts at `offset` in its text.
fn split_at_infixes(core: &str, offset: usize, ends: &mut Vec<usize>) {
    let mut next = infix(core, 0).filter(|_| !is_address(core));
    let mut start = 0;
    while let Some(token) = next {
        if token.start > 0 {
            if token.start > start {
                ends.push(offset + token.start);
            }
            ends.push(offset + token.end);
            start = token.end;
        }
        next = infix(core, token.end);
    }
    if start < core.len() {
        ends.push(offset + core.len());
    }
}
