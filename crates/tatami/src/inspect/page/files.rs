//! The files of a glob or a collection.

use maud::{Markup, html};

use super::{card, layout};
use crate::inspect::figures::{count, share, size};
use crate::inspect::{Part, Report};

const MAX_FILES: usize = 200;

pub(super) fn sections(report: &Report) -> Markup {
    html! { @if report.files.len() > 1 { (files(report)) } }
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
                tr { th { "File" } th.wide {} th.number { "Size" } th.number { "Rows" } }
                @for file in report.files.iter().take(MAX_FILES) {
                    tr {
                        td.name { bdi { (file.name) } }
                        td {
                            div.strip.thin style=(format!("width:{:.2}%", 100.0 * share(file.bytes, largest))) {
                                (layout::pieces(&Part::totals(file.regions.iter())))
                            }
                        }
                        td.number { (size(file.bytes)) }
                        td.number { (count(file.rows)) }
                    }
                }
            }
        }
    };
    card("files", "Files", note, content)
}
