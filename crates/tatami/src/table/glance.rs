//! A look at the first rows of a large text input.
//!
//! The types of JSON and CSV depend on every row, so a selection normally waits for them to be settled. A glance is the
//! one exception: nobody expects the first rows of a large file to take a pass over all of it. It is allowed only where
//! the guessed types decide neither which rows are shown nor which digits a fraction has. Other values are shown in the
//! guessed type's spelling, such as `true` for `TRUE`.

use arrow::array::AsArray;
use arrow::datatypes::DataType;
use tatami_formats::{Input, InputFormat, ReadOptions};

use super::{Foreign, select};
use crate::{Resources, Result, Selection};

/// The most rows of a glance. They are held in memory, in case the guess fails even for them.
pub(super) const GLANCE_ROWS: u64 = 10_000;
/// An input up to this size is read through in a moment.
const SMALL_INPUT_BYTES: u64 = 32 << 20;

impl Foreign {
    /// Settles the types, unless `selection` is a glance. Returns whether it is.
    pub(super) fn settle_unless_glance(&mut self, selection: &Selection) -> Result<bool> {
        let is_glance = !self.input.is_settled()
            && self.input.size() > SMALL_INPUT_BYTES
            && selection.filter.is_none()
            && selection.sample.is_none()
            && selection.limit.is_some_and(|rows| rows <= GLANCE_ROWS)
            // Any fault of the input is reported by the read itself.
            && self.floats_print_as_written(selection).unwrap_or(false);
        if is_glance {
            self.resources.note("only the start of the input is read, so the types are those of its first rows");
        } else {
            self.input.settle()?;
        }
        Ok(is_glance)
    }

    /// A CSV column that starts with `1.10` may turn out to hold codes, and `1.1` would then be another value.
    fn floats_print_as_written(&self, selection: &Selection) -> Result<bool> {
        let files = self.input.files();
        let schema = self.input.schema();
        let is_guessed = |name: &String| {
            selection.columns.as_ref().is_none_or(|columns| columns.contains(name))
                && self.options.types.iter().all(|(declared, _)| declared != name)
        };
        let floats = schema.fields().iter().filter(|field| *field.data_type() == DataType::Float64);
        let floats: Vec<String> = floats.map(|field| field.name().clone()).filter(is_guessed).collect();
        if floats.is_empty()
            || !files.iter().any(|file| matches!(file.format, Some(InputFormat::Csv | InputFormat::Tsv)))
        {
            return Ok(true);
        }
        let mut options = ReadOptions { rejects: None, ..ReadOptions::clone(&self.options) };
        options.types.extend(floats.iter().map(|name| (name.clone(), DataType::Utf8)));
        let quiet = Resources { progress: None, ..self.resources.clone() };
        let as_text = Input::from_files(files.to_vec(), &options, &quiet)?;
        let prints_back = |text: &str| {
            text.is_empty()
                || text
                    .parse::<f64>()
                    .is_ok_and(|value| [format!("{value}"), format!("{value:?}")].contains(&text.to_owned()))
        };
        for batch in select(&as_text, &Selection { columns: Some(floats), ..selection.clone() }, &quiet)? {
            if !batch?.columns().iter().flat_map(|column| column.as_string::<i32>()).flatten().all(prints_back) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
