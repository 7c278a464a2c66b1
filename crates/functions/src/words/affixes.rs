//! What is split from the start, the end and the middle of a run of text that has no white space.

use std::ops::Range;

use super::chars::{is_currency, is_icon, is_known_letter, is_lower, is_quote, is_separator, is_upper};

const DOLLARS: [&str; 3] = ["US$", "C$", "A$"];

/// Units are split from the number before them.
const UNITS: &str = "km km² km³ m m² m³ dm dm² dm³ cm cm² cm³ mm mm² mm³ ha µm nm yd in ft kg g mg µg t lb oz m/s km/h \
    kmh mph hPa Pa mbar mb MB kb KB gb GB tb TB T G M K км км² км³ м м² м³ дм дм² дм³ см см² см³ мм мм² мм³ нм кг г мг \
    м/с км/ч кПа Па мбар Кб КБ кб Мб МБ мб Гб ГБ гб Тб ТБ";
const MAX_UNIT_BYTES: usize = 9;

/// Whether the character is a token by itself at either end.
#[inline]
fn stands_alone(c: char) -> bool {
    is_separator(c) || is_quote(c) || matches!(c, '—' | '–') || is_icon(c)
}

/// The length of the token to split from the start, or 0.
pub fn prefix(text: &str) -> usize {
    let Some(first) = text.chars().next() else { return 0 };
    match first {
        'U' | 'C' | 'A' => DOLLARS.iter().find(|&&sign| text.starts_with(sign)).map_or(0, |sign| sign.len()),
        _ if first.is_ascii_alphanumeric() => 0,
        '.' => dots(text.bytes()),
        '+' => usize::from(!text.as_bytes().get(1).is_some_and(u8::is_ascii_digit)),
        _ if matches!(first, '§' | '%' | '=') || stands_alone(first) || is_currency(first) => first.len_utf8(),
        _ => 0,
    }
}

/// The length of an ellipsis of two or more full stops, or 0.
fn dots(bytes: impl Iterator<Item = u8>) -> usize {
    let count = bytes.take_while(|&byte| byte == b'.').count();
    if count > 1 { count } else { 0 }
}

/// The length of the token to split from the end, or 0.
pub fn suffix(text: &str) -> usize {
    let mut backwards = text.chars().rev();
    let Some(last) = backwards.next() else { return 0 };
    let before = backwards.next();
    match (before, last) {
        (Some('.'), '.') => dots(text.bytes().rev()),
        (Some(before), '.') => usize::from(ends_with_full_stop(backwards.next(), before)),
        (Some('…'), '…') => "……".len(),
        (Some(apostrophe @ ('\'' | '’')), 's' | 'S') => apostrophe.len_utf8() + 1,
        _ if last.is_ascii_digit() => 0,
        _ if !last.is_ascii_alphabetic() && stands_alone(last) => last.len_utf8(),
        _ => unit(text),
    }
}

/// Whether a full stop after these two characters is a token, and not part of an initial or an abbreviation.
fn ends_with_full_stop(second_last: Option<char>, last: char) -> bool {
    is_lower(last)
        || last.is_ascii_digit()
        || matches!(last, '%' | '²' | '-' | '+' | '|')
        || is_quote(last)
        || is_separator(last)
        || (is_upper(last) && second_last.is_some_and(is_upper))
        || (second_last == Some('°') && matches!(last, 'C' | 'F' | 'K'))
}

/// The length of the unit or currency that follows a number at the end, or 0.
fn unit(text: &str) -> usize {
    let Some(length) = text.bytes().rev().take(MAX_UNIT_BYTES + 1).position(|byte| byte.is_ascii_digit()) else {
        return 0;
    };
    let name = &text[text.len() - length..];
    let is_unit = match name {
        // Decades and ordinals are by far the commonest, and spare the search.
        "s" | "st" | "nd" | "rd" | "th" => false,
        "+" | "%" => true,
        _ => {
            name.parse().is_ok_and(is_currency) || DOLLARS.contains(&name) || UNITS.split(' ').any(|unit| unit == name)
        }
    };
    if is_unit { length } else { 0 }
}

/// The first token within `text` that starts at `from` or later.
pub fn infix(text: &str, from: usize) -> Option<Range<usize>> {
    let mut at = from;
    loop {
        at += text.as_bytes()[at..].iter().position(|byte| !byte.is_ascii_alphanumeric())?;
        let rest = &text[at..];
        let length = infix_length(text[..at].chars().next_back(), rest);
        if length > 0 {
            return Some(at..at + length);
        }
        at += rest.chars().next()?.len_utf8();
    }
}

/// The length of the token that `rest` starts with, or 0. `before` is the character that precedes it.
fn infix_length(before: Option<char>, rest: &str) -> usize {
    let mut chars = rest.chars();
    let Some(first) = chars.next() else { return 0 };
    let after = chars.next();
    if first == '.' && after == Some('.') {
        return dots(rest.bytes());
    }
    if first == '…' || is_icon(first) {
        return first.len_utf8();
    }
    let (Some(before), Some(after)) = (before, after) else { return 0 };
    let follows_word = || before.is_ascii_digit() || is_known_letter(before);
    match first {
        '+' | '-' | '*' | '^' if before.is_ascii_digit() && (after.is_ascii_digit() || after == '-') => 1,
        '.' => usize::from((is_lower(before) || is_quote(before)) && (is_upper(after) || is_quote(after))),
        ',' => usize::from(is_known_letter(before) && is_known_letter(after)),
        ':' | '<' | '>' | '=' | '/' => usize::from(follows_word() && is_known_letter(after)),
        '-' | '–' | '—' | '~' if follows_word() => {
            let joins = |dash: &&str| rest.strip_prefix(dash).is_some_and(|word| word.starts_with(is_known_letter));
            ["-", "–", "—", "--", "---", "——", "~"].into_iter().find(joins).map_or(0, str::len)
        }
        _ => 0,
    }
}
