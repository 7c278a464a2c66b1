//! How one CSV file is laid out: its delimiter, what stands above its header, and its columns' names.

use std::cmp::Reverse;

use foldhash::HashMap;
use tatami_runtime::{Argument, Error, Result, message, option};

use super::reading::CellReadings;
use super::rows::check_text;
use super::split::{Cell, CsvRow, Flaw, Syntax};
use crate::read::context::excerpt;
use crate::read::{ReadContext, RecordStart};
use crate::{CsvOptions, InputFormat};

/// Where two fit equally well, the first wins: commas are the most likely to occur within cells.
const DELIMITERS: [u8; 4] = [b'\t', b';', b'|', b','];
/// How many rows that are not empty are looked at to find the dialect. A rule of thumb.
const SAMPLE_ROWS: usize = 200;
/// The most of a file that is read to find the dialect. A rule of thumb.
pub(super) const MAX_HEAD_BYTES: usize = 64 << 20;

pub(super) struct Dialect {
    pub syntax: Syntax,
    pub columns: Vec<Heading>,
    /// The header as written, to know it where files were joined. Empty if there is none, or if a row of data could
    /// be written the same.
    pub header: Vec<u8>,
    /// Where the first row of data starts, and on which line.
    pub start: usize,
    pub first_line: u64,
    /// How many lines above the header were passed over without being asked.
    pub title_lines: u64,
}

pub(super) struct Heading {
    pub name: String,
    /// The header leaves it blank. It is a column only if it holds something.
    pub is_unnamed: bool,
}

/// The first rows of a file, read with one syntax.
struct Sample<'a> {
    head: &'a [u8],
    syntax: Syntax,
    rows: Vec<CsvRow>,
    /// The head ends within a row that could change the dialect.
    is_cut_short: bool,
}

impl Dialect {
    /// `None` if `head` is not the whole file and holds too little to tell.
    pub fn find(head: &[u8], is_whole: bool, format: InputFormat, context: &ReadContext) -> Result<Option<Self>> {
        let options = &context.options.csv;
        let mut start = after_lines(head, options.skip_lines.unwrap_or(0));
        let mut delimiter = options.delimiter;
        // Excel's way of naming the delimiter.
        if let [b's' | b'S', b'e' | b'E', b'p' | b'P', b'=', named, b'\r' | b'\n', ..] = head[start..] {
            delimiter = delimiter.or(Some(named));
            start += after_lines(&head[start..], 1);
        }
        let take = |delimiter| Sample::take(head, start, is_whole, delimiter, options);
        let samples = match delimiter {
            Some(delimiter) => vec![take(delimiter)],
            None => Vec::from(DELIMITERS.map(take)),
        };
        if head.len() < MAX_HEAD_BYTES && samples.iter().any(|sample| sample.is_cut_short) {
            return Ok(None);
        }
        let tables = samples.into_iter().filter_map(|sample| Some((sample.agreement()?.1, sample)));
        let best = tables.min_by_key(|(lines, _)| Reverse(*lines)).map(|(_, sample)| sample);
        let usual = if format == InputFormat::Tsv { b'\t' } else { b',' };
        let sample = best.unwrap_or_else(|| take(delimiter.unwrap_or(usual)));
        if !is_whole && sample.filled().next().is_none() {
            return Ok(None);
        }
        sample.into_dialect(start, context).map(Some)
    }
}

fn after_lines(text: &[u8], count: usize) -> usize {
    let syntax = Syntax::default();
    let mut row = CsvRow::default();
    (0..count).take_while(|_| syntax.advance(text, &mut row)).for_each(drop);
    row.next
}

/// How many lines end in `text`, whether with `\n`, `\r` or both.
fn line_breaks(text: &[u8]) -> usize {
    memchr::memchr2_iter(b'\n', b'\r', text).filter(|&end| !text[end..].starts_with(b"\r\n")).count()
}

impl<'a> Sample<'a> {
    fn take(head: &'a [u8], start: usize, is_whole: bool, delimiter: u8, options: &CsvOptions) -> Self {
        let read = |syntax: Syntax| {
            let mut rows = Vec::new();
            let mut row = CsvRow { next: start, ..CsvRow::default() };
            let mut filled = 0;
            let mut is_cut_short = false;
            while filled < SAMPLE_ROWS && syntax.advance(head, &mut row) {
                if !is_whole && row.next == head.len() {
                    let (before, cut) = (&head[start..row.range.start], &head[row.range.clone()]);
                    // A wrong delimiter would score with the lines of this row, and the right one would not.
                    let hides_lines = line_breaks(cut) > 0 && line_breaks(before) < SAMPLE_ROWS;
                    is_cut_short = hides_lines || cut.len() > before.len();
                    break;
                }
                let is_blank = row.is_blank(head);
                filled += usize::from(!is_blank);
                if !is_blank || rows.last().is_some_and(|last: &CsvRow| !last.is_blank(head)) {
                    rows.push(row.clone());
                }
            }
            Self { head, syntax, rows, is_cut_short }
        };
        let mut sample = read(Syntax { delimiter, has_quotes: options.quotes.unwrap_or(true), ..Syntax::default() });
        // Many programs write TSV with no quoting at all.
        if delimiter == b'\t' && options.quotes.is_none() && sample.rows.iter().any(|row| row.flaw.is_some()) {
            sample = read(Syntax { has_quotes: false, ..sample.syntax });
        }
        let is_spaced = |row: &CsvRow| {
            let mut later = row.cells.iter().skip(1).filter(|cell| !cell.range.is_empty()).peekable();
            later.peek().is_some() && later.all(|cell| !cell.is_quoted && head[cell.range.start] == b' ')
        };
        if delimiter == b' ' || !sample.filled().any(is_spaced) {
            return sample;
        }
        // The table decides, and not a title. It is found with spaces skipped, since they hide the quotes after them.
        let spaced = read(Syntax { skips_spaces: true, ..sample.syntax });
        let has_later_value = |row: &&CsvRow| row.cells.iter().skip(1).any(|cell| !cell.is_blank(head));
        let first = spaced.rows.iter().skip(spaced.table_start(options)).find(has_later_value);
        let as_written = first.and_then(|first| sample.filled().find(|row| row.range.start == first.range.start));
        if as_written.is_some_and(is_spaced) { spaced } else { sample }
    }

    fn filled(&self) -> impl Iterator<Item = &CsvRow> {
        self.rows.iter().filter(|row| !row.is_blank(self.head))
    }

    /// How many of the row's cells hold something.
    fn content(&self, row: &CsvRow) -> usize {
        row.cells.iter().filter(|cell| !cell.is_blank(self.head)).count()
    }

    /// The commonest width above one, and how many lines its rows take; `None` if this delimiter makes no table.
    fn agreement(&self) -> Option<(usize, usize)> {
        let table: Vec<&CsvRow> = self.filled().skip_while(|row| row.cells.len() < 2).collect();
        let widths = || table.iter().filter(|row| row.flaw.is_none()).map(|row| row.cells.len());
        let counted =
            widths().filter(|&width| width > 1).map(|width| (width, widths().filter(|&w| w == width).count()));
        let (width, rows) = counted.max_by_key(|&(width, rows)| (rows, width))?;
        let starts_at_top = table.len() == self.filled().count();
        // Under a wrong delimiter each line of a quoted cell is a row, so a count of rows would favour it.
        let agreeing = table.iter().filter(|row| row.flaw.is_none() && row.cells.len() == width);
        let breaks: usize = agreeing.map(|row| line_breaks(&self.head[row.range.clone()])).sum();
        let lines = (rows + breaks).min(SAMPLE_ROWS);
        (starts_at_top || (rows >= 2 && rows * 3 >= table.len() * 2)).then_some((width, lines))
    }

    /// The place of the header, or of the first row if there is none.
    fn table_start(&self, options: &CsvOptions) -> usize {
        if options.header.unwrap_or(true) && options.skip_lines.is_none() { self.below_titles() } else { 0 }
    }

    /// The place of the first row that is not a title, a comment or a `key,value` note.
    fn below_titles(&self) -> usize {
        let Some((width, _)) = self.agreement() else { return 0 };
        let first_full = self.rows.iter().position(|row| self.content(row) > 2).unwrap_or(0);
        let is_title = |place: usize, row: &CsvRow| match self.content(row) {
            0 => true,
            _ if row.cells[0].is_blank(self.head) => false,
            1 => true,
            content => {
                let stands_apart = self.rows[place..first_full.max(place)].iter().any(|row| row.is_blank(self.head));
                let is_comment = self.head[row.range.start] == b'#' && row.cells.len() != width;
                is_comment || (content == 2 && (stands_apart || row.cells.len() + 1 < width))
            }
        };
        self.rows.iter().enumerate().position(|(place, row)| !is_title(place, row)).unwrap_or(0)
    }

    /// What each column's cells in `rows` can be read as; `None` where there are no values.
    fn readings(&self, rows: &[CsvRow], width: usize) -> Vec<Option<CellReadings>> {
        let column = |place: usize| {
            let cells = rows.iter().filter_map(|row| row.cells.get(place)).filter(|cell| !cell.is_blank(self.head));
            let texts = cells.map(|cell| self.head[cell.range.clone()].trim_ascii());
            texts.fold(None, |so_far: Option<CellReadings>, text| Some(so_far.unwrap_or(CellReadings::ALL).of(text)))
        };
        (0..width).map(column).collect()
    }

    /// Whether each cell of a row is a number, a date or the like, as those below it are.
    fn could_be_data(&self, place: usize) -> bool {
        let cells = &self.rows[place].cells;
        let below = self.readings(&self.rows[place + 1..], cells.len());
        cells.iter().zip(below).all(|(cell, below)| {
            below.is_some_and(|below| !below.of(self.head[cell.range.clone()].trim_ascii()).is_empty())
        })
    }

    /// Fails where the file may have no header, or the title may be the header of a single column.
    fn check_header(&self, place: usize, options: &CsvOptions) -> Result<()> {
        let header = &self.rows[place];
        let width = self.rows[place].cells.len();
        let below = self.readings(&self.rows[place + 1..], width);
        let typed: Vec<_> = (header.cells.iter().zip(below))
            .filter_map(|(cell, below)| {
                Some((self.head[cell.range.clone()].trim_ascii(), below.filter(|b| !b.is_empty())?))
            })
            .collect();
        let is_year = |name: &[u8]| matches!(name, [b'1', b'8' | b'9', _, _] | [b'2', b'0', _, _]);
        let fits = |(name, below): &(&[u8], CellReadings)| !below.of(name).is_empty();
        let is_years = typed.len() > 1 && typed.iter().all(|(name, _)| is_year(name));
        if options.header.is_none() && !typed.is_empty() && typed.iter().all(fits) && !is_years {
            let shown = excerpt(&self.head[header.range.clone()]);
            let mut hint =
                message![option("header").off(), " reads it as data, and ", option("header").on(), " as names"];
            if place > 0 {
                hint = hint.and(message![
                    option("skip_lines").set(Argument::Number(0)),
                    " takes the names from the first line"
                ]);
            }
            return Err(Error::input(format_args!("the row {shown} looks like data, not like the names of columns"))
                .with_hint(hint));
        }
        let blank_names = header.cells.len() - self.content(header);
        if options.skip_lines.is_none()
            && typed.is_empty()
            && blank_names > 1
            && let [second, data @ ..] = &self.rows[place + 1..]
            && self.content(second) > self.content(header)
            && self.readings(data, width).iter().flatten().filter(|readings| !readings.is_empty()).count() > 1
        {
            return Err(Error::input("the header seems to have two rows").with_hint(message![
                option("skip_lines"),
                " says how many lines stand above the row that names the columns: 0 if it is the first"
            ]));
        }
        let is_lone_title = place == 1 && self.rows[0].cells.len() == 1 && !self.head.starts_with(b"#");
        if is_lone_title && typed.is_empty() && width <= 2 {
            return Err(Error::input("the line above may be a title, or the name of the only column")
                .with_hint(message![option("skip_lines").set(Argument::Number(1)), " passes over a title"])
                .and_hint(message!["for one column, give a ", option("delimiter"), " that is not in the file"]));
        }
        Ok(())
    }

    fn into_dialect(self, start: usize, context: &ReadContext) -> Result<Dialect> {
        let options = &context.options.csv;
        let head = self.head;
        let line_end = if head.contains(&b'\n') { b'\n' } else { b'\r' };
        let line_of = |position: usize| 1 + memchr::memchr_iter(line_end, &head[..position]).count() as u64;
        let has_header = options.header.unwrap_or(true);
        let place = self.table_start(options);
        let mut table = self.rows.iter().skip(place).filter(|row| !row.is_blank(head));
        let quotes_all = table.all(|row| row.cells.len() > 1 && row.cells.iter().all(|cell| cell.is_quoted));
        let mut dialect = Dialect {
            syntax: Syntax { quotes_all, ..self.syntax },
            columns: Vec::new(),
            header: Vec::new(),
            start,
            first_line: line_of(start),
            title_lines: 0,
        };
        let Some(first) = self.rows.get(place) else { return Ok(dialect) };
        let at_first = |error| context.locate(error, RecordStart::Line(line_of(first.range.start)));
        if first.flaw == Some(Flaw::TooManyCells) {
            return Err(at_first(Flaw::TooManyCells.fault().into_error()));
        }
        if has_header {
            self.check_header(place, options).map_err(at_first)?;
            let text = &head[first.range.clone()];
            let fault = first.flaw.map(Flaw::fault);
            if let Some(fault) = check_text(text).err().or(fault) {
                return Err(at_first(fault.into_error()));
            }
            if options.header.is_none() || !self.could_be_data(place) {
                dialect.header = text.to_vec();
            }
            dialect.start = first.next;
            dialect.first_line = line_of(first.next);
            dialect.title_lines = if place > 0 { line_of(first.range.start) - 1 } else { 0 };
        }
        let name = |cell: &Cell| String::from_utf8_lossy(cell.text(head, &mut Vec::new())).trim().to_owned();
        let names = first.cells.iter().map(|cell| has_header.then(|| name(cell)));
        dialect.columns = headings(names.collect());
        Ok(dialect)
    }
}

/// Gives every column a name of its own.
fn headings(names: Vec<Option<String>>) -> Vec<Heading> {
    // For each name, how many columns have asked for it.
    let mut uses: HashMap<String, usize> = names.iter().flatten().map(|name| (name.clone(), 0)).collect();
    let heading = |(place, name): (usize, Option<String>)| {
        let is_unnamed = name.as_deref() == Some("");
        let mut wanted = name.filter(|_| !is_unnamed).unwrap_or_else(|| format!("column_{}", place + 1));
        // A name that the header gives stays with its own column.
        while is_unnamed && uses.contains_key(&wanted) {
            wanted.push_str("_2");
        }
        loop {
            let count = uses.entry(wanted.clone()).or_default();
            *count += 1;
            let numbered = format!("{wanted}_{count}");
            if *count == 1 {
                return Heading { name: wanted, is_unnamed };
            } else if !uses.contains_key(&numbered) {
                uses.insert(numbered.clone(), 1);
                return Heading { name: numbered, is_unnamed };
            }
        }
    };
    names.into_iter().enumerate().map(heading).collect()
}
