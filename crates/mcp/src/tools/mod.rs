//! One file per tool. `descriptions.json` is what an agent is told of them.

mod fetch;
mod schema;
mod search;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tatami::{Dataset, Error, Result};

use crate::Options;

pub const DESCRIPTIONS: &str = include_str!("descriptions.json");

/// Takes a call's arguments, and gives JSON that is no larger than the budget.
pub type Tool = fn(&Dataset, &Value, &Options) -> Result<String>;

pub fn named(name: &str) -> Option<Tool> {
    match name {
        "search" => Some(search::answer),
        "fetch" => Some(fetch::answer),
        "schema" => Some(schema::answer),
        _ => None,
    }
}

/// Models often send null or an empty string for an argument that they mean to leave out.
fn parse_arguments<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    let mut given = arguments.as_object().cloned().unwrap_or_default();
    given.retain(|_, value| !value.is_null() && value != "");
    serde_json::from_value(given.into()).map_err(|error| Error::usage(format_args!("an argument is wrong: {error}")))
}

/// The `_row` of the row that an earlier answer gave this id.
fn row_with_id(dataset: &Dataset, id: &str) -> Result<u64> {
    dataset.find_row_id(id.parse()?)?.ok_or_else(|| {
        Error::usage("no row has that id: it was deleted, or its file was replaced or merged").with_hint("search again")
    })
}

/// The columns that an agent named, each once: a large one that is named many times would be read as often.
fn distinct_names(names: &[String]) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.iter().filter(|name| seen.insert(*name)).cloned().collect()
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
