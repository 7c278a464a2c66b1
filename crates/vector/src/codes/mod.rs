//! Multi-bit RaBitQ: codes for residuals, and the scores that can be estimated from them.
//!
//! A residual is rounded to an even grid that has no point at zero, so the top bit of each value is its sign. Those
//! *signs* are a code of their own, which is scanned for every vector of a list. The *extra bits* lie apart, and
//! refine the few scores that matter.
//!
//! With `q` the query and `c + r` a vector, both less the index's centre, and `r'` what the code gives back for `r`:
//!
//! ```text
//! q·(c + r)  =  q·c + c·r + (q - c)·r  ≈  q·c + q·r' + c·(r - r')
//! ```
//!
//! The error is `(q - c)·(r - r')`, which is small for the lists that are near the query. The last term does not depend
//! on the query, and is stored as a [bias](Factors::bias).

mod encode;
pub(crate) mod extra;
mod query;
pub(crate) mod signs;

pub(crate) use encode::{Code, encode};
pub(crate) use query::{CodedQuery, Estimates, ListTerms};

/// What turns the product of a query and a code into a score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Factors {
    /// `r'` is this times the code's values, which are odd integers. It makes `r·r'` equal `r·r`, so that estimates
    /// are right on average.
    pub scale: f32,
    /// All of the score that does not depend on the query.
    pub bias: f32,
}

impl Factors {
    pub const BYTES: usize = 8;

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        bytemuck::cast([self.scale, self.bias])
    }

    /// Reads them from the start of `bytes`.
    #[inline(always)]
    pub fn from_bytes(bytes: &[u8]) -> Self {
        let [scale, bias] = bytemuck::pod_read_unaligned(&bytes[..Self::BYTES]);
        Self { scale, bias }
    }
}
