//! The type of a CSV column that is going to join a table: the table's own, widened only where a cell needs it.

use arrow::datatypes::{Field, FieldRef};
use tatami_expr::value_type;

use crate::cell::{DateOrder, DecimalMark, Fit, Spelling};
use crate::read::json;

/// Follows one column of the table that the rows will join, and widens its type as far as the cells seen so far need.
pub(super) enum CsvGuide {
    Flat {
        field: FieldRef,
        /// How many cells were not null.
        present: u64,
        /// Only all cells together show how numbers and dates are written, so there is one for each way.
        fits: Vec<Fit>,
    },
    /// Lists, structs and maps are written as JSON.
    Json(json::JsonGuide),
}

impl CsvGuide {
    pub fn new(field: &FieldRef, is_key: bool) -> Self {
        let usual = Spelling { expected: true, is_key, ..Spelling::default() };
        let spellings = match value_type(field.data_type()) {
            _ if is_key => vec![usual],
            number if number.is_numeric() => {
                [DecimalMark::Point, DecimalMark::Comma].map(|mark| Spelling { decimal: Some(mark), ..usual }).into()
            }
            time if time.is_temporal() => {
                [DateOrder::Dmy, DateOrder::Mdy].map(|order| Spelling { order: Some(order), ..usual }).into()
            }
            _ => vec![usual],
        };
        let fits = spellings.into_iter().map(|spelling| Fit::new(field.data_type(), spelling)).collect();
        match fits {
            Some(fits) if !json::is_written_as_json(field) => Self::Flat { field: field.clone(), present: 0, fits },
            _ => Self::Json(json::JsonGuide::new(field, false)),
        }
    }

    /// Whether the cells can be written in more than one way.
    pub fn has_conventions(&self) -> bool {
        matches!(self, Self::Flat { fits, .. } if fits.len() > 1)
    }

    pub fn is_numeric(&self) -> bool {
        matches!(self, Self::Flat { field, .. } if value_type(field.data_type()).is_numeric())
    }

    /// Takes a cell that is not null.
    pub fn observe(&mut self, text: &[u8]) {
        match self {
            Self::Flat { present, fits, .. } => {
                let is_verbatim = fits.iter().all(|fit| fit.column().is_verbatim());
                let text = if is_verbatim { text } else { text.trim_ascii() };
                if is_verbatim || !text.is_empty() {
                    *present += 1;
                    fits.iter_mut().for_each(|fit| fit.observe(text));
                }
            }
            Self::Json(guide) if !text.trim_ascii().is_empty() => guide.observe_text(text),
            Self::Json(_) => {}
        }
    }

    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Flat { present, fits, .. }, Self::Flat { present: more, fits: others, .. }) => {
                *present += more;
                fits.iter_mut().zip(others).for_each(|(ours, theirs)| ours.merge(theirs));
            }
            (Self::Json(ours), Self::Json(theirs)) => ours.merge(theirs),
            _ => {}
        }
    }

    /// The field that holds the cells of so many `rows`, if they are written as `spelling` says.
    pub fn into_field(self, spelling: Spelling, rows: u64) -> Field {
        let (field, present, fits) = match self {
            Self::Flat { field, present, fits } => (field, present, fits),
            Self::Json(guide) => return guide.into_field(rows),
        };
        let is_spelled_so = |fit: &&Fit| {
            let Spelling { decimal, order, .. } = fit.column().spelling();
            (decimal.is_some() && decimal == spelling.decimal) || (order.is_some() && order == spelling.order)
        };
        let fit = fits.iter().find(is_spelled_so).or(fits.first());
        let data_type = fit.map_or_else(|| field.data_type().clone(), Fit::data_type);
        Field::clone(&field).with_data_type(data_type).with_nullable(field.is_nullable() || present < rows)
    }
}
