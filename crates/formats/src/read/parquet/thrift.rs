//! Repairing the footers that Dremio writes.
//!
//! Its column metadata has a list as field 15, a number that the format later gave to an integer. Thrift says to skip
//! a field of the wrong type, but the `parquet` crate misreads it.

const LIST: u8 = 9;
const STRUCT: u8 = 12;
/// The ids from the file's metadata down to that field: row groups, columns, metadata, bloom filter length.
const CLASHING_FIELD: [u64; 4] = [4, 1, 3, 15];
const MAX_DEPTH: usize = 16;

/// The footer with each such list renumbered to an id that nothing uses; `None` if it cannot be walked.
pub(super) fn repair(footer: &[u8]) -> Option<Vec<u8>> {
    let mut walker = Walker { bytes: footer.to_vec(), position: 0, path: Vec::new() };
    walker.value(STRUCT, 0).map(|()| walker.bytes)
}

/// Walks Thrift's compact protocol.
struct Walker {
    bytes: Vec<u8>,
    position: usize,
    path: Vec<u64>,
}

impl Walker {
    fn byte(&mut self) -> Option<u8> {
        self.bytes.get(self.position).copied().inspect(|_| self.position += 1)
    }

    fn varint(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    fn skip(&mut self, length: u64) -> Option<()> {
        (0..length).try_for_each(|_| self.byte().map(drop))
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
        let mut id = 0u64;
        while let header @ 1.. = self.byte()? {
            let (step, kind) = (header >> 4, header & 15);
            id = if step == 0 { self.varint()? >> 1 } else { id.checked_add(step.into())? };
            self.path.push(id);
            if kind == LIST && step > 0 && self.path == CLASHING_FIELD {
                self.bytes[self.position - 1] |= 0xf0;
            }
            // A boolean field's value is in its header.
            if kind > 2 {
                self.value(kind, depth + 1)?;
            }
            self.path.pop();
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_list_in_the_place_of_the_bloom_length_is_renumbered() {
        let footer = |field: &[u8]| [&[0x49, 0x1c, 0x19, 0x1c, 0x3c, 0xd9, 0x0c], field, &[0, 0, 0, 0]].concat();
        assert_eq!(repair(&footer(&[0x29, 0x1c, 0])), Some(footer(&[0xf9, 0x1c, 0])));
        assert_eq!(repair(&footer(&[0x25, 8])), Some(footer(&[0x25, 8])));
    }
}
