//! The files of a glob or a collection, and a collection's versions.

use maud::{Markup, html};

use super::{card, layout};
use crate::inspect::figures::{count, share, size};
use crate::inspect::{CollectionReport, Part, Report};

const MAX_FILES: usize = 200;

pub(super) fn sections(report: &Report) -> Markup {
    html! {
        @if report.lists_files() { (files(report)) }
        @if let Some(collection) = &report.collection { (versions(collection)) }
    }
}

fn versions(collection: &CollectionReport) -> Markup {
    let headings = ["Version", "Time (UTC)", "Operation", "Added", "Removed", "Rows", "Files"];
    let is_number = |place| !matches!(place, 1 | 2);
    let content = html! {
        div.scroll tabindex="0" {
            table.versions {
                tr { @for (place, name) in headings.iter().enumerate() { th.number[is_number(place)] { (name) } } }
                @for line in collection.lines() {
                    tr { @for (place, cell) in line.iter().enumerate() { td.number[is_number(place)].soft[cell == "0"] { (cell) } } }
                }
            }
        }
    };
    card("versions", "Versions", html! { (collection.summary()) }, content)
}

fn files(report: &Report) -> Markup {
    let largest = report.files.iter().map(|file| file.bytes).max().unwrap_or(0);
    let note = html! {
        @if report.files.len() > MAX_FILES { "The first " (MAX_FILES) " of " }
        (count(report.files.len() as u64)) ", in row order"
    };
    let content = html! {
        div.scroll tabindex="0" {
            table {
                tr {
                    th { "File" } th.wide {} th.number { "Size" } th.number { "Rows" }
                    @if report.collection.is_some() { th.number { "Deleted" } th.number { "Tier" } }
                }
                @for file in report.files.iter().take(MAX_FILES) {
                    tr {
                        td { code { bdi { (file.name) } } }
                        td {
                            div.strip.thin style=(format!("width:{:.2}%", 100.0 * share(file.bytes, largest))) {
                                (layout::pieces(&Part::totals(file.regions.iter())))
                            }
                        }
                        td.number { (size(file.bytes)) }
                        td.number { (count(file.rows)) }
                        @if let Some(tier) = file.tier {
                            td.number.soft[file.deleted_rows == 0] { (count(file.deleted_rows)) }
                            td.number { (tier) }
                        }
                    }
                }
            }
        }
    };
    card("files", "Files", note, content)
}
