//! CSV.
use super::{Context, Runs, Source};
use tatami_runtime::{Error, Result};
#[derive(Default)]
pub(crate) struct Evidence;
pub(crate) struct Layout {
    pub schema: arrow::datatypes::SchemaRef,
}
impl Evidence {
    pub fn merge(&mut self, _: Self) {}
    pub fn layout(self, _: &Context, _: bool) -> Result<Layout> {
        Ok(Layout { schema: arrow::datatypes::Schema::empty().into() })
    }
}
pub(crate) fn evidence(_: Source, _: crate::InputFormat, _: &Context) -> Result<Runs<Evidence>> {
    Err(Error::input("CSV is not read yet"))
}
pub(crate) fn batches(
    _: Source,
    _: crate::InputFormat,
    _: &std::sync::Arc<Layout>,
    _: &Context,
) -> Result<Runs<arrow::array::RecordBatch>> {
    Err(Error::input("CSV is not read yet"))
}
