//! Keeps a page's text from being read as Markdown's syntax or as HTML, with as few backslashes as that takes.

use super::flow::CODE_MARK;

/// A line of a flow as Markdown: its code between backticks, and the rest escaped.
pub(super) fn inline(line: &str) -> String {
    let mut markdown = String::with_capacity(line.len() + 8);
    if !line.contains(CODE_MARK) {
        push_escaped(line, &mut markdown);
        return markdown;
    }
    // Each text node was marked by itself, so neighbours are joined first.
    let line = line.replace(&format!("{CODE_MARK}{CODE_MARK}"), "").replace(&format!("{CODE_MARK} {CODE_MARK}"), " ");
    for (number, part) in line.split(CODE_MARK).enumerate() {
        if number % 2 == 0 {
            push_escaped(part, &mut markdown);
        } else {
            let fence = fence(part, 1);
            let padding = if part.contains('`') { " " } else { "" };
            markdown.extend([&fence, padding, part, padding, &fence]);
        }
    }
    markdown
}

fn push_escaped(text: &str, markdown: &mut String) {
    let bytes = text.as_bytes();
    let mut copied = 0;
    for (at, &byte) in bytes.iter().enumerate() {
        if matches!(byte, b'\\' | b'`' | b'*' | b'_' | b'<' | b']' | b'&' | b'~') && is_syntax(bytes, at) {
            markdown.push_str(&text[copied..at]);
            markdown.push('\\');
            copied = at;
        }
    }
    markdown.push_str(&text[copied..]);
}

/// What lies beyond the text's ends is not known, and is taken for the worst.
fn is_syntax(text: &[u8], at: usize) -> bool {
    let before = at.checked_sub(1).map(|at| text[at]);
    let after = text.get(at + 1).copied();
    let is_between =
        |is_wanted: fn(&u8) -> bool| [before, after].iter().all(|byte| byte.as_ref().is_some_and(is_wanted));
    match text[at] {
        b'\\' => after.is_none_or(|byte| byte.is_ascii_punctuation()),
        b'*' => !is_between(|&byte| byte == b' '),
        b'_' => !is_between(|byte| byte.is_ascii_alphanumeric()),
        b'<' => after.is_none_or(|byte| !byte.is_ascii_whitespace()),
        b']' => matches!(after, Some(b'(' | b':')),
        // After a space it can only open, which does nothing while none can close.
        b'~' => before != Some(b' '),
        b'&' => {
            let name = text[at + 1..].iter().take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'#').count();
            name > 0 && text.get(at + 1 + name) == Some(&b';')
        }
        _ => true,
    }
}

/// Adds a backslash where the line's start would open a heading, a list, a quotation, a rule or a table.
pub(super) fn escape_line_start(mut line: String) -> String {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    let is_marker = match line.as_bytes()[digits..] {
        [b'.' | b')'] | [b'.' | b')', b' ', ..] => digits > 0,
        _ if digits > 0 => false,
        [b'#' | b'+' | b'-'] | [b'#' | b'+' | b'-', b' ' | b'#' | b'-', ..] | [b'>' | b'=' | b'|', ..] => true,
        _ => false,
    };
    if is_marker {
        line.insert(digits, '\\');
    }
    line
}

/// A run of backticks that is longer than any in `code`, and at least `least` long.
pub(super) fn fence(code: &str, least: usize) -> String {
    let longest = code.as_bytes().split(|&byte| byte != b'`').map(<[u8]>::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}
