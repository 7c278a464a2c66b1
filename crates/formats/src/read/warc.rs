//! Web archives.
use super::{Context, Runs, Source};
pub(crate) fn schema() -> arrow::datatypes::SchemaRef {
    super::document::schema()
}
pub(crate) fn batches(_: Source, _: &Context) -> tatami_runtime::Result<Runs<arrow::array::RecordBatch>> {
    Err(tatami_runtime::Error::input("WARC is not read yet"))
}
