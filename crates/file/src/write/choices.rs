//! What a chunk gets without being asked: a place in the blob region, an order there, and a bloom filter.

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Field};
use hashbrown::HashSet;
use tatami_expr::{Bounds, Keys};
use tatami_runtime::Result;

use crate::blob::{BlobValues, can_be_blob, is_text};
use crate::zones::{Zones, slices};

/// Values this long on average are prose or files. Titles, URLs and paths are shorter.
const BLOB_MEAN_BYTES: usize = 200;
/// A frame spends a length on each null too, so a column with fewer bytes a row than this is better off in pages.
const BLOB_ROW_BYTES: usize = 100;
/// A chunk with fewer rows is read as quickly as its filter.
const BLOOM_MIN_ROWS: usize = 256;
/// How many of a chunk's first rows are looked at to tell what it holds.
const SAMPLE_ROWS: usize = 256;
/// The last words of identifiers' names.
const ID_WORDS: [&str; 12] =
    ["id", "url", "uri", "uuid", "guid", "digest", "hash", "key", "md5", "sha1", "sha256", "checksum"];

pub(super) fn is_large(field: &Field, parts: &[ArrayRef], rows: usize, raw_bytes: usize) -> bool {
    if !can_be_blob(field.data_type()) || raw_bytes < rows * BLOB_ROW_BYTES {
        return false;
    }
    // The raw size counts whatever lies under a null.
    let mut values = 0;
    let mut bytes = 0;
    BlobValues::new(parts.to_vec()).visit(0..rows, |value| {
        values += usize::from(value.is_some());
        bytes += value.map_or(0, <[u8]>::len);
    });
    bytes >= (values * BLOB_MEAN_BYTES).max(rows * BLOB_ROW_BYTES)
}

/// Whether most values look like URLs or paths.
pub(super) fn is_address(field: &Field, parts: &[ArrayRef]) -> bool {
    let mut values = 0;
    let mut addresses = 0;
    if is_text(field.data_type()) {
        BlobValues::new(slices(parts, 0..SAMPLE_ROWS).collect()).visit(0..SAMPLE_ROWS, |value| {
            values += usize::from(value.is_some());
            let steps = |value: &[u8]| value.iter().filter(|&&byte| byte == b'/' || byte == b'.').count();
            addresses += usize::from(
                value.is_some_and(|value| value.contains(&b'/') && steps(value) > 1 && !value.contains(&b' ')),
            );
        });
    }
    addresses * 2 > values
}

/// Whether rows are likely to be looked up by this column, and its zones would not find them.
pub(super) fn is_identifier(field: &Field, parts: &[ArrayRef], rows: usize, zones: &Zones) -> Result<bool> {
    let data_type = field.data_type();
    let is_bytes = can_be_blob(data_type) || matches!(data_type, DataType::FixedSizeBinary(_));
    if rows < BLOOM_MIN_ROWS || !(is_bytes || data_type.is_integer()) {
        return Ok(false);
    }
    if is_named_as_identifier(field.name()) {
        let ranges: Vec<_> = zones.iter().filter_map(|zone| zone.first().and_then(Bounds::range)).collect();
        return Ok(ranges.len() == 1 || !ranges.is_sorted_by(|before, after| before.1 <= after.0 && before.0 < after.1));
    }
    if !is_bytes {
        return Ok(false);
    }
    let mut tokens = HashSet::new();
    for slice in slices(parts, 0..SAMPLE_ROWS) {
        let keys = Keys::of(&slice)?;
        let is_token = |key: &&[u8]| key.len() >= 16 && (!is_text(data_type) || !key.contains(&b' '));
        tokens.extend((0..keys.len()).filter_map(|row| keys.get(row)).filter(is_token).map(<[u8]>::to_vec));
    }
    Ok(tokens.len() * 10 >= SAMPLE_ROWS * 9)
}

fn is_named_as_identifier(name: &str) -> bool {
    let last = name.rsplit(|c: char| !c.is_alphanumeric()).next().unwrap_or(name);
    let capitalised = last.rfind(char::is_uppercase).map_or(last, |capital| &last[capital..]);
    ID_WORDS.iter().any(|word| last.eq_ignore_ascii_case(word) || capitalised.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::is_named_as_identifier;

    #[test]
    fn only_a_whole_last_word_names_an_identifier() {
        assert!(["url", "doc_id", "userId", "WARC-Record-ID", "SHA256"].into_iter().all(is_named_as_identifier));
        assert!(!["paid", "l_partkey", "id_count", "curl", ""].into_iter().any(is_named_as_identifier));
    }
}
