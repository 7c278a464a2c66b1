//! Filters against a row-by-row evaluator, and the corners of their language.
#![allow(clippy::unwrap_used, clippy::panic, clippy::cast_possible_truncation)]

mod ladder;
mod language;
mod metadata;
mod random;
mod schemas;
mod statistics;
