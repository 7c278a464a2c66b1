//! `GET /rows`: a page of the rows that pass a filter, in their own order.

use axum::http::StatusCode;
use axum::response::Response;
use tatami::Dataset;

use super::answer::ResponseBody;
use crate::failure::HttpError;
use crate::parameters::Parameters;

pub const PARAMETERS: &[&str] = &["k", "offset", "where", "columns", "count", "ids", "max_chars"];

pub fn answer(parameters: &Parameters<'_>, dataset: &Dataset) -> Result<Response, HttpError> {
    let mut answer = ResponseBody::begin(parameters, dataset)?;
    let k = parameters.k()?;
    let offset = parameters.offset()?;
    let count = parameters.flag("count")?;
    let projection = dataset.projection(parameters.columns()?.as_deref())?;
    let (rows, total) = dataset.page(parameters.filter()?.as_ref(), offset, k)?;

    answer.field("k", k)?;
    answer.field("offset", offset)?;
    answer.results(&rows, |rows| dataset.take_columns(rows, &projection))?;
    answer.ids(rows)?;
    if count {
        answer.field("total", total)?;
    }
    answer.finish(StatusCode::OK)
}
