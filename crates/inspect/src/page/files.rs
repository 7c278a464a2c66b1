//! The files of a glob or a collection, and a collection's versions.

use maud::{Markup, html};

use super::{card, layout};
use crate::figures::{count, share, size};
use crate::{CollectionReport, Part, Report};

const MAX_FILES: usize = 200;

pub(super) fn sections(report: &Report) -> Markup {
    html! {
        @if report.lists_files() { (files(report)) }
        @if let Some(collection) = &report.collection { (versions(collection)) }
    }
}

fn versions(collection: &CollectionReport) -> Markup {
    let headings = CollectionReport::HEADINGS;
    let is_number = |place| place > 2;
    let content = html! {
        table.versions.stacks {
            tr { @for (place, name) in headings.iter().enumerate() { th.number[is_number(place)] { (name) } } }
            @for commit in &collection.versions {
                @let [version, time, operation, figures @ ..] = CollectionReport::line(commit);
                tr.removed[collection.is_removed(commit)] {
                    td { b { (version) } @if let Some(mark) = collection.mark(commit) { " " span.role { (mark) } } }
                    td.time { (time) }
                    td { (operation) }
                    @for (heading, figure) in headings[3..].iter().zip(&figures) { (number(heading, figure)) }
                }
            }
        }
    };
    card("versions", "Versions", html! { (collection.summary()) }, content)
}

/// A cell that carries its heading, which it shows where the table is stacked to fit a phone.
fn number(heading: &str, figure: &str) -> Markup {
    html! { td.number.soft[figure == "0"] data-heading=(heading) { (figure) } }
}

fn files(report: &Report) -> Markup {
    let largest = report.files.iter().map(|file| file.bytes).max().unwrap_or(0);
    let note = html! {
        @if report.files.len() > MAX_FILES { "The first " (MAX_FILES) " of " }
        (count(report.files.len() as u64)) ", in row order"
    };
    let rows_heading = if report.collection.is_some() { "Live rows" } else { "Rows" };
    let content = html! {
        table.files.stacks {
            tr {
                th { "File" } th {} th.number { "Size" } th.number { (rows_heading) }
                @if report.collection.is_some() { th.number { "Deleted" } th.number { "Tier" } }
            }
            @for file in report.files.iter().take(MAX_FILES) {
                tr {
                    td.file { code { bdi { (file.name) } } }
                    td.scale {
                        div.strip.thin style=(format!("width:{:.2}%", 100.0 * share(file.bytes, largest))) {
                            (layout::pieces(&Part::totals(file.regions.iter())))
                        }
                    }
                    (number("Size", &size(file.bytes)))
                    (number(rows_heading, &count(file.live_rows)))
                    @if let Some(tier) = file.tier {
                        (number("Deleted", &count(file.deleted_rows)))
                        (number("Tier", &tier.to_string()))
                    }
                }
            }
        }
    };
    card("files", "Files", note, content)
}
