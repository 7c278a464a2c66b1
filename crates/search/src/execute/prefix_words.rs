//! The limit on how many terms a query's prefixes and fuzzy words stand for. A term counts once however many files have it, so the
//! limit does not depend on how rows are split.

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, Result};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::query::TermPattern;

/// The most terms that a query's prefixes may stand for together.
pub const MAX_PREFIX_TERMS: usize = 100_000;

/// The hash of each term that a prefix stands for, and of that prefix.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct PrefixWords(HashSet<u64>);

impl PrefixWords {
    pub fn add(&mut self, pattern: &TermPattern, term: &[u8]) {
        self.0.insert(xxh3_64_with_seed(term, xxh3_64(pattern.word.as_bytes())));
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    /// Fails if there are too many. `cause` is what brought the latest.
    pub fn check(&self, cause: impl std::fmt::Display) -> Result<()> {
        if self.0.len() <= MAX_PREFIX_TERMS {
            return Ok(());
        }
        Err(Error::limit(format_args!("with {cause} the query stands for more than {MAX_PREFIX_TERMS} words"))
            .with_hint("make that word longer"))
    }
}
