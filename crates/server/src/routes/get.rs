//! `GET /get`.

use axum::http::StatusCode;
use axum::response::Response;
use tatami::Dataset;
use tatami::arrow::array::StringArray;
use tatami::internal::{FindOptions, Found};

use super::answer::ResponseBody;
use crate::MAX_GET_ROWS;
use crate::failure::HttpError;
use crate::parameters::Parameters;

pub const PARAMETERS: &[&str] = &["key", "by", "id", "columns", "version"];

pub fn answer(parameters: &Parameters<'_>, dataset: &Dataset) -> Result<Response, HttpError> {
    let mut answer = ResponseBody::begin(parameters, dataset)?;
    let keys: Vec<&str> = parameters.all("key").collect();
    let ids: Vec<&str> = parameters.all("id").filter(|id| !id.is_empty()).collect();
    let (asked, noun) = if ids.is_empty() { (&keys, "key") } else { (&ids, "id") };
    if asked.is_empty() || asked.len() > MAX_GET_ROWS || !keys.is_empty() && !ids.is_empty() {
        return Err(HttpError::bad_request(format_args!("give either key or id, from 1 to {MAX_GET_ROWS} times")));
    }
    if parameters.number("version")?.is_some_and(|version| dataset.version() != Some(version)) {
        return Err(HttpError::new(StatusCode::CONFLICT, "the collection has changed since that version")
            .with_hint("row numbers move between versions: search again"));
    }
    let projection = dataset.projection(parameters.columns()?.as_deref())?;
    let found = if ids.is_empty() { find_keys(parameters, dataset, &keys)? } else { find_ids(dataset, &ids)? };

    answer.results(&found.rows, |rows| dataset.take_columns(rows, &projection))?;
    answer.field("missing", found.missing.iter().map(|&place| asked[place]).collect::<Vec<_>>())?;
    if found.rows.is_empty() {
        answer.field("error", format!("no row has that {noun}"))?;
        return answer.finish(StatusCode::NOT_FOUND);
    }
    answer.finish(StatusCode::OK)
}

fn find_keys(parameters: &Parameters<'_>, dataset: &Dataset, keys: &[&str]) -> Result<Found, HttpError> {
    let Some(by) = parameters.optional("by")?.or(dataset.key()) else {
        return Err(HttpError::bad_request("these rows have no key").with_hint("by names the column to look in"));
    };
    parameters.check_column(by)?;
    Ok(dataset
        .find(&StringArray::from_iter_values(keys), FindOptions { by: Some(by), max_rows: Some(MAX_GET_ROWS) })?)
}

fn find_ids(dataset: &Dataset, ids: &[&str]) -> Result<Found, HttpError> {
    let mut found = Found::default();
    for (place, id) in ids.iter().enumerate() {
        dataset.resources().cancel.check()?;
        match dataset.find_row_id(id.parse()?)? {
            Some(row) => found.rows.push(row),
            None => found.missing.push(place),
        }
    }
    Ok(found)
}
