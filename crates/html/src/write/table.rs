//! Tells tables of data from those that lay a page out, and writes the first as Markdown's tables.

use super::markdown::one_line;
use crate::content::Content;
use crate::outline::{Display, Outline};
use crate::parse::AttributeName;

/// A cell with more text than this holds an article, not a value.
const MAX_CELL_BYTES: usize = 1500;

/// A wider span is cut to this, which keeps the output in proportion.
const MAX_COLSPAN: usize = 32;

/// Whether the table's cells are values that fit on a line.
pub(super) fn holds_data(outline: &Outline<'_>, table: usize) -> bool {
    let mut rows = 0;
    let mut cells = 0;
    let mut cell_bytes = 0;
    for item in &outline.items[table + 1..outline.items[table].end()] {
        match item.display {
            Display::Table | Display::Preformatted | Display::Quotation | Display::Heading(1) => return false,
            Display::Row => rows += 1,
            Display::Cell => {
                cells += 1;
                cell_bytes = 0;
            }
            _ => cell_bytes += item.text.trim_ascii().len(),
        }
        if cell_bytes > MAX_CELL_BYTES {
            return false;
        }
    }
    rows > 1 && cells > rows
}

/// The lines of a table, whose first row is its header. Rows with no text are left out.
pub(super) fn lines(outline: &Outline<'_>, content: &Content, table: usize) -> Vec<String> {
    let is_row = |place: &usize| outline.items[*place].display == Display::Row && content.is_kept(*place);
    let mut rows: Vec<_> = outline.subtree(table).filter(is_row).map(|row| cells(outline, content, row)).collect();
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let Some(header) = rows.first_mut() else { return Vec::new() };
    // Readers fill short rows, but drop the cells that the header has no column for.
    header.resize(columns, String::new());
    rows.insert(1, vec!["---".to_owned(); columns]);
    rows.iter().map(|row| format!("| {} |", row.join(" | "))).collect()
}

fn cells(outline: &Outline<'_>, content: &Content, row: usize) -> Vec<String> {
    let mut cells = Vec::new();
    for cell in outline.children(row).filter(|&child| outline.items[child].display == Display::Cell) {
        let span = outline.attribute(cell, AttributeName::Colspan).and_then(|span| span.parse().ok()).unwrap_or(1);
        let end = cells.len() + usize::clamp(span, 1, MAX_COLSPAN);
        cells.push(one_line(outline, content, cell).replace('|', "\\|"));
        cells.resize(end, String::new());
    }
    cells
}
