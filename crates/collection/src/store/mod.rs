//! The folder and the objects in it: their names, signatures, reading and writing.

pub(crate) mod bisect;
pub(crate) mod collection;
pub(crate) mod draft;
pub(crate) mod folder;
pub(crate) mod manifest_name;
pub(crate) mod object;
pub(crate) mod record;
pub(crate) mod signature;
pub(crate) mod signing_key;
pub(crate) mod tags;
