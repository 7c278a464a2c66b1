//! The tool `fetch`: one row, or the next stretch of one of its long values.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tatami::arrow::array::StringArray;
use tatami::internal::FindOptions;
use tatami::{Dataset, Error, Result};

use super::{distinct_names, is_zero, parse_arguments, row_with_id};
use crate::Options;
use crate::budget::{FRAME_BYTES, Room, start_of, to_json};
use crate::values::{JsonValue, as_object, row_of};

/// A sort key may be shared by any number of rows.
const MAX_ROWS_OF_KEY: usize = 10_000;
/// A column is left out if there is not this much room for the start of its value.
const MIN_VALUE_BYTES: usize = 100;
/// Enough for an entry of `more`, but for its column's name.
const MORE_BYTES: usize = 80;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    id: Option<String>,
    /// Text or a number.
    key: Option<Value>,
    columns: Vec<String>,
    offset: usize,
}

#[derive(Default, Serialize)]
struct Answer {
    id: String,
    #[serde(serialize_with = "as_object")]
    row: Vec<(String, JsonValue)>,
    /// The values that were cut.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    more: Vec<More>,
    #[serde(skip_serializing_if = "is_zero")]
    omitted_columns: usize,
    /// How many further rows have the key, and the ids of the first of them.
    #[serde(skip_serializing_if = "is_zero")]
    other_rows: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    other_ids: Vec<String>,
}

/// Both numbers count characters.
#[derive(Serialize)]
struct More {
    column: String,
    next_offset: usize,
    length: usize,
}

pub fn answer(dataset: &Dataset, arguments: &Value, options: &Options) -> Result<String> {
    let budget = options.budget;
    let Arguments { id, key, columns, offset } = parse_arguments(arguments)?;
    if offset > 0 && columns.len() != 1 {
        return Err(Error::usage("offset is a place in one value, so columns must name one column"));
    }
    let rows = match (id, key) {
        (Some(id), None) => vec![row_with_id(dataset, &id)?],
        (None, Some(key)) => rows_with_key(dataset, &key)?,
        _ => return Err(Error::usage("give either id or key")),
    };
    let Some((&row, others)) = rows.split_first() else { return Err(Error::usage("no row has that key")) };
    let id_of = |row: u64| Ok(dataset.row_id(row)?.to_string());
    let other_ids = others.iter().map(|&row| id_of(row)).collect::<Result<Vec<_>>>()?;
    let mut answer = Answer {
        id: id_of(row)?,
        other_rows: others.len(),
        other_ids: Room(budget / 8).fill(other_ids)?,
        ..Answer::default()
    };

    let columns = distinct_names(&columns);
    let projection = dataset.projection((!columns.is_empty()).then_some(&columns[..]))?;
    let mut values = row_of(&dataset.take_columns(&[row], &projection)?, 0)?;
    if offset > 0 {
        for (_, value) in &mut values {
            *value = JsonValue::of_text(&value.text().chars().skip(offset).collect::<String>())?;
        }
    }
    let room = budget - FRAME_BYTES - to_json(&answer.other_ids)?.len();
    fill_row(&mut answer, values, offset, room)?;
    to_json(&answer)
}

fn rows_with_key(dataset: &Dataset, key: &Value) -> Result<Vec<u64>> {
    let Some(by) = dataset.key() else {
        return Err(Error::usage("these rows have no key").with_hint("search gives ids, also for a where alone"));
    };
    let key = key.as_str().map_or_else(|| key.to_string(), str::to_owned);
    let options = FindOptions { by: Some(by), max_rows: Some(MAX_ROWS_OF_KEY) };
    Ok(dataset.find(&StringArray::from(vec![key]), options)?.rows)
}

/// Short values come whole, and the long ones share the rest of the `room`. Each has lost `offset` characters already.
fn fill_row(answer: &mut Answer, values: Vec<(String, JsonValue)>, offset: usize, mut room: usize) -> Result<()> {
    let mut kept = Vec::new();
    for (name, value) in values {
        let name_bytes = to_json(&name)?.len() + ":,".len();
        let least = match value.bytes() {
            bytes if bytes <= MIN_VALUE_BYTES => name_bytes + bytes,
            _ => 2 * name_bytes + MIN_VALUE_BYTES + MORE_BYTES,
        };
        if let Some(left) = room.checked_sub(least) {
            room = left;
            kept.push((name, value));
        } else {
            answer.omitted_columns += 1;
        }
    }

    let wants = kept.iter().map(|(_, value)| value.bytes().saturating_sub(MIN_VALUE_BYTES)).collect();
    let limit = MIN_VALUE_BYTES + fair_share(wants, room);
    for (name, mut value) in kept {
        if value.bytes() > limit {
            let text = value.text();
            let start = start_of(&text, limit - "\"\"".len());
            let next_offset = offset + start.chars().count();
            answer.more.push(More { column: name.clone(), next_offset, length: offset + text.chars().count() });
            value = JsonValue::of_text(start)?;
        }
        answer.row.push((name, value));
    }
    Ok(())
}

/// The most that any of `wants` can be given, if those that want less leave the rest of `room` to the others.
fn fair_share(mut wants: Vec<usize>, mut room: usize) -> usize {
    wants.sort_unstable();
    for (served, &want) in wants.iter().enumerate() {
        let share = room / (wants.len() - served);
        if want > share {
            return share;
        }
        room -= want;
    }
    wants.last().copied().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_short_values_leave_goes_to_the_long_ones() {
        assert_eq!(fair_share(vec![900, 0, 10, 500], 110), 50);
        assert_eq!(fair_share(vec![30, 20], 110), 30);
    }
}
