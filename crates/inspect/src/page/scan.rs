//! What a filter skipped, and how much it read.

use maud::{Markup, html};

use super::{bar, card, piece};
use crate::figures::{count, counted, percent, shortened, size};
use crate::{GroupScan, Outcome, Report, ScanReport};

/// On a phone, each is about a pixel wide.
const CELLS: usize = 300;
/// Beyond this many, row groups are not told apart on the map.
const MAX_GROUPS_APART: usize = 60;
const MAX_FILTER_CHARACTERS: usize = 600;

pub(super) fn section(report: &Report, scan: &ScanReport) -> Markup {
    let read = scan.stats.bytes_read;
    let full = scan.full_scan_bytes;
    let note = html! {
        @if scan.demonstration { "An example; " code { (report.filter_option) } " runs yours. " }
        "Opened and read in " (format!("{:.1}", scan.took_ms)) " ms"
    };
    let content = html! {
        p.filter { b { "where " } code { (shortened(&scan.filter, MAX_FILTER_CHARACTERS)) } }
        div.map {
            div.strip {
                @for run in scan.map(CELLS).chunk_by(|a, b| a == b) {
                    (piece(class_of(run[0]), run.len() as u64, run[0].label()))
                }
            }
            @if scan.groups.len() <= MAX_GROUPS_APART {
                div.edges { @for group in &scan.groups { (outline(report, group)) } }
            }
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
                    b { (count(scan.stats.rows)) " of " (counted(report.rows, "row")) } " passed. It read "
                    @if read < full { b { (percent(read, full)) } " of the bytes, from " }
                    (count(scan.stats.groups_scanned)) " of " (counted(scan.stats.groups_total, "row group"))
                    ", in " (counted(scan.stats.reads, "read")) "."
                }
            }
        }
    };
    card("scan", "A filtered scan", note, content)
}

/// Lies over a row group's part of the map, and says what became of it.
fn outline(report: &Report, group: &GroupScan) -> Markup {
    let file = if report.files.len() > 1 { format!("{}, ", report.files[group.file].name) } else { String::new() };
    let mut title = format!("{file}row group {}", group.group);
    for outcome in Outcome::ALL {
        let rows = group.with_outcome(outcome).rows;
        if rows > 0 {
            title += &format!("\n{} {}", counted(rows, "row"), outcome.label());
        }
    }
    piece("edge", group.stretches.iter().map(|stretch| stretch.rows).sum(), &title)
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
