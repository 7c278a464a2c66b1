//! The report as one HTML page. It has no script, and `maud` escapes every value that is put into it.

mod columns;
mod files;
mod layout;
mod scan;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::figures::{count, counted, percent, share, size, times};
use crate::{CollectionReport, IndexReport, Report, Value};

/// The colours of tatami's pages, light and dark, as CSS variables.
pub const PALETTE_CSS: &str = include_str!("palette.css");

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub(super) fn render(report: &Report) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (report.name) " · tatami" }
                style { (PreEscaped(PALETTE_CSS)) (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (heading(report))
                (layout::section(report))
                @if let Some(scan) = &report.scan { (scan::section(report, scan)) }
                (columns::section(report))
                @if let Some(index) = &report.index { (index_section(report, index)) }
                @if !report.vectors.is_empty() { (vectors_section(report)) }
                (files::sections(report))
                @if !report.groups.is_empty() { (columns::groups_section(report)) }
                @if !report.first_rows.is_empty() { (rows_section(report)) }
                footer { "Made by " code { "tatami inspect --html" } ", version " (env!("CARGO_PKG_VERSION")) }
            }
        }
    }
}

fn heading(report: &Report) -> Markup {
    let groups = counted(report.row_groups as u64, "row group");
    let stored = size(report.bytes.saturating_sub(report.index_bytes));
    html! {
        header {
            div.logo aria-hidden="true" { @for _ in 0..5 { span {} } }
            h1 { bdi { (report.name) } }
            @if let Some(age) = report.collection.as_ref().and_then(CollectionReport::age) { span.age { (age) } }
        }
        div.figures {
            (figure("Rows", &count(report.rows), &format!("in {}", counted(report.columns.len() as u64, "column"))))
            (figure("Size", &size(report.bytes), &format!("{}, {groups}", counted(report.files.len() as u64, "file"))))
            (figure("Compression", &times(report.ratio()), &format!("{} of values in {stored}", size(report.raw_bytes))))
            @if let Some(index) = &report.index {
                (figure("Search index", &size(report.text_index_bytes()), &counted(index.terms, "term")))
            } @else if report.rows > 0 {
                (figure("Bytes a row", &format!("{:.1}", report.bytes as f64 / report.rows as f64), "no search index"))
            }
        }
    }
}

fn figure(name: &str, value: &str, note: &str) -> Markup {
    html! { div { span { (name) } strong { (value) } span { (note) } } }
}

fn card(id: &str, title: &str, note: Markup, content: Markup) -> Markup {
    html! { section id=(id) { div.title { h2 { (title) } p { (note) } } (content) } }
}

fn bar(class: &str, part: u64, whole: u64) -> Markup {
    html! { span.bar { span class=(class) style=(format!("width:{:.2}%", 100.0 * share(part, whole))) {} } }
}

/// A piece of a strip, which is as wide as its `weight` says.
fn piece(class: &str, weight: u64, title: &str) -> Markup {
    html! { span class=(class) style={ "flex-grow:" (weight) } title=(title) {} }
}

/// Isolated, so that right-to-left text cannot reorder its neighbours.
fn value(value: &Value) -> Markup {
    let text = value.to_string();
    html! { @if text.is_empty() { span.null { "empty" } } @else { bdi.null[value.is_null()] { (text) } } }
}

fn index_section(report: &Report, index: &IndexReport) -> Markup {
    let largest = index.parts.iter().map(|part| part.bytes).max().unwrap_or(0);
    let content = html! {
        div.halves {
            table {
                tr { th { "Field" } th.number { "Weight" } th.number { "Words" } th.number { "Words a row" } }
                @for field in &index.fields {
                    tr {
                        td.name { bdi { (field.name) } }
                        td.number { (field.weight) }
                        td.number { (count(field.tokens)) }
                        td.number { (format!("{:.1}", field.average_length())) }
                    }
                    tr { td.remark colspan="4" { "Positions are " (field.positions.explanation()) } }
                }
            }
            table {
                tr { th { "Part" } th.wide {} th.number { "Size" } th.number { "Share" } }
                @for part in &index.parts {
                    tr {
                        td { (part.name) }
                        td { (bar("index", part.bytes, largest)) }
                        td.number { (size(part.bytes)) }
                        td.number.soft { (percent(part.bytes, report.text_index_bytes())) }
                    }
                }
            }
        }
    };
    card("index", "Search index", html! { (index.summary(report)) }, content)
}

fn vectors_section(report: &Report) -> Markup {
    let content = html! {
        table {
            @for index in &report.vectors {
                tr { td.name { bdi { (index.column) } } td { (index.summary()) } }
                tr { td.remark colspan="2" { (index.details()) } }
            }
        }
    };
    card("vectors", "Vector indexes", html! { (counted(report.vectors.len() as u64, "column")) }, content)
}

fn rows_section(report: &Report) -> Markup {
    let is_number = |place: usize| report.first_rows.iter().any(|row| row[place].is_number());
    let content = html! {
        div.scroll tabindex="0" {
            table.data {
                tr { @for (place, column) in report.columns.iter().enumerate() { th.number[is_number(place)] { bdi { (column.name) } } } }
                @for row in &report.first_rows {
                    tr { @for (place, cell) in row.iter().enumerate() { td.number[is_number(place)] title=(cell) { (value(cell)) } } }
                }
            }
        }
    };
    card("rows", "First rows", html! { (report.first_rows.len()) " of " (count(report.rows)) }, content)
}
