//! What a filter skipped, and how much it read.

use maud::{Markup, html};

use super::{bar, card, piece};
use crate::inspect::figures::{count, counted, percent, shortened, size};
use crate::inspect::{GroupScan, Outcome, Report, ScanReport, Stretch};

/// Beyond this many, row groups are drawn with no gaps between them.
const MAX_GROUPS_APART: usize = 120;
const MAX_FILTER_CHARACTERS: usize = 600;

pub(super) fn section(report: &Report, scan: &ScanReport) -> Markup {
    let (read, full) = (scan.stats.bytes_read, scan.full_scan_bytes);
    let note = html! {
        @if scan.demonstration { "An example; " code { "--where" } " runs yours. " }
        "Opened and read in " (format!("{:.1}", scan.took_ms)) " ms"
    };
    let content = html! {
        p.filter { b { "where " } code { (shortened(&scan.filter, MAX_FILTER_CHARACTERS)) } }
        @if scan.groups.len() <= MAX_GROUPS_APART {
            div.map { @for group in &scan.groups { (tile(report, group)) } }
        } @else {
            div.map { div.strip style="flex-grow:1" { (merged(&scan.groups)) } }
        }
        div.halves {
            table {
                tr { th {} th.number { "Row groups" } th.number { "Pages within" } th.number { "Rows" } }
                @for tally in &scan.outcomes {
                    tr {
                        td.wrap { span class={ "swatch " (class_of(tally.outcome)) } {} (tally.outcome.label()) }
                        @for number in [tally.groups, tally.pages, tally.rows] { td.number.soft[number == 0] { (count(number)) } }
                    }
                }
            }
            div.cost {
                table {
                    tr { td { "This scan" } td.wide { (bar("read", read, full.max(read))) } td.number { b { (size(read)) } } }
                    tr { td { "A full scan" } td.wide { (bar("lost", full, full.max(read))) } td.number { (size(full)) } }
                }
                p.soft {
                    b { (count(scan.stats.rows)) " of " (count(report.rows)) } " rows pass. It read "
                    @if read < full { b { (percent(read, full)) } " of the bytes, from " }
                    (count(scan.stats.groups_scanned)) " of " (counted(scan.stats.groups_total, "row group"))
                    ", in " (counted(scan.stats.reads, "read")) "."
                }
            }
        }
    };
    card("scan", "A filtered scan", note, content)
}

fn tile(report: &Report, group: &GroupScan) -> Markup {
    let file = if report.files.len() > 1 { format!("{}, ", report.files[group.file].name) } else { String::new() };
    let rows: u64 = group.stretches.iter().map(|stretch| stretch.rows).sum();
    html! {
        div.strip style={ "flex-grow:" (rows) } {
            @for Stretch { outcome, rows, pages } in &group.stretches {
                @let pages = if *pages > 0 { format!(" in {}", counted(*pages, "page")) } else { String::new() };
                @let title = format!("{file}row group {}: {}{pages} {}", group.group, counted(*rows, "row"), outcome.label());
                (piece(class_of(*outcome), *rows, &title))
            }
        }
    }
}

/// Neighbouring groups with one outcome as one piece.
fn merged(groups: &[GroupScan]) -> Markup {
    html! {
        @for run in groups.chunk_by(|a, b| a.outcome == b.outcome) {
            @let rows = run.iter().flat_map(|group| &group.stretches).map(|stretch| stretch.rows).sum();
            @let title = format!("{} {}", counted(run.len() as u64, "row group"), run[0].outcome.label());
            (piece(class_of(run[0].outcome), rows, &title))
        }
    }
}

fn class_of(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Read => "read",
        Outcome::KeyIndex => "by-key",
        Outcome::ZoneMap => "by-zone",
        Outcome::Bloom => "by-bloom",
        Outcome::Excluded => "excluded",
        Outcome::File => "by-file",
    }
}
