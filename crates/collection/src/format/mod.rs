//! The structures that manifests and objects hold. `docs/collection-format.md` has their bytes.

pub(crate) mod bitmap;
pub(crate) mod blocklist;
pub(crate) mod body;
pub(crate) mod bounds;
pub(crate) mod columns;
pub(crate) mod data_file;
pub(crate) mod extensions;
pub(crate) mod features;
pub(crate) mod history;
pub(crate) mod key_index;
pub(crate) mod key_segment;
pub(crate) mod key_values;
pub(crate) mod ledger;
pub(crate) mod log;
pub(crate) mod manifest;
pub(crate) mod origins;
pub(crate) mod parts;
pub(crate) mod progress;
pub(crate) mod settings;
pub(crate) mod slot;
pub(crate) mod state;
pub(crate) mod tagged;
pub(crate) mod tiers;
pub(crate) mod time;
