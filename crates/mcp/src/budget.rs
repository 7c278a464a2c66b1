//! Keeps an answer within its size, which is counted in bytes of JSON.

use serde::Serialize;
use tatami::{Error, Result};

/// Enough for an answer's own keys, its numbers and an id.
pub const FRAME_BYTES: usize = 250;
/// A longer run without a space is hardly a word, and may be cut.
const MAX_WORD_BYTES: usize = 40;

pub fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

/// The bytes that are left for some part of an answer.
pub struct Room(pub usize);

impl Room {
    /// Takes the room for `item` and a comma, and says whether there was enough.
    pub fn take(&mut self, item: &impl Serialize) -> Result<bool> {
        let Some(left) = self.0.checked_sub(to_json(item)?.len() + 1) else { return Ok(false) };
        self.0 = left;
        Ok(true)
    }

    /// The first of `items`, as many as there is room for.
    pub fn fill<T: Serialize>(&mut self, items: impl IntoIterator<Item = T>) -> Result<Vec<T>> {
        let mut kept = Vec::new();
        for item in items {
            if !self.take(&item)? {
                break;
            }
            kept.push(item);
        }
        Ok(kept)
    }
}

/// The longest start of `text` that takes at most `room` bytes inside a JSON string. It ends between words if it can.
pub fn start_of(text: &str, room: usize) -> &str {
    let mut used = 0;
    for (place, character) in text.char_indices() {
        used += escaped_bytes(character);
        if used > room {
            let start = &text[..place];
            return match start.rfind([' ', '\n']) {
                Some(space) if place - space <= MAX_WORD_BYTES => &start[..=space],
                _ => start,
            };
        }
    }
    text
}

/// The same, but `…` stands for what was cut.
pub fn shortened(text: &str, room: usize) -> String {
    if start_of(text, room).len() == text.len() {
        return text.to_owned();
    }
    format!("{}…", start_of(text, room.saturating_sub('…'.len_utf8())).trim_end())
}

fn escaped_bytes(character: char) -> usize {
    match character {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        '\0'..='\u{1f}' => r"\u0000".len(),
        _ => character.len_utf8(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_start_fits_its_room_however_its_characters_are_escaped() {
        let text: String = ('\0'..='\u{80}').chain("é畳🙂".chars()).collect();
        for room in 0..400 {
            assert!(to_json(&start_of(&text, room)).unwrap().len() <= room + 2, "{room}");
            assert!(to_json(&shortened(&text, room + 3)).unwrap().len() <= room + 5, "{room}");
        }
        assert_eq!(start_of(&text, to_json(&text).unwrap().len() - 2), text);
    }

    #[test]
    fn text_is_cut_between_words_if_it_has_any() {
        assert_eq!(start_of("write ahead log", 13), "write ahead ");
        assert_eq!(shortened("write ahead log", 13), "write…");
        assert_eq!(start_of("畳の部屋", 7), "畳の");
    }
}
