//! Reading and writing other formats, through the crate's public API.

#![allow(clippy::unwrap_used, clippy::panic, clippy::cast_possible_truncation)]

mod bundles;
mod chunks;
mod columnar;
mod compression;
mod csv;
mod documents;
mod expected;
mod folders;
mod ion;
mod json;
mod output;
mod sandbox;
mod shards;
mod web;
mod web_captures;
mod web_records;
