//! The report in a terminal.

use std::io::Write;

use anstyle::AnsiColor;
use tatami::Result;
use tatami::inspect::{CollectionReport, ColumnReport, IndexReport, Outcome, RegionKind, Report, ScanReport, Value};
use tatami::internal::figures::{count, counted, percent, shortened, size, times};

use super::grid::{Ink, painted, strip, table};
use crate::terminal::{BOLD, DIM, escaped};

const MAX_STRIP_WIDTH: usize = 100;
const MAX_FILES: usize = 20;

pub struct TerminalReport<'a> {
    pub report: &'a Report,
    pub width: usize,
    pub all_trials: bool,
    pub out: &'a mut dyn Write,
}

impl TerminalReport<'_> {
    pub fn write(&mut self) -> Result<()> {
        let report = self.report;
        self.summary()?;
        self.layout()?;
        let mut note = format!("{} of values, at a ratio of {}", size(report.raw_bytes), times(report.ratio()));
        if report.deleted_rows() > 0 {
            note += &format!(", with {}", counted(report.deleted_rows(), "deleted row"));
        }
        self.heading("Columns", &note)?;
        self.columns(&report.columns)?;
        for group in &report.groups {
            let file =
                if report.files.len() > 1 { format!(" of {}", report.files[group.file].name) } else { String::new() };
            let note = format!("{}, {}", counted(group.rows, "row"), size(group.bytes));
            self.heading(&format!("Row group {}{file}", group.group), &note)?;
            self.columns(&group.columns)?;
        }
        report.index.iter().try_for_each(|index| self.index(index))?;
        for index in &report.vectors {
            self.heading(&format!("Vector index of {}", escaped(&index.column)), &index.summary())?;
            writeln!(self.out, "{}", textwrap::fill(&index.details(), crate::terminal::width()))?;
        }
        if report.lists_files() {
            self.files()?;
        }
        report.collection.iter().try_for_each(|collection| self.versions(collection))?;
        self.first_rows()?;
        report.scan.iter().try_for_each(|scan| self.scan(scan))
    }

    fn heading(&mut self, title: &str, note: &str) -> Result<()> {
        let gap = if note.is_empty() { "" } else { "  " };
        Ok(writeln!(self.out, "\n{BOLD}{}{BOLD:#}{gap}{DIM}{}{DIM:#}", escaped(title), escaped(note))?)
    }

    fn table(&mut self, headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Result<()> {
        Ok(self.out.write_all(table(headings, rows, self.width)?.as_bytes())?)
    }

    fn summary(&mut self) -> Result<()> {
        let report = self.report;
        let mut facts =
            vec![counted(report.rows, "row"), counted(report.columns.len() as u64, "column"), size(report.bytes)];
        if report.files.len() != 1 {
            facts.push(counted(report.files.len() as u64, "file"));
        }
        facts.push(counted(report.row_groups as u64, "row group"));
        facts.extend(report.key.iter().map(|key| format!("key {key}")));
        facts.extend(report.collection.as_ref().and_then(CollectionReport::age));
        Ok(writeln!(self.out, "{BOLD}{}{BOLD:#}  {}", escaped(&report.name), escaped(&facts.join(", ")))?)
    }

    fn layout(&mut self) -> Result<()> {
        let report = self.report;
        let width = self.width.min(MAX_STRIP_WIDTH);
        let cells = match &report.files[..] {
            [] => return Ok(()),
            [file] => strip(file.regions.iter().map(|region| (region_ink(region.kind), region.length)), width),
            _ => strip(report.layout.iter().map(|part| (region_ink(part.kind), part.bytes)), width),
        };
        self.heading("Layout", "to scale")?;
        writeln!(self.out, "{}", painted(&cells))?;
        for part in &report.layout {
            let swatch = region_ink(part.kind).cells(1);
            let bytes = size(part.bytes);
            let share = percent(part.bytes, report.bytes);
            writeln!(self.out, "{swatch} {:<10}{bytes:>9}{share:>8}  {DIM}{}{DIM:#}", part.name, part.meaning)?;
        }
        Ok(())
    }

    fn columns(&mut self, columns: &[ColumnReport]) -> Result<()> {
        let report = self.report;
        let columns = ColumnReport::in_shown_order(columns);
        let bound = |value: &Value| if value.is_null() { String::new() } else { value.to_string() };
        let line = |column: &ColumnReport| {
            let name = column.name.clone();
            let figures = [size(column.bytes), times(column.ratio), count(column.nulls)];
            [[name, column.data_type.clone()].as_slice(), &figures, &[bound(&column.min), bound(&column.max)]].concat()
        };
        self.table(
            &["<column", "<type", ">size", ">ratio", ">nulls", "<min", "<max"],
            columns.iter().copied().map(line),
        )?;
        writeln!(self.out)?;
        let line = |column: &ColumnReport| {
            let why = column.main_trial().map(|trial| trial.reason.clone()).unwrap_or_default();
            vec![column.name.clone(), Vec::from_iter(report.roles(column)).join(" "), column.encodings.join(" "), why]
        };
        self.table(&["<column", "<role", "<encodings", "<why"], columns.iter().copied().map(line))?;
        if self.all_trials {
            for (column, trial) in
                columns.iter().flat_map(|column| column.trials.iter().map(move |trial| (column, trial)))
            {
                let [name, stream, winner, reason] =
                    [&column.name, &trial.stream, &trial.winner, &trial.reason].map(|text| escaped(text));
                writeln!(self.out, "\n{BOLD}{name}{BOLD:#} {DIM}{stream}{DIM:#}  {winner}: {reason}")?;
                for candidate in &trial.candidates {
                    writeln!(self.out, "{:>10}  {}", size(candidate.bytes), escaped(&candidate.encoding))?;
                }
            }
        }
        Ok(())
    }

    fn index(&mut self, index: &IndexReport) -> Result<()> {
        self.heading(
            "Search index",
            &format!("{}, {}", size(self.report.text_index_bytes()), index.summary(self.report)),
        )?;
        let fields = index.fields.iter().map(|field| {
            vec![
                field.name.clone(),
                field.weight.to_string(),
                count(field.tokens),
                format!("{:.1}", field.average_length()),
                field.positions.explanation().to_owned(),
            ]
        });
        self.table(&["<field", ">weight", ">words", ">words a row", "<positions"], fields)?;
        let parts: Vec<_> = index.parts.iter().map(|part| format!("{} {}", part.name, size(part.bytes))).collect();
        Ok(writeln!(self.out, "{}", parts.join(", "))?)
    }

    fn files(&mut self) -> Result<()> {
        let files = &self.report.files;
        let note =
            if files.len() > MAX_FILES { format!("the first {MAX_FILES}; --json has all") } else { String::new() };
        self.heading("Files", &note)?;
        let lines = files.iter().take(MAX_FILES).map(|file| {
            let tier = file.tier.unwrap_or(0).to_string();
            vec![file.name.clone(), size(file.bytes), count(file.live_rows), count(file.deleted_rows), tier]
        });
        match self.report.collection {
            Some(_) => self.table(&["<file", ">size", ">live rows", ">deleted", ">tier"], lines),
            None => self.table(&["<file", ">size", ">rows"], lines),
        }
    }

    fn versions(&mut self, collection: &CollectionReport) -> Result<()> {
        self.heading("Versions", &collection.summary())?;
        let headings = [">version", "<time (UTC)", "<operation", ">added", ">removed", ">rows", ">files", "<note"];
        let lines = collection.versions.iter().map(|commit| {
            let mut line = Vec::from(CollectionReport::line(commit));
            line.push(collection.mark(commit).unwrap_or_default().to_owned());
            line
        });
        self.table(&headings, lines)
    }

    fn first_rows(&mut self) -> Result<()> {
        let columns = &self.report.columns;
        let rows = &self.report.first_rows;
        if rows.is_empty() || columns.is_empty() {
            return Ok(());
        }
        // Turned on their side, a few rows fit however many columns there are.
        let shown = rows.len().min((self.width / 24).max(1));
        self.heading("First rows", "")?;
        for (chunk, rows) in rows.chunks(shown).enumerate() {
            let numbers: Vec<_> = (chunk * shown..).take(rows.len()).map(|row| format!("<{row}")).collect();
            let headings: Vec<_> = ["<_row"].into_iter().chain(numbers.iter().map(String::as_str)).collect();
            let line = |(place, column): (usize, &ColumnReport)| {
                [column.name.clone()].into_iter().chain(rows.iter().map(|row| row[place].to_string())).collect()
            };
            self.table(&headings, columns.iter().enumerate().map(line))?;
        }
        Ok(())
    }

    fn scan(&mut self, scan: &ScanReport) -> Result<()> {
        let width = self.width.min(MAX_STRIP_WIDTH);
        let stats = scan.stats;
        self.heading("Scan", &format!("where {}", shortened(&scan.filter, 300)))?;
        let cells: Vec<Ink> = scan.map(width).into_iter().map(outcome_ink).collect();
        writeln!(self.out, "{}", painted(&cells))?;
        for tally in &scan.outcomes {
            let counts = [(tally.groups, "row group"), (tally.pages, "page"), (tally.rows, "row")];
            let counts: Vec<_> =
                counts.iter().filter(|(number, _)| *number > 0).map(|&(number, noun)| counted(number, noun)).collect();
            writeln!(
                self.out,
                "{} {}: {}",
                outcome_ink(tally.outcome).cells(1),
                tally.outcome.label(),
                counts.join(", ")
            )?;
        }
        let read = outcome_ink(Outcome::Read);
        let unread = outcome_ink(Outcome::File);
        let mut bar = strip(
            [(read, stats.bytes_read), (unread, scan.full_scan_bytes.saturating_sub(stats.bytes_read))].into_iter(),
            width,
        );
        bar.iter_mut().take(1).for_each(|cell| *cell = read);
        writeln!(self.out, "\n{}", painted(&bar))?;
        let bytes = size(stats.bytes_read);
        let full = size(scan.full_scan_bytes);
        let passed = counted(stats.rows, "row");
        Ok(writeln!(
            self.out,
            "read {BOLD}{bytes}{BOLD:#} of a full scan's {full}, and found {passed} in {:.1} ms",
            scan.took_ms
        )?)
    }
}

fn region_ink(kind: RegionKind) -> Ink {
    let (glyph, colour) = match kind {
        RegionKind::Pages => ('█', AnsiColor::Green),
        RegionKind::Blobs => ('▓', AnsiColor::Yellow),
        RegionKind::Tables => ('▚', AnsiColor::Red),
        RegionKind::Index => ('▒', AnsiColor::Blue),
        RegionKind::Header | RegionKind::Section | RegionKind::Directory | RegionKind::Footer => {
            ('░', AnsiColor::Magenta)
        }
    };
    Ink(glyph, colour.on_default())
}

fn outcome_ink(outcome: Outcome) -> Ink {
    match outcome {
        Outcome::Read => Ink('█', AnsiColor::Green.on_default()),
        Outcome::KeyIndex => Ink('─', AnsiColor::Blue.on_default()),
        Outcome::ZoneMap => Ink('░', AnsiColor::Yellow.on_default()),
        Outcome::Bloom => Ink('∙', AnsiColor::Magenta.on_default()),
        Outcome::Excluded => Ink('×', AnsiColor::Red.on_default()),
        Outcome::File => Ink('·', DIM),
    }
}
