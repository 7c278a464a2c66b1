//! Takes away the vectors that `embed` made of texts which have changed since, so that it makes them again.
//!
//! A row that had no text got its vector in another way, and keeps it.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::datatypes::Schema;
use roaring::{MultiOps, RoaringBitmap};
use tatami_dataset::{Dataset, column_of_field};
use tatami_expr::{Keys, col};
use tatami_runtime::Result;

use crate::format::data_file::DataFile;
use crate::format::key_values::{KeyDigest, digest, plain};
use crate::format::parts::ColumnPart;
use crate::read::snapshot::Snapshot;
use crate::rewrite::part_writer::PartWriter;
use crate::rewrite::row_cursor::STEP_ROWS;
use crate::store::draft::Draft;

/// The percentage of the memory budget for reading a file's texts, as they were and again as they are.
const READER_SHARE: usize = 10;

impl Snapshot {
    /// The columns of vectors whose text is in one of the `written` columns, and which are not written themselves. Each
    /// comes with the field that has its text.
    pub(crate) fn vectors_made_of(&self, written: &[String]) -> Vec<(&str, &str)> {
        let is_written = |field: &str| {
            column_of_field(self.schema(), field).is_some_and(|at| written.contains(self.schema().field(at).name()))
        };
        let embedded = self.settings().into_iter().flat_map(|settings| &settings.embedded);
        let made = embedded.filter(|(vectors, text)| is_written(text) && !written.contains(vectors));
        made.map(|(vectors, text)| (vectors.as_str(), text.as_str())).collect()
    }

    /// Writes the column `vectors` of a file without those whose `text` differs between the file `before` and `after` a
    /// change, and counts them. It gives `None` if there are none.
    pub(crate) fn clear_stale_vectors(
        &self,
        [before, after]: [&Arc<DataFile>; 2],
        vectors: &str,
        text: &str,
        draft: &Draft,
    ) -> Result<Option<(ColumnPart, u64)>> {
        let resources = self.collection().resources.share(READER_SHARE);
        let [before_rows, after_rows] = [before, after].map(|file| self.dataset_of(&[file.whole()], &resources));
        let embedded = before_rows.scan().filter(col(vectors).is_not_null()).passing_positions()?.union();
        if embedded.is_empty() {
            return Ok(None);
        }
        let mut changed = RoaringBitmap::new();
        let texts = scan_digests(&before_rows, text)?.zip(scan_digests(&after_rows, text)?);
        for (position, (old, new)) in (0..).zip(texts) {
            if is_stale(old?, new?) {
                changed.insert(position);
            }
        }
        let stale: Vec<u32> = (changed & embedded).into_iter().collect();
        if stale.is_empty() {
            return Ok(None);
        }
        let field = self.schema().field_with_name(vectors)?;
        let schema = Arc::new(Schema::new(vec![field.clone().with_nullable(true)]));
        let mut writer = PartWriter::new(self, before, &schema, draft)?;
        for positions in stale.chunks(STEP_ROWS) {
            let nulls = new_null_array(field.data_type(), positions.len());
            writer.write(positions, &RecordBatch::try_new(schema.clone(), vec![nulls])?)?;
        }
        Ok(Some((writer.finish()?, stale.len() as u64)))
    }
}

/// For each row, whether a vector of its `old` text is wrong for its `new` one.
pub(crate) fn stale_rows(old: &ArrayRef, new: &ArrayRef) -> Result<BooleanArray> {
    Ok(digests(old)?.into_iter().zip(digests(new)?).map(|(old, new)| is_stale(old, new)).collect())
}

fn is_stale(old: Option<KeyDigest>, new: Option<KeyDigest>) -> bool {
    old.is_some() && old != new
}

fn digests(texts: &ArrayRef) -> Result<Vec<Option<KeyDigest>>> {
    let texts = Keys::of(&plain(texts)?)?;
    Ok((0..texts.len()).map(|row| texts.get(row).map(|_| digest(&texts, row))).collect())
}

/// Row by row, since two scans do not cut their batches alike.
fn scan_digests(file: &Dataset, text: &str) -> Result<impl Iterator<Item = Result<Option<KeyDigest>>> + use<>> {
    let batches = file.scan().columns([text]).batches()?;
    Ok(batches.flat_map(|batch| match batch.and_then(|batch| digests(batch.column(0))) {
        Ok(digests) => digests.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(error)],
    }))
}
