//! The chosen content as Markdown. Links and emphasis are written as their text, and images are left out.

use super::escape::{escape_line_start, fence, inline};
use super::flow::{Flow, Gap};
use super::{plain_where, table};
use crate::content::Content;
use crate::outline::{Display, Outline, Step};
use crate::parse::AttributeName;

/// Lists and quotations that lie deeper are indented no further, which keeps the output in proportion.
const MAX_NESTING: usize = 8;

/// A heading with blocks and more text than this was left unclosed.
const MAX_HEADING_BYTES: usize = 400;

pub(crate) fn markdown(outline: &Outline<'_>, content: &Content) -> String {
    let mut writer = Writer {
        outline,
        content,
        flow: Flow::marking_code(),
        markdown: String::new(),
        containers: Vec::new(),
        lists: Vec::new(),
    };
    let is_entered = |place| content.is_kept(place) && !is_written_whole(outline, place);
    outline.walk(0, is_entered, |step| match step {
        Step::Text(place) => writer.flow.words(outline.items[place].text),
        Step::Space => writer.flow.separate(Gap::Space),
        Step::Open(place) => writer.open(place),
        Step::Close(place) => writer.close(place),
        Step::Skip(place) if content.is_kept(place) => writer.whole(place),
        Step::Skip(place) if outline.items[place].display.is_inline() => writer.flow.separate(Gap::Word),
        Step::Skip(_) => writer.flow.separate(Gap::Line),
    });
    writer.end_paragraph();
    writer.markdown
}

/// Whether the element is one of Markdown's blocks that hold no others.
fn is_written_whole(outline: &Outline<'_>, place: usize) -> bool {
    match outline.items[place].display {
        Display::Preformatted => true,
        Display::Table => table::holds_data(outline, place),
        Display::Heading(_) => {
            let mut bytes = 0;
            outline.items[outline.subtree(place)][1..].iter().all(|item| {
                bytes += item.text.trim_ascii().len();
                bytes <= MAX_HEADING_BYTES && !matches!(item.display, Display::Heading(_) | Display::Table)
            })
        }
        _ => false,
    }
}

/// The element's content on one line, for a heading or a cell.
pub(super) fn one_line(outline: &Outline<'_>, content: &Content, root: usize) -> String {
    let mut flow = Flow::marking_code();
    outline.walk(
        root,
        |place| content.is_kept(place),
        |step| match step {
            Step::Text(place) => flow.words(outline.items[place].text),
            Step::Open(place) | Step::Close(place) => match outline.items[place].display {
                display if !display.is_inline() || display == Display::LineBreak => flow.separate(Gap::Space),
                _ => flow.inline_edge(outline, place, matches!(step, Step::Open(_))),
            },
            Step::Space => flow.separate(Gap::Space),
            Step::Skip(_) => flow.separate(Gap::Word),
        },
    );
    inline(flow.finish().trim())
}

/// A list item or a quotation, which prefixes the lines within it.
struct Container {
    /// What starts its first line, until that is written.
    marker: Option<String>,
    /// What starts its other lines.
    indent: &'static str,
}

struct List {
    /// The next item's number, if the list is ordered.
    number: Option<u32>,
    /// The length of the output when the list began.
    start: usize,
}

struct Writer<'a, 'b> {
    outline: &'b Outline<'a>,
    content: &'b Content,
    /// The text of the current paragraph.
    flow: Flow<'a>,
    markdown: String,
    containers: Vec<Container>,
    lists: Vec<List>,
}

impl Writer<'_, '_> {
    fn open(&mut self, place: usize) {
        let display = self.outline.items[place].display;
        match display {
            Display::LineBreak => return self.flow.break_line(),
            Display::Cell => return self.flow.separate(Gap::Space),
            _ if display.is_inline() => return self.flow.inline_edge(self.outline, place, true),
            _ => self.end_paragraph(),
        }
        match display {
            Display::Quotation => self.containers.push(Container { marker: Some("> ".to_owned()), indent: "> " }),
            Display::List { is_ordered } => {
                let first = self.outline.attribute(place, AttributeName::Start).and_then(|start| start.parse().ok());
                // Markdown's numbers have at most nine digits.
                let number = is_ordered.then(|| first.filter(|&first| first < 100_000_000).unwrap_or(1));
                self.lists.push(List { number, start: self.markdown.len() });
            }
            Display::ListItem => {
                let mut marker = "- ".to_owned();
                if let Some(number) = self.lists.last_mut().and_then(|list| list.number.as_mut()) {
                    marker = format!("{number}. ");
                    *number += 1;
                }
                let indent = &"            "[..marker.len()];
                self.containers.push(Container { marker: Some(marker), indent });
            }
            _ => {}
        }
    }

    fn close(&mut self, place: usize) {
        let display = self.outline.items[place].display;
        match display {
            Display::Cell => return self.flow.separate(Gap::Space),
            _ if display.is_inline() => return self.flow.inline_edge(self.outline, place, false),
            _ => self.end_paragraph(),
        }
        match display {
            Display::Quotation | Display::ListItem => drop(self.containers.pop()),
            Display::List { .. } => drop(self.lists.pop()),
            _ => {}
        }
    }

    fn whole(&mut self, place: usize) {
        self.end_paragraph();
        match self.outline.items[place].display {
            Display::Heading(level) => {
                let mut text = one_line(self.outline, self.content, place);
                // Markdown would take a last `#` for a closing mark.
                if text.ends_with(" #") {
                    text.insert(text.len() - 1, '\\');
                }
                if !text.is_empty() {
                    self.block([format!("{} {text}", "#".repeat(level.into()))]);
                }
            }
            Display::Table => {
                for child in self.outline.children(place) {
                    if self.outline.items[child].display == Display::Block {
                        let caption = escape_line_start(one_line(self.outline, self.content, child));
                        self.block(Some(caption).filter(|caption| !caption.is_empty()));
                    }
                }
                self.block(table::lines(self.outline, self.content, place));
            }
            _ => self.code_block(place),
        }
    }

    fn code_block(&mut self, place: usize) {
        let code = plain_where(self.outline, place, |place| self.content.is_kept(place));
        if code.is_empty() {
            return;
        }
        let fence = fence(&code, 3);
        let opening = format!("{fence}{}", self.code_language(place).unwrap_or_default());
        self.block([opening.as_str()].into_iter().chain(code.lines()).chain([fence.as_str()]));
    }

    /// The standard suggests the class `language-rust` on the `<code>`. Some put it on the `<pre>`.
    fn code_language(&self, pre: usize) -> Option<&str> {
        let classes =
            self.outline.subtree(pre).take(3).filter_map(|place| self.outline.attribute(place, AttributeName::Class));
        let mut names = classes.flat_map(str::split_ascii_whitespace);
        let language = names.find_map(|name| name.strip_prefix("language-").or_else(|| name.strip_prefix("lang-")))?;
        language.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+#-_".contains(&byte)).then_some(language)
    }

    fn end_paragraph(&mut self) {
        if self.flow.is_empty() {
            return;
        }
        let text = self.flow.finish();
        self.block(text.lines().map(|line| escape_line_start(inline(line.trim()))));
    }

    fn block(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) {
        for (number, line) in lines.into_iter().enumerate() {
            if !self.markdown.is_empty() {
                let needs_blank_line = number == 0 && !self.continues_list();
                self.markdown.push('\n');
                if needs_blank_line {
                    self.blank_line();
                }
            }
            for container in self.containers.iter_mut().take(MAX_NESTING) {
                self.markdown.push_str(container.marker.take().as_deref().unwrap_or(container.indent));
            }
            self.markdown.push_str(line.as_ref());
        }
    }

    /// Whether the next line starts an item of a list that has begun, and so needs no blank line before it.
    fn continues_list(&self) -> bool {
        let marker = self.containers.iter().take(MAX_NESTING).find_map(|container| container.marker.as_deref());
        let has_begun = |list: &List| list.start < self.markdown.len();
        match marker {
            None | Some("> ") => false,
            // Only these can start a list right after a paragraph's line.
            Some("- " | "1. ") => self.lists.first().is_some_and(has_begun),
            Some(_) => self.lists.last().is_some_and(has_begun),
        }
    }

    /// Within a quotation, it has the quotation's mark.
    fn blank_line(&mut self) {
        let begun = self.containers.iter().take(MAX_NESTING).take_while(|container| container.marker.is_none());
        self.markdown.extend(begun.map(|container| container.indent));
        self.markdown.truncate(self.markdown.trim_end_matches(' ').len());
        self.markdown.push('\n');
    }
}
