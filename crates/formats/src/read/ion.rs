//! Amazon Ion.
use super::{Context, Source, json::Frames};
pub(crate) fn frames(_: Source, _: &Context) -> tatami_runtime::Result<Frames> {
    Err(tatami_runtime::Error::input("Ion is not read yet"))
}
