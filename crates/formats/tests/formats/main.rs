//! Reading and writing other formats, through the crate's public API.

#![allow(clippy::unwrap_used, clippy::panic, clippy::cast_possible_truncation)]

mod chunks;
mod columnar;
mod csv;
mod folders;
mod ion;
mod json;
mod output;
mod sandbox;
mod web;
