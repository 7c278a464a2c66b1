//! Joins pieces of text, with white space collapsed, and with the words of neighbouring elements kept apart.

use crate::outline::{Display, Outline};
use crate::parse::AttributeName;

const SOFT_HYPHEN: &str = "\u{ad}";

/// Stands before and after inline code, if that is asked for. A page's own control characters become spaces.
pub(super) const CODE_MARK: char = '\u{1}';

/// What goes between the text so far and the next. Where several are asked for, the last in this list wins.
///
/// Style sheets set elements apart that the markup leaves side by side, so the first kinds go by the letters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    #[default]
    None,
    /// Between two inline elements: a space if the second seems to start a word, as in `sale` + `New`.
    Siblings,
    /// Before a superscript: a space, unless it ends an ordinal or an abbreviation, as in `1st` and `Mme`.
    Superscript,
    /// A space if letters or digits would otherwise meet.
    Word,
    Space,
    Line,
    BlankLine,
}

#[derive(Default)]
pub(super) struct Flow<'a> {
    /// Whole characters only.
    text: Vec<u8>,
    gap: Gap,
    /// Whether an inline element has closed since the last text.
    follows_element: bool,
    /// The target of a link that has closed since the last text.
    follows_link: Option<&'a str>,
    /// How many pieces of code are open. In them, as in formulas, neighbours belong together.
    code_depth: usize,
    math_depth: usize,
    marks_code: bool,
}

impl<'a> Flow<'a> {
    /// A flow that puts each piece of inline code between two of [`CODE_MARK`].
    pub fn marking_code() -> Self {
        Self { marks_code: true, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Ends the line, or after another break leaves a blank one.
    pub fn break_line(&mut self) {
        self.separate(if self.gap >= Gap::Line { Gap::BlankLine } else { Gap::Line });
    }

    #[inline]
    pub fn separate(&mut self, gap: Gap) {
        self.gap = self.gap.max(gap);
    }

    /// Takes note of an inline element's start or end.
    #[inline]
    pub fn inline_edge(&mut self, outline: &Outline<'a>, place: usize, is_open: bool) {
        let display = outline.items[place].display;
        let target = || outline.attribute(place, AttributeName::Href).unwrap_or_default();
        if is_open && self.follows_element && self.code_depth + self.math_depth == 0 {
            self.separate(Gap::Siblings);
        }
        self.follows_element |= !is_open;
        match (display, is_open) {
            (Display::Link, true) if self.gap < Gap::Word => {
                let follows_other = self.follows_link.is_some_and(|last| last.is_empty() || last != target());
                if follows_other || self.gap == Gap::Superscript {
                    self.separate(Gap::Word);
                }
            }
            (Display::Link, false) => self.follows_link = Some(target()),
            (Display::Code, true) => self.code_depth += 1,
            (Display::Code, false) => self.code_depth -= 1,
            (Display::Math, true) => self.math_depth += 1,
            (Display::Math, false) => self.math_depth -= 1,
            (Display::Superscript, true) => self.separate(Gap::Superscript),
            (Display::Superscript, false) => self.separate(Gap::Word),
            (Display::Apart, _) if self.math_depth > 0 => self.separate(Gap::Word),
            (Display::Apart, _) => self.separate(Gap::Space),
            _ => {}
        }
    }

    /// Appends text, with each run of white space as one space.
    #[inline]
    pub fn words(&mut self, text: &str) {
        let start = text.trim_ascii_start();
        let words = start.trim_ascii_end();
        if start.len() < text.len() {
            self.separate(Gap::Space);
        }
        if words.is_empty() {
            return;
        }
        self.close_gap(words);
        let mark = (self.marks_code && self.code_depth > 0).then_some(CODE_MARK as u8);
        self.text.extend(mark);
        push_collapsed(words.as_bytes(), &mut self.text);
        self.text.extend(mark);
        if words.len() < start.len() {
            self.gap = Gap::Space;
        }
    }

    /// Appends text with its white space as it is, but for line ends, which become `\n`.
    pub fn verbatim(&mut self, text: &str) {
        self.close_gap(text);
        if text.contains('\r') {
            self.text.extend_from_slice(text.replace("\r\n", "\n").replace('\r', "\n").as_bytes());
        } else {
            self.text.extend_from_slice(text.as_bytes());
        }
    }

    /// Writes the gap that is due before `next`.
    #[inline]
    fn close_gap(&mut self, next: &str) {
        let gap = std::mem::take(&mut self.gap);
        self.follows_element = false;
        self.follows_link = None;
        if gap == Gap::None || self.text.last().is_none_or(|&last| last == b'\n') {
            return;
        }
        match gap {
            Gap::BlankLine => self.text.extend_from_slice(b"\n\n"),
            Gap::Line => self.text.push(b'\n'),
            _ if gap == Gap::Space || self.needs_space(gap, next) => self.text.push(b' '),
            _ => {}
        }
    }

    fn needs_space(&self, gap: Gap, next: &str) -> bool {
        let tail = String::from_utf8_lossy(&self.text[self.text.len().saturating_sub(4)..]);
        let (Some(last), Some(first)) = (tail.chars().next_back(), next.chars().next()) else { return false };
        match gap {
            _ if !last.is_alphanumeric() || !first.is_alphanumeric() => false,
            Gap::Siblings if last.is_numeric() => first.is_uppercase(),
            Gap::Siblings => last.is_lowercase() && (first.is_uppercase() || first.is_numeric()),
            Gap::Superscript => !(first.is_lowercase() && (last.is_numeric() || last.is_uppercase())),
            _ => true,
        }
    }

    /// Takes the text so far, less the blank lines at its start and the white space at its end.
    pub fn finish(&mut self) -> String {
        let bytes = std::mem::take(&mut self.text);
        let mut text =
            String::from_utf8(bytes).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into());
        // It only says where a word may be broken, and would hide the word from a search.
        if memchr::memmem::find(text.as_bytes(), SOFT_HYPHEN.as_bytes()).is_some() {
            text = text.replace(SOFT_HYPHEN, "");
        }
        text.truncate(text.trim_end().len());
        let blank = &text[..text.len() - text.trim_start().len()];
        text.drain(..blank.rfind('\n').map_or(0, |at| at + 1));
        text
    }
}

/// Appends text, with each run of white space and control characters as one space.
#[inline]
fn push_collapsed(words: &[u8], text: &mut Vec<u8>) {
    // Most text needs no change. This test has no early exit, so that it is compiled to vector instructions.
    let mut needs_change = words.first().is_some_and(|&byte| byte < b' ');
    for (&byte, &next) in words.iter().zip(words.get(1..).unwrap_or_default()) {
        needs_change |= (next < b' ') | ((byte == b' ') & (next == b' '));
    }
    if !needs_change {
        return text.extend_from_slice(words);
    }
    // Every byte is stored and then kept or not, since a branch on it would be mispredicted at each word.
    let mut end = text.len();
    text.resize(end + words.len(), 0);
    let mut is_after_space = false;
    for &byte in words {
        let is_space = byte <= b' ';
        text[end] = if is_space { b' ' } else { byte };
        end += usize::from(!(is_space & is_after_space));
        is_after_space = is_space;
    }
    text.truncate(end);
}
