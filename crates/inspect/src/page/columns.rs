//! A line for each column, which opens to show the trials of its encodings.

use maud::{Markup, html};

use super::{bar, card, value};
use crate::columns::MAX_COLUMNS_IN_ORDER;
use crate::figures::{count, counted, percent, size, times};
use crate::{ColumnReport, Report, Trial, sum};

pub(super) fn section(report: &Report) -> Markup {
    let shown = ColumnReport::in_shown_order(&report.columns);
    // One line starts open, which shows that they all open.
    let candidates = shown.iter().take(MAX_COLUMNS_IN_ORDER).enumerate().filter(|(_, column)| column.blob_bytes == 0);
    let open = candidates.rev().max_by_key(|(_, column)| column.raw_bytes).map(|(place, _)| place);
    let note = html! {
        @if shown.len() > MAX_COLUMNS_IN_ORDER { "The largest first. " }
        "Open one to see why its encoding won"
    };
    let content = html! {
        (lines(report, &shown, open))
        @if report.deleted_rows() > 0 {
            p.aside { "These figures count " (counted(report.deleted_rows(), "deleted row")) " that the files still hold." }
        }
    };
    card("columns", "Columns", note, content)
}

pub(super) fn groups_section(report: &Report) -> Markup {
    let content = html! {
        @for group in &report.groups {
            details.group {
                summary {
                    @if report.files.len() > 1 { bdi { (report.files[group.file].name) } " · " }
                    b { "Row group " (group.group) } " " span.soft { (counted(group.rows, "row")) ", " (size(group.bytes)) }
                }
                (lines(report, &ColumnReport::in_shown_order(&group.columns), None))
            }
        }
    };
    card("groups", "Row groups", html! { "Each chooses its own encodings" }, content)
}

fn lines(report: &Report, columns: &[&ColumnReport], open: Option<usize>) -> Markup {
    let largest = columns.iter().map(|column| column.bytes).max().unwrap_or(0);
    let (first, rest) = columns.split_at(columns.len().min(MAX_COLUMNS_IN_ORDER));
    html! {
        div.line.head {
            span { "Column" } span { "Encoding" } span { "Min, max" }
            span.number { "Nulls" } span.number { "Size" } span.number { "Ratio" }
        }
        @for (place, column) in first.iter().enumerate() {
            details.column open[open == Some(place)] { (line(report, column, largest)) (reasons(column)) }
        }
        @if !rest.is_empty() {
            details.rest {
                summary {
                    (counted(rest.len() as u64, "smaller column")) " "
                    span.soft { (size(sum(rest.iter().map(|column| column.bytes)))) }
                }
                @for column in rest { details.column { (line(report, column, largest)) (reasons(column)) } }
            }
        }
    }
}

fn line(report: &Report, column: &ColumnReport, largest: u64) -> Markup {
    let outermost = column.main_trial().map(winner);
    let inner =
        column.encodings.iter().map(String::as_str).filter(|&name| ![outermost, column.codec].contains(&Some(name)));
    html! {
        summary.line {
            span.what {
                span { bdi.name { (column.name) } @for role in report.roles(column) { " " span.role { (role) } } }
                small title=(column.data_type) { (column.data_type) }
            }
            span.encodings {
                span title=(column.encodings.join(", ")) {
                    @for name in outermost.into_iter().filter(|&name| Some(name) != column.codec) { span.chip { (name) } }
                    @if let Some(codec) = column.codec { span.chip.codec { (codec) } }
                    span.soft { (Vec::from_iter(inner).join(", ")) }
                }
                @if let Some(trial) = column.main_trial() { small title=(trial.reason) { (trial.reason) } }
            }
            span.bounds {
                @if column.min.is_null() { span.soft { "–" } } @else {
                    @for bound in [&column.min, &column.max] { span title=(bound) { (value(bound)) } }
                }
            }
            span.number.nulls.soft[column.nulls == 0] { (count(column.nulls)) }
            span.number.size { (size(column.bytes)) (bar(if column.blob_bytes > 0 { "blobs" } else { "pages" }, column.bytes, largest)) }
            b.number { (times(column.ratio)) }
        }
    }
}

fn reasons(column: &ColumnReport) -> Markup {
    html! {
        div.reasons {
            div.trials { @for each in &column.trials { (trial(each)) } }
            p.soft {
                "Candidates are sized on a sample of one row group. In all, "
                (size(column.raw_bytes)) " of values take " (size(column.bytes))
                @if column.bloom_bytes > 0 { ", of which bloom filters take " (percent(column.bloom_bytes, column.bytes)) }
                ". Codec: " (column.codec.unwrap_or("none")) "."
                @if column.bounds_cut { " Only the start of a long min or max is kept." }
            }
        }
    }
}

/// The candidate that won, without the encodings of its parts.
fn winner(trial: &Trial) -> &str {
    trial.winner.split('(').next().unwrap_or_default()
}

fn trial(trial: &Trial) -> Markup {
    let mut candidates: Vec<_> = trial.candidates.iter().collect();
    candidates.sort_by_key(|candidate| candidate.bytes);
    let largest = candidates.last().map_or(0, |candidate| candidate.bytes);
    html! {
        div.trial {
            p { bdi.soft { (trial.stream) } " " b { (trial.winner) } ": " (trial.reason) }
            table {
                @for candidate in candidates {
                    @let has_won = candidate.encoding == winner(trial);
                    tr.won[has_won] {
                        td { (candidate.encoding) }
                        td.wide { (bar(if has_won { "pages" } else { "lost" }, candidate.bytes, largest)) }
                        td.number { (size(candidate.bytes)) }
                    }
                }
            }
        }
    }
}
