//! The table of targets. Each may end in an error: a finding is a panic, a hang, a huge allocation or a broken property.

mod archives;
mod codec;
mod collection;
mod dataset;
mod file;
mod filter;
mod index;
mod input;
mod message;
mod page;
mod parquet;
mod query;
mod reply;
mod request;
mod splayed;
mod text;
mod values;
mod vector;
mod words;

use tatami_runtime::Result;

use crate::Files;

/// One parser, and the way to it.
pub struct Target {
    /// What `fuzz/run` calls it.
    pub name: &'static str,
    /// Sound inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Reads an input in every way.
    pub run: fn(&[u8]) -> Result<()>,
    /// The files that an input stands for, so that the `tatami` command can be tried on a finding.
    pub files: Option<fn(&[u8]) -> Files>,
}

/// Every target.
pub const TARGETS: [Target; 24] = [
    codec::TARGET,
    values::TARGET,
    words::TARGET,
    file::TARGET,
    index::TARGET,
    vector::TARGET,
    collection::TARGET,
    query::TARGET,
    filter::TARGET,
    splayed::TARGET,
    input::WARC,
    input::CSV,
    input::JSON,
    input::ION,
    input::COLUMNAR,
    input::LARGE_PAGES,
    input::BUNDLE,
    input::COMPRESSED,
    input::MARKDOWN,
    page::TARGET,
    text::TARGET,
    request::TARGET,
    message::TARGET,
    reply::TARGET,
];

impl Target {
    /// The target with this name.
    pub fn named(name: &str) -> Self {
        TARGETS.into_iter().find(|target| target.name == name).unwrap_or_else(|| panic!("there is no target {name:?}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A seed that is refused would leave the fuzzer outside the parser, finding nothing.
    #[test]
    fn every_seed_is_read_without_an_error() {
        let mut refusals = Vec::new();
        for Target { name, seeds, run, .. } in TARGETS {
            let seeds = seeds();
            assert!(!seeds.is_empty(), "{name}");
            refusals.extend(seeds.iter().filter_map(|seed| run(seed).err()).map(|error| format!("{name}: {error}")));
        }
        assert!(refusals.is_empty(), "{refusals:#?}");
    }
}
