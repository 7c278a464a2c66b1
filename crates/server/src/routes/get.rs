//! `GET /get`.

use axum::http::StatusCode;
use axum::response::Response;
use tatami::Dataset;
use tatami::arrow::array::StringArray;

use super::answer::Answer;
use crate::MAX_GET_ROWS;
use crate::failure::Failure;
use crate::parameters::Parameters;

pub const PARAMETERS: &[&str] = &["key", "by", "columns", "version"];

pub fn answer(parameters: &Parameters<'_>, dataset: &Dataset) -> Result<Response, Failure> {
    let mut answer = Answer::begin(dataset);
    let keys: Vec<&str> = parameters.all("key").collect();
    if keys.is_empty() || keys.len() > MAX_GET_ROWS {
        return Err(Failure::bad_request(format_args!("give key from 1 to {MAX_GET_ROWS} times")));
    }
    let Some(by) = parameters.optional("by")?.or(dataset.key()) else {
        return Err(Failure::bad_request("these rows have no key").with_hint("by names the column to look in"));
    };
    parameters.check_column(by)?;
    if parameters.number("version")?.is_some_and(|version| dataset.version() != Some(version)) {
        return Err(Failure::new(StatusCode::CONFLICT, "the collection has changed since that version")
            .with_hint("row numbers move between versions: search again"));
    }
    let projection = dataset.projection(parameters.columns()?.as_deref())?;
    let found = dataset.find_at_most(&StringArray::from_iter_values(&keys), Some(by), MAX_GET_ROWS)?;

    answer.results(&found.rows, |rows| dataset.take_columns(rows, &projection))?;
    answer.field("missing", found.missing.iter().map(|&place| keys[place]).collect::<Vec<_>>())?;
    if found.rows.is_empty() {
        answer.field("error", "no row has that key")?;
        return answer.finish(StatusCode::NOT_FOUND);
    }
    answer.finish(StatusCode::OK)
}
