//! The bytes of the file, to scale.

use maud::{Markup, html};

use super::{card, piece};
use crate::figures::{count, percent, size};
use crate::{FileReport, Part, Region, Report};

/// Beyond this many, regions are thinner than a pixel, and their totals say more.
const MAX_REGIONS: usize = 600;

pub(super) fn section(report: &Report) -> Markup {
    let in_order =
        if let [file] = &report.files[..] { Some(file).filter(|file| file.regions.len() <= MAX_REGIONS) } else { None };
    let note = if in_order.is_some() {
        "Every byte of the file, in order and to scale"
    } else {
        "Every byte, by kind and to scale"
    };
    let content = html! {
        @if let Some(file) = in_order {
            div.strip.tall { @for region in &file.regions { (region_piece(report, region)) } }
            (ruler(file))
        } @else {
            div.strip.tall { (pieces(&report.layout)) }
        }
        ul.legend {
            @for part in &report.layout {
                li {
                    span class={ "swatch " (part.name) } {}
                    b { (part.name) } " " (size(part.bytes)) " " span.soft { (percent(part.bytes, report.bytes)) }
                    small { (part.meaning) }
                }
            }
        }
    };
    card("layout", "Layout", html! { (note) }, content)
}

pub(super) fn pieces(parts: &[Part]) -> Markup {
    html! { @for part in parts { (piece(part.name, part.bytes, &format!("{}: {}", part.name, size(part.bytes)))) } }
}

fn region_piece(report: &Report, region: &Region) -> Markup {
    let name = report.layout.iter().find(|part| part.kind == region.kind).map_or("", |part| part.name);
    let group = region.group.map(|group| format!(" of row group {group}")).unwrap_or_default();
    piece(name, region.length, &format!("{name}{group}: {} at byte {}", size(region.length), count(region.offset)))
}

/// Brackets beneath the strip that number the row groups.
fn ruler(file: &FileReport) -> Markup {
    html! {
        div.ruler {
            @for regions in file.regions.chunk_by(|a, b| a.group == b.group) {
                @let bytes = crate::sum(regions.iter().map(|region| region.length));
                div.group[regions[0].group.is_some()] style={ "flex-grow:" (bytes) } {
                    @if let Some(group) = regions[0].group { span { span { "group " } (group) } }
                }
            }
        }
    }
}
