//! The short name by which the key index refers to a data file.

use serde::{Deserialize, Serialize};

use crate::store::object::ObjectId;

pub(crate) const SLOT_MASK: u64 = (1 << 22) - 1;

/// A file's name in the key index. It is random, so that any machine can write a segment without asking.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct FileSlot(pub u64);

impl FileSlot {
    pub fn of(id: ObjectId) -> Self {
        Self(id.random & SLOT_MASK)
    }
}
