//! Searches against a brute-force BM25F.
#![allow(clippy::cast_possible_truncation)]

mod collectors;
pub(crate) mod corpus;
mod damage;
mod edges;
mod exactness;
mod oracle;
mod remote;
