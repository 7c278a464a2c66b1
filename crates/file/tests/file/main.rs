//! The file's behaviour, through its public API.
#![allow(clippy::unwrap_used, clippy::panic, clippy::cast_possible_truncation)]

mod damage;
mod limits;
mod pruning;
mod reads;
mod refusals;
mod round_trip;
mod tables;
