//! The vector index: clustering, quantized codes and approximate top k.
//!
//! It is an inverted file (IVF) of multi-bit RaBitQ codes. k-means splits the vectors into *lists*, and each vector is
//! stored as a code for its *residual*: its difference from its list's centroid. A search visits the nearest lists,
//! estimates every score in them from one bit a dimension, and reads the other bits only where the estimate's error
//! could reach the top k.
//!
//! - `rotation`, `centroids` and `codes`: from a vector to its list and its code, and from those to a score.
//! - `build`: from rows to an index. `layout`: the bytes of that index. `calibration`: what the writer measured of it.
//! - `search`: from a query and some indexes to hits. `exact`: the true scores, for vectors that are at hand.
//!
//! `docs/vector-format.md` describes the bytes, and follows a query through them.

mod build;
mod calibration;
mod centroids;
mod codes;
mod exact;
mod index;
mod layout;
mod random;
mod rotation;
mod search;
mod simd;
mod spec;
#[cfg(test)]
mod tests;
mod top_k;
mod verify;

pub use build::IndexBuilder;
pub use exact::{ExactSearch, Query};
pub use index::{Index, IndexDescription};
pub use search::{DEFAULT_RECALL, Found, Plan, Search, Segment};
pub use spec::{MAX_DIMENSIONS, Metric, VectorSpec};
pub use top_k::Neighbour;
pub use verify::Verifier;
