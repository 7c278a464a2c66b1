//! A walk through a Parquet footer or page header, for what the `parquet` crate does not survive or does not show.
//!
//! It recurses on the schema without a limit, so a deep one overflows the stack. Dremio's column metadata has a list
//! as field 15, a number that the format later gave to an integer: Thrift says to skip a field of the wrong type, but
//! the crate misreads it. It parses all row groups at once, into several times their size. And it tells the size of a
//! page only by reading it whole.

use std::ops::Range;

use tatami_runtime::{Error, Result, varint};

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const I32: u8 = 5;
const I64: u8 = 6;
const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// The ids from the file's metadata down to that field: row groups, columns, metadata, bloom filter length.
const CLASHING_FIELD: [u64; 4] = [4, 1, 3, 15];
/// The same for the number of a schema element's children.
const CHILDREN_FIELD: [u64; 2] = [2, 5];
const ROW_GROUPS_FIELD: [u64; 1] = [4];
const GROUP_ROWS_FIELD: [u64; 2] = [4, 3];
/// Bounds the walk's recursion. The format's own structs are much less deep.
const MAX_DEPTH: usize = 16;
/// Parquet spends two levels on a list or a map, so this is more than a tatami file can hold.
const MAX_SCHEMA_DEPTH: usize = 130;

/// A footer that is safe to hand to the library, a part at a time.
pub(super) struct RawFooter {
    bytes: Vec<u8>,
    /// The list of row groups, and each of its items.
    list: Range<usize>,
    groups: Vec<Range<usize>>,
    /// Of all groups. Some writers put zero for the file's own count.
    pub rows: u64,
}

impl RawFooter {
    /// Checks the footer, and renumbers each of Dremio's lists to an id that nothing uses.
    pub fn new(mut bytes: Vec<u8>) -> Result<Self> {
        let mut visitor = FooterVisitor { size: bytes.len() as u64, ..FooterVisitor::default() };
        if let Err(position) = walk(&bytes, &mut visitor) {
            return Err(if visitor.open_groups.len() > MAX_SCHEMA_DEPTH {
                Error::limit(format_args!("the schema is nested deeper than the limit of {MAX_SCHEMA_DEPTH} levels"))
            } else {
                Error::input(format_args!("the Parquet footer is damaged at its byte {position}"))
            });
        }
        for header in visitor.clashing {
            bytes[header] |= 0xf0;
        }
        Ok(Self { bytes, list: visitor.list, groups: visitor.row_groups, rows: visitor.rows })
    }

    pub fn groups(&self) -> usize {
        self.groups.len()
    }

    /// The footer with no row groups.
    pub fn head(&self) -> Vec<u8> {
        let empty_list: &[u8] = if self.list.is_empty() { &[] } else { &[STRUCT] };
        [&self.bytes[..self.list.start], empty_list, &self.bytes[self.list.end..]].concat()
    }

    /// A footer with one row group and no schema.
    pub fn group(&self, group: usize) -> Vec<u8> {
        // Field 1, the version, is 1. Field 3, the row count, is 0. Field 4 is a list of one struct.
        let before = [0x10 | I32, 2, 0x20 | I64, 0, 0x10 | LIST, 0x10 | STRUCT];
        [&before, &self.bytes[self.groups[group].clone()], &[0]].concat()
    }
}

#[derive(Default)]
struct FooterVisitor {
    size: u64,
    /// The places of the field headers of Dremio's lists.
    clashing: Vec<usize>,
    list: Range<usize>,
    row_groups: Vec<Range<usize>>,
    rows: u64,
    /// Of the schema element that is being read.
    children: u64,
    /// For each group of the schema that is open, how many children are still to come.
    open_groups: Vec<u64>,
}

impl Visitor for FooterVisitor {
    fn integer(&mut self, path: &[u64], value: i64) {
        if path == CHILDREN_FIELD {
            self.children = value.unsigned_abs();
        } else if path == GROUP_ROWS_FIELD {
            self.rows = self.rows.saturating_add(value.unsigned_abs());
        }
    }

    fn list(&mut self, path: &[u64], bytes: Range<usize>, has_short_header: bool) {
        if path == CLASHING_FIELD && has_short_header {
            self.clashing.push(bytes.start - 1);
        } else if path == ROW_GROUPS_FIELD {
            self.row_groups.retain(|group| group.start > bytes.start);
            self.list = bytes;
        }
    }

    fn structure(&mut self, path: &[u64], bytes: Range<usize>) -> Option<()> {
        if path == ROW_GROUPS_FIELD {
            self.row_groups.push(bytes);
        } else if path == &CHILDREN_FIELD[..1] {
            // The schema is a tree, listed depth first.
            let children = std::mem::take(&mut self.children);
            while self.open_groups.pop_if(|missing| *missing == 0).is_some() {}
            if let Some(missing) = self.open_groups.last_mut() {
                *missing -= 1;
            }
            self.open_groups.push(children);
            // Each child takes a byte at least, and the library reserves room for them all.
            return (self.open_groups.len() <= MAX_SCHEMA_DEPTH && children <= self.size).then_some(());
        }
        Some(())
    }
}

/// What precedes a page. The numbers of kinds and encodings are the format's.
#[derive(Clone, Copy, Default)]
pub(super) struct PageHeader {
    pub header_bytes: u64,
    pub kind: i64,
    pub uncompressed_bytes: u64,
    pub compressed_bytes: u64,
    pub checksum: Option<i64>,
    /// Nulls included.
    pub values: u64,
    pub encoding: i64,
    /// In a page of the first version, for the repetition and then the definition levels.
    pub level_encodings: [i64; 2],
    /// In a page of the second version, in the same order.
    pub level_bytes: [u64; 2],
    pub is_uncompressed: bool,
}

impl PageHeader {
    /// `None` if `bytes` do not start with a whole header.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let mut header = Self::default();
        header.header_bytes = walk(bytes, &mut header).ok()? as u64;
        Some(header)
    }
}

impl Visitor for PageHeader {
    fn integer(&mut self, path: &[u64], value: i64) {
        // A negative size becomes one that no chunk has room for.
        let size = u64::try_from(value).unwrap_or(u64::MAX);
        match path {
            [1] => self.kind = value,
            [2] => self.uncompressed_bytes = size,
            [3] => self.compressed_bytes = size,
            [4] => self.checksum = Some(value),
            [5 | 7 | 8, 1] => self.values = size,
            [5 | 7, 2] | [8, 4] => self.encoding = value,
            [5, 3] => self.level_encodings[1] = value,
            [5, 4] => self.level_encodings[0] = value,
            [8, 5] => self.level_bytes[1] = size,
            [8, 6] => self.level_bytes[0] = size,
            [8, 7] => self.is_uncompressed = value == 0,
            _ => {}
        }
    }
}

/// Is told of each value once it has been passed. A path is the ids of the fields that lead to it.
trait Visitor {
    /// An integer, or a boolean as 0 or 1.
    fn integer(&mut self, path: &[u64], value: i64);

    /// `has_short_header` says that the one byte before the list has its field's id.
    fn list(&mut self, _path: &[u64], _bytes: Range<usize>, _has_short_header: bool) {}

    /// `None` ends the walk as a failure.
    fn structure(&mut self, _path: &[u64], _bytes: Range<usize>) -> Option<()> {
        Some(())
    }
}

/// Walks a struct in Thrift's compact protocol. Gives its length, or else the place of the damage.
fn walk(bytes: &[u8], visitor: &mut impl Visitor) -> Result<usize, usize> {
    let mut walker = Walker { bytes, position: 0, path: Vec::new(), visitor };
    let outcome = walker.value(STRUCT, 0);
    outcome.map(|()| walker.position).ok_or(walker.position)
}

struct Walker<'a, V> {
    bytes: &'a [u8],
    position: usize,
    path: Vec<u64>,
    visitor: &'a mut V,
}

impl<V: Visitor> Walker<'_, V> {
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
            4..=I64 => {
                let zigzag = self.varint()?;
                self.visitor.integer(&self.path, (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
                Some(())
            }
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
        let start = self.position;
        let mut id = 0u64;
        while let header @ 1.. = self.byte()? {
            let step = header >> 4;
            let kind = header & 15;
            id = if step == 0 { self.varint()? >> 1 } else { id.checked_add(step.into())? };
            self.path.push(id);
            let value_start = self.position;
            match kind {
                // A boolean field's value is in its header.
                TRUE | FALSE => self.visitor.integer(&self.path, (kind == TRUE).into()),
                _ => self.value(kind, depth + 1)?,
            }
            if kind == LIST {
                self.visitor.list(&self.path, value_start..self.position, step > 0);
            }
            self.path.pop();
        }
        self.visitor.structure(&self.path, start..self.position)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_in_the_place_of_the_bloom_length_is_renumbered() {
        let footer = |field: &[u8]| [&[0x49, 0x1c, 0x19, 0x1c, 0x3c, 0xd9, 0x0c], field, &[0, 0, 0, 0]].concat();
        assert_eq!(RawFooter::new(footer(&[0x29, 0x1c, 0])).unwrap().bytes, footer(&[0xf9, 0x1c, 0]));
        assert_eq!(RawFooter::new(footer(&[0x25, 8])).unwrap().bytes, footer(&[0x25, 8]));
    }

    #[test]
    fn a_deep_schema_is_refused_and_a_wide_one_is_not() {
        let footer = |element: &[u8]| [&[0x29, 0xfc, 0x80, 2], &element.repeat(256)[..], &[0]].concat();
        assert!(RawFooter::new(footer(&[0x55, 2, 0])).err().unwrap().message().contains("limit of 130"));
        assert!(RawFooter::new(footer(&[0])).is_ok());
    }
}
