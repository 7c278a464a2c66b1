//! The record of why a stream is encoded as it is.
//!
//! Files store these structures field by field, so their fields are part of the format.

use serde::{Deserialize, Serialize};

/// The choice of an encoding for one stream of a chunk.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// Which stream of the column: `values`, `validity`, `item.lengths`.
    pub stream: String,
    /// The winner, with the encodings of the streams that it makes: `runs(bitpack, delta(bitpack))`.
    pub winner: String,
    /// Every encoding that suited the values, smallest first.
    pub candidates: Vec<Candidate>,
    /// Why the winner won.
    pub reason: String,
}

/// An encoding that was tried.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    /// Its name.
    pub encoding: String,
    /// What the whole stream would take, going by the sample.
    pub bytes: u64,
}

impl Trial {
    /// For the floats of embeddings, which are copied.
    pub(crate) fn of_vectors(stream: String, bytes: usize) -> Self {
        let candidates = vec![Candidate { encoding: "plain".to_owned(), bytes: bytes as u64 }];
        let reason = "vectors that compress little are kept as they are, so that reading them is a copy".to_owned();
        Self { stream, winner: "plain".to_owned(), candidates, reason }
    }

    pub(crate) fn new(stream: String, winner: String, name: &str, mut candidates: Vec<Candidate>) -> Self {
        candidates.sort_by_key(|candidate| (candidate.bytes, candidate.encoding != name));
        let won = candidates.iter().find(|candidate| candidate.encoding == name).map_or(0, |winner| winner.bytes);
        let saving = |small: u64, large: u64| (large - small) * 100 / large.max(1);
        let reason = match candidates.iter().find(|candidate| candidate.encoding != name) {
            None => "nothing else could be smaller".to_owned(),
            Some(rival) if saving(rival.bytes.min(won), rival.bytes.max(won)) == 0 => {
                format!("within 1% of {}", rival.encoding)
            }
            Some(rival) if rival.bytes < won => {
                format!("{} is {}% smaller, but slower to read", rival.encoding, saving(rival.bytes, won))
            }
            Some(rival) => format!("{}% smaller than {}", saving(won, rival.bytes), rival.encoding),
        };
        Self { stream, winner, candidates, reason }
    }
}
