//! The real binary, run as a user runs it.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::cast_possible_truncation)]

mod cat;
mod collection;
mod convert;
mod curation;
mod get;
mod inspect;
mod lists;
mod options;
mod sandbox;
mod search;
mod serve;
mod slips;
#[cfg(feature = "sql")]
mod sql;
mod vectors;
