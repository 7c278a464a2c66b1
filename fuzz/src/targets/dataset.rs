//! The ways of reading a dataset of [`pages`](crate::samples::pages), be it a file or a collection.

use arrow::array::{Int64Array, RecordBatch};
use tatami_dataset::{Dataset, FindOptions};
use tatami_expr::Filter;
use tatami_runtime::Result;

pub const READS: [fn(&Dataset) -> Result<()>; 9] =
    [scan, filter, count, take, get, search, by_value, near, Dataset::verify];

pub fn check(batch: &RecordBatch) {
    batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
}

fn scan(dataset: &Dataset) -> Result<()> {
    dataset.scan().batches()?.take(20).try_for_each(|batch| batch.map(|batch| check(&batch)))
}

fn filter(dataset: &Dataset) -> Result<()> {
    let scan = dataset.scan().filter(Filter::parse("id > 2 AND (name = 'aa' OR meta.rank < 2) AND body LIKE '%é%'")?);
    scan.pruning()?;
    scan.batches()?.take(20).try_for_each(|batch| batch.map(|batch| check(&batch)))
}

fn count(dataset: &Dataset) -> Result<()> {
    let count = |filter| dataset.scan().filter(Filter::parse(filter)?).count().map(drop);
    ["name = 'aa'", "body IS NULL", "id IN (1, 9) AND match('text')"].map(count).into_iter().collect()
}

fn take(dataset: &Dataset) -> Result<()> {
    dataset.take(&[7, 0, dataset.rows().saturating_sub(1)]).map(|batch| check(&batch))
}

fn get(dataset: &Dataset) -> Result<()> {
    dataset
        .take(&dataset.find(&Int64Array::from(vec![9, 2, 500]), FindOptions::by("id"))?.rows)
        .map(|batch| check(&batch))
}

fn search(dataset: &Dataset) -> Result<()> {
    let search = dataset.search("\"é text\" aa").filter(Filter::parse("id > 1")?);
    search.count()?;
    search.top(3).map(|batch| check(&batch))
}

fn by_value(dataset: &Dataset) -> Result<()> {
    dataset.search("text").facets(["name", "id"], 3)?;
    let search = dataset.search("txet~ \"é text\"~2").sort("id:desc".parse()?).distinct("name");
    search.top(3).map(|batch| check(&batch))
}

fn near(dataset: &Dataset) -> Result<()> {
    if dataset.vector_specs()?.is_empty() {
        return Ok(());
    }
    let search = |words| dataset.search(words).near([1.0, 2.0, 3.0]);
    [search(""), search("").exact(), search("text")]
        .iter()
        .try_for_each(|search| search.top(3).map(|batch| check(&batch)))
}
