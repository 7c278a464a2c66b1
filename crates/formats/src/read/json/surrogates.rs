//! Halves of characters. JSON spells an emoji as two `\u` escapes, and programs that cut text often cut between them.

use std::ops::Range;

const HIGH: Range<u16> = 0xd800..0xdc00;
const LOW: Range<u16> = 0xdc00..0xe000;
const REPLACEMENT: &[u8] = br"\ufffd";

/// A copy of `record` with U+FFFD for each half that stands alone, and their number. `None` if there is none.
/// The copy has the same length, so positions in it are those of the record.
#[cold]
pub(super) fn replace_lone(record: &[u8]) -> Option<(Vec<u8>, u64)> {
    let unit_at = |position: usize| {
        let digits = record.get(position..position + REPLACEMENT.len())?.strip_prefix(br"\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut lone = Vec::new();
    let mut position = 0;
    while let Some(offset) = record.get(position..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        position += offset;
        match unit_at(position) {
            Some(unit) if HIGH.contains(&unit) && unit_at(position + 6).is_some_and(|next| LOW.contains(&next)) => {
                position += 6;
            }
            Some(unit) if HIGH.contains(&unit) || LOW.contains(&unit) => lone.push(position),
            _ => {}
        }
        // The escaped character may be a backslash itself.
        position += 2;
    }
    let mut mended = (!lone.is_empty()).then(|| record.to_vec())?;
    for &position in &lone {
        mended[position..position + REPLACEMENT.len()].copy_from_slice(REPLACEMENT);
    }
    Some((mended, lone.len() as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halves_are_replaced_as_in_lossy_utf16() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let units: Vec<u16> = (0..6).filter_map(|_| random.choice([0xd83d, 0xde00, 0x41, 0x5c])).collect();
            let escape = |&unit: &u16| if unit == 0x5c { r"\\ud83d".to_owned() } else { format!(r"\u{unit:04X}") };
            let text = format!("\"{}\"", units.iter().map(escape).collect::<String>()).into_bytes();
            let mended = replace_lone(&text).map_or(text, |(mended, _)| mended);
            let expected = String::from_utf16_lossy(&units).replace('\\', r"\ud83d");
            assert_eq!(serde_json::from_slice::<String>(&mended).unwrap(), expected);
        }
    }
}
