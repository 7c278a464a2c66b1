//! The public API.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::cast_possible_truncation)]

mod by_value;
mod collection;
mod corpus;
mod curation;
mod exporting;
mod golden;
mod meaning;
mod reading;
mod searching;
#[cfg(feature = "sql")]
mod sql;
mod stored_text;
mod vectors;
