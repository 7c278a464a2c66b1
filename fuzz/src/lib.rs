//! Fuzz targets for every parser, and their seeds. `README.md` says how to run them.
#![expect(clippy::unwrap_used, clippy::panic, reason = "a panic is how a target reports a finding")]
#![expect(clippy::cast_possible_truncation, reason = "samples are tiny")]

mod forgery;
mod parts;
mod samples;
mod targets;

pub use parts::Files;
pub use targets::{TARGETS, Target};
