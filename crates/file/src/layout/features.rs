//! The required-feature bits of a file's trailer.

use std::ops::BitOr;

/// Things that a reader must understand to read a file, a bit each.
///
/// A reader accepts the features that it knows, but a writer sets only those that the file uses, so that older releases
/// can still read every file that needs nothing new.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequiredFeatures(u64);

impl RequiredFeatures {
    /// What a file of the first format uses.
    pub const NONE: Self = Self(0);
    /// Some blob frames hold word codes.
    pub(crate) const WORD_CODES: Self = Self(1);
    /// What this version can read. A new feature is a constant above, and is added here.
    pub(crate) const KNOWN: Self = Self::WORD_CODES;

    pub(crate) const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub(crate) const fn bits(self) -> u64 {
        self.0
    }

    /// Those that are not among `known`.
    pub(crate) const fn without(self, known: Self) -> Self {
        Self(self.0 & !known.0)
    }
}

impl BitOr for RequiredFeatures {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::record_batch;
    use tatami_runtime::Resources;
    use tatami_storage::Location;

    use super::*;
    use crate::{Reader, WriteOptions, Writer};

    #[test]
    fn a_file_sets_only_the_features_that_it_uses_and_a_copy_keeps_them() {
        let batch = record_batch!(("id", Int32, [1, 2])).unwrap();
        let resources = Resources::default();
        let output = || Location::in_memory("t").create(false).unwrap();
        let known = RequiredFeatures(0b1110);
        for used in [RequiredFeatures::NONE, RequiredFeatures(0b100)] {
            let mut writer = Writer::new(output(), batch.schema(), &WriteOptions::default(), &resources).unwrap();
            writer.write(&batch).unwrap();
            let mut closing = writer.end_rows().unwrap();
            closing.require(used);
            let file = closing.commit().unwrap();
            let reader = Reader::open_knowing(file.open().unwrap(), known).unwrap();
            let copy = reader.copy_without(&[], output(), &resources).unwrap().commit().unwrap();
            for file in [file, copy] {
                assert_eq!(Reader::open_knowing(file.open().unwrap(), known).unwrap().features(), used);
                assert_eq!(Reader::open(file.open().unwrap()).is_ok(), used == RequiredFeatures::NONE);
            }
        }
    }
}
