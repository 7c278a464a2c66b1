//! Notes on columns whose type may not be the one that the user expects.

use arrow::datatypes::DataType;
use tatami_runtime::{Argument, Message, message, option};

use super::evidence::{ColumnEvidence, Example};
use crate::read::context::excerpt;

/// Whether `text` could be a day from 1982 to 2036 as spreadsheets number them, perhaps with a time as its fraction.
#[inline]
pub(super) fn may_be_serial(text: &[u8]) -> bool {
    matches!(text, [b'3' | b'4', a, b, c, d, rest @ ..]
        if [a, b, c, d].iter().all(|digit| digit.is_ascii_digit()) && matches!(rest, [] | [b'.' | b',', ..]))
}

fn names_a_date(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_date_word = |word| matches!(word, "at" | "on" | "day" | "when" | "created" | "due" | "start" | "end");
    ["date", "time", "datum", "fecha"].iter().any(|part| name.contains(part))
        || name.split(|letter: char| !letter.is_alphabetic()).any(is_date_word)
}

impl ColumnEvidence {
    /// What the user should know of a column that is read as `data_type`.
    pub(super) fn advice(&self, data_type: &DataType) -> Option<Message> {
        let name = &self.name;
        if data_type.is_numeric() && self.all_may_be_serials && names_a_date(name) {
            return Some(
                format!(
                    "column {name:?} is read as numbers, which may be a spreadsheet's dates (45292 is 2024-01-01); \
                 if so, format its cells as dates and save it again"
                )
                .into(),
            );
        }
        let (Example { text, file, line }, fix) = match (&self.odd, &self.amount) {
            (Some(odd), _) if self.is_stray(&odd.text) => {
                let null = option("null").set(Argument::escaped(String::from_utf8_lossy(&odd.text)));
                (
                    odd,
                    message![
                        null,
                        " reads that as null, and ",
                        option("types"),
                        " with ",
                        option("rejects"),
                        " sets such rows aside"
                    ],
                )
            }
            (None, Some(amount)) if *data_type == DataType::Utf8 => {
                let as_number = option("types").set(Argument::escaped("float64")).for_column(name);
                (amount, message![as_number, " reads the amounts, without any currency"])
            }
            _ => return None,
        };
        let finding = format!(", line {line}: column {name:?} is read as text because of {}", excerpt(text));
        Some(message![Message::file(file), finding].and(fix))
    }

    /// Whether `text` is unlike the column's other values, most of which look like numbers or dates.
    fn is_stray(&self, text: &[u8]) -> bool {
        let is_alike = text.first().zip(text.last()).is_some_and(|(a, b)| a.is_ascii_digit() && b.is_ascii_digit());
        !is_alike && self.numeric_values * 2 >= self.values
    }
}
