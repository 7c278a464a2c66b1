//! Character references, such as `&amp;` and `&#233;`, by the standard's tables.

use html5ever::data::{C1_REPLACEMENTS, NAMED_ENTITIES};

/// The length of `CounterClockwiseContourIntegral;`.
const MAX_NAME_BYTES: usize = 32;

/// The length of the longest name that may go without its semicolon, such as `eacute`.
const MAX_LEGACY_NAME_BYTES: usize = 6;

/// The text with its references resolved. What only looks like one stays as it is.
pub(super) fn resolve(mut text: &str) -> String {
    let mut resolved = String::with_capacity(text.len());
    while let Some(at) = memchr::memchr(b'&', text.as_bytes()) {
        resolved.push_str(&text[..at]);
        let after = &text[at + 1..];
        let rest = match after.strip_prefix('#') {
            Some(number) => numeric(number, &mut resolved),
            None => named(after, &mut resolved),
        };
        if rest.is_none() {
            resolved.push('&');
        }
        text = rest.unwrap_or(after);
    }
    resolved.push_str(text);
    resolved
}

/// Appends what the name at the start of `text` stands for, and gives the text after it.
fn named<'a>(text: &'a str, resolved: &mut String) -> Option<&'a str> {
    let letters = text.bytes().take(MAX_NAME_BYTES).take_while(u8::is_ascii_alphanumeric).count();
    let with_semicolon = text[letters..].starts_with(';').then_some(letters + 1);
    let mut lengths = with_semicolon.into_iter().chain((2..=letters.min(MAX_LEGACY_NAME_BYTES)).rev());
    // The table also holds each name's prefixes, as zeros.
    let (length, (first, second)) = lengths.find_map(|length| {
        let codes = NAMED_ENTITIES.get(&text[..length]).filter(|codes| codes.0 != 0)?;
        Some((length, *codes))
    })?;
    resolved.extend([first, second].into_iter().filter(|&code| code != 0).filter_map(char::from_u32));
    Some(&text[length..])
}

/// The same for the number after `&#`.
fn numeric<'a>(text: &'a str, resolved: &mut String) -> Option<&'a str> {
    let (radix, text) = text.strip_prefix(['x', 'X']).map_or((10, text), |text| (16, text));
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_digit(radix)).unwrap_or(text.len()));
    if digits.is_empty() {
        return None;
    }
    let character = match u32::from_str_radix(digits, radix) {
        // Pages mean the characters that windows-1252 has there.
        Ok(code @ 0x80..=0x9f) => C1_REPLACEMENTS[code as usize - 0x80].or(char::from_u32(code)),
        Ok(0) | Err(_) => None,
        Ok(code) => char::from_u32(code),
    };
    resolved.push(character.unwrap_or(char::REPLACEMENT_CHARACTER));
    Some(rest.strip_prefix(';').unwrap_or(rest))
}
