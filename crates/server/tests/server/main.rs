//! A real server on loopback, called over real sockets.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::cast_possible_truncation)]

mod access;
mod api;
mod exploring;
mod following;
mod harness;
mod load;
mod outages;
mod posting;
