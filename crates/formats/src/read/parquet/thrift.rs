//! A walk through a Parquet footer, for what the `parquet` crate does not survive.
//!
//! It recurses on the schema without a limit, so a deep one overflows the stack. And Dremio's column metadata has a
//! list as field 15, a number that the format later gave to an integer: Thrift says to skip a field of the wrong type,
//! but the crate misreads it.

use tatami_runtime::{Error, Result, varint};

const I32: u8 = 5;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// The ids from the file's metadata down to that field: row groups, columns, metadata, bloom filter length.
const CLASHING_FIELD: [u64; 4] = [4, 1, 3, 15];
/// The same for the number of a schema element's children.
const CHILDREN_FIELD: [u64; 2] = [2, 5];
const MAX_DEPTH: usize = 16;
/// Parquet spends two levels on a list or a map, so this is more than a tatami file can hold.
const MAX_SCHEMA_DEPTH: usize = 130;

/// The footer, with each of Dremio's lists renumbered to an id that nothing uses.
pub(super) fn checked(footer: &[u8]) -> Result<Vec<u8>> {
    let mut walker = Walker { bytes: footer.to_vec(), position: 0, path: Vec::new(), groups: Vec::new() };
    match walker.value(STRUCT, 0) {
        Some(()) => Ok(walker.bytes),
        None if walker.groups.len() > MAX_SCHEMA_DEPTH => {
            Err(Error::limit(format_args!("the schema is nested deeper than the limit of {MAX_SCHEMA_DEPTH} levels")))
        }
        None => Err(Error::input(format_args!("the Parquet footer is damaged at its byte {}", walker.position))),
    }
}

/// Walks Thrift's compact protocol.
struct Walker {
    bytes: Vec<u8>,
    position: usize,
    path: Vec<u64>,
    /// For each group of the schema that is open, how many children are still to come.
    groups: Vec<u64>,
}

impl Walker {
    fn byte(&mut self) -> Option<u8> {
        self.bytes.get(self.position).copied().inspect(|_| self.position += 1)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut rest = self.bytes.get(self.position..)?;
        let value = varint::read(&mut rest);
        self.position = self.bytes.len() - rest.len();
        value
    }

    fn skip(&mut self, length: u64) -> Option<()> {
        let length = usize::try_from(length).ok().filter(|&length| length <= self.bytes.len() - self.position)?;
        self.position += length;
        Some(())
    }

    fn value(&mut self, kind: u8, depth: usize) -> Option<()> {
        match kind {
            1..=3 => self.skip(1),
            4..=6 => self.varint().map(drop),
            7 => self.skip(8),
            8 => self.varint().and_then(|length| self.skip(length)),
            LIST if depth < MAX_DEPTH => {
                let header = self.byte()?;
                let length = if header >> 4 == 15 { self.varint()? } else { (header >> 4).into() };
                (0..length).try_for_each(|_| self.value(header & 15, depth + 1))
            }
            STRUCT if depth < MAX_DEPTH => self.fields(depth),
            _ => None,
        }
    }

    fn fields(&mut self, depth: usize) -> Option<()> {
        let (mut id, mut children) = (0u64, 0);
        while let header @ 1.. = self.byte()? {
            let (step, kind) = (header >> 4, header & 15);
            id = if step == 0 { self.varint()? >> 1 } else { id.checked_add(step.into())? };
            self.path.push(id);
            if kind == LIST && step > 0 && self.path == CLASHING_FIELD {
                self.bytes[self.position - 1] |= 0xf0;
            }
            if kind == I32 && self.path == CHILDREN_FIELD {
                children = self.varint()? >> 1;
            } else if kind > 2 {
                // A boolean field's value is in its header.
                self.value(kind, depth + 1)?;
            }
            self.path.pop();
        }
        if self.path == CHILDREN_FIELD[..1] { self.schema_element(children) } else { Some(()) }
    }

    /// The schema is a tree, listed depth first.
    fn schema_element(&mut self, children: u64) -> Option<()> {
        while self.groups.pop_if(|missing| *missing == 0).is_some() {}
        self.groups.last_mut().into_iter().for_each(|missing| *missing -= 1);
        self.groups.push(children);
        // Each child takes a byte at least, and the library reserves room for them all.
        (self.groups.len() <= MAX_SCHEMA_DEPTH && children <= self.bytes.len() as u64).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_in_the_place_of_the_bloom_length_is_renumbered() {
        let footer = |field: &[u8]| [&[0x49, 0x1c, 0x19, 0x1c, 0x3c, 0xd9, 0x0c], field, &[0, 0, 0, 0]].concat();
        assert_eq!(checked(&footer(&[0x29, 0x1c, 0])).unwrap(), footer(&[0xf9, 0x1c, 0]));
        assert_eq!(checked(&footer(&[0x25, 8])).unwrap(), footer(&[0x25, 8]));
    }

    #[test]
    fn a_deep_schema_is_refused_and_a_wide_one_is_not() {
        let footer = |element: &[u8]| [&[0x29, 0xfc, 0x80, 2], &element.repeat(256)[..], &[0]].concat();
        assert!(checked(&footer(&[0x55, 2, 0])).unwrap_err().message().contains("limit of 130"));
        assert!(checked(&footer(&[0])).is_ok());
    }
}
