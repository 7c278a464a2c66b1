//! Tells tables of data from those that lay a page out, and writes the first as Markdown's tables.

use super::markdown::one_line;
use crate::content::Content;
use crate::outline::{Display, Outline, Visibility};
use crate::parse::AttributeName;

/// A cell with more text than this holds an article, not a value.
const MAX_CELL_BYTES: usize = 1500;

/// A wider span is cut to this, which keeps the output in proportion.
const MAX_COLSPAN: usize = 32;

/// For the same reason, only in this many columns does a cell reach into the rows below.
const MAX_ROWSPAN_COLUMNS: usize = 64;

/// For each column, how many more rows a cell from above covers.
type Covered = [usize; MAX_ROWSPAN_COLUMNS];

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
    let mut rows = Vec::new();
    let mut covered = [0; MAX_ROWSPAN_COLUMNS];
    let mut group = table;
    for row in outline.subtree(table) {
        let item = &outline.items[row];
        if item.display != Display::Row || (item.visibility != Visibility::Shown && !content.is_kept(row)) {
            continue;
        }
        // A span ends with its `<thead>` or `<tbody>`.
        if item.parent() != group {
            group = item.parent();
            covered.fill(0);
        }
        let cells = cells(outline, content, row, &mut covered);
        if content.is_kept(row) {
            rows.push(cells);
        }
    }
    rows.retain(|row| row.iter().any(|cell| !cell.is_empty()));
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let Some(header) = rows.first_mut() else { return Vec::new() };
    // Readers fill short rows, but drop the cells that the header has no column for.
    header.resize(columns, String::new());
    rows.insert(1, vec!["---".to_owned(); columns]);
    rows.iter().map(|row| format!("| {} |", row.join(" | "))).collect()
}

/// A row's cells by column. One that spans several has its text in the first, and leaves the others empty.
fn cells(outline: &Outline<'_>, content: &Content, row: usize, covered: &mut Covered) -> Vec<String> {
    let mut cells = Vec::new();
    for cell in outline.children(row).filter(|&child| outline.items[child].display == Display::Cell) {
        while covered.get(cells.len()).is_some_and(|&rows| rows > 0) {
            cells.push(String::new());
        }
        let span = |name| outline.attribute(cell, name).and_then(|span| span.trim().parse::<usize>().ok()).unwrap_or(1);
        let start = cells.len();
        let end = start + span(AttributeName::Colspan).clamp(1, MAX_COLSPAN);
        let height = match span(AttributeName::Rowspan) {
            // It reaches to the end of its group.
            0 => usize::MAX,
            rows => rows,
        };
        for rows in covered.iter_mut().take(end).skip(start) {
            *rows = height.max(*rows);
        }
        cells.push(one_line(outline, content, cell).replace('|', "\\|"));
        cells.resize(end, String::new());
    }
    for rows in covered {
        *rows = rows.saturating_sub(1);
    }
    cells
}
