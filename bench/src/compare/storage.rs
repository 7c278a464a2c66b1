//! Size, writing, scanning and single rows, beside Parquet at zstd 3.

use std::fs::File;
use std::path::Path;

use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelection, RowSelector,
};
use parquet::arrow::arrow_writer::{ArrowColumnChunk, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::properties::WriterProperties;
use tatami::arrow::array::RecordBatch;
use tatami::{Error, Resources, WriterOptions};
use tatami_bench::{Result, timed};

use crate::report::{best_of_three, heading, line, megabytes};

const SINGLE_ROWS: usize = 100;
/// Parquet's row groups are written and read in parallel, so each thread gets several.
const GROUPS_PER_THREAD: usize = 3;

pub fn compare(batches: &[RecordBatch], folder: &Path, random: &mut fastrand::Rng) -> Result<()> {
    let (theirs, ours) = (folder.join("rows.parquet"), folder.join("rows.tatami"));
    heading("Storage", "Parquet");
    let write_ours = || {
        let mut writer = WriterOptions::default().create(&ours, batches[0].schema())?;
        batches.iter().try_for_each(|batch| writer.write(batch))?;
        Ok(writer.commit()?)
    };
    line("write, s", timed(|| write_parquet(batches, &theirs))?.1, timed(write_ours)?.1);
    line("size, MB", megabytes(&theirs)?, megabytes(&ours)?);

    let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Optional);
    let metadata = ArrowReaderMetadata::load(&File::open(&theirs)?, options)?;
    let parquet =
        || Result::Ok(ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(&theirs)?, metadata.clone()));
    let scan_group = |group| -> Result<Vec<_>> {
        Ok(parquet()?
            .with_row_groups(vec![group])
            .with_batch_size(8192)
            .build()?
            .collect::<std::result::Result<_, _>>()?)
    };
    let groups = 0..metadata.metadata().num_row_groups();
    let scan_theirs = || Ok(Resources::default().map(groups.clone(), |group| scan_group(group).map_err(Error::input))?);
    let dataset = tatami::open(&ours)?;
    line("full scan, s", best_of_three(scan_theirs)?, best_of_three(|| Ok(dataset.scan().collect()?))?);

    let dataset = tatami::open(&ours)?;
    let (mut their_seconds, mut our_seconds) = (0.0, 0.0);
    for row in (0..SINGLE_ROWS).map(|_| random.u64(..dataset.rows())) {
        let selection = RowSelection::from(vec![RowSelector::skip(row as usize), RowSelector::select(1)]);
        let (expected, seconds) =
            timed(|| Ok(parquet()?.with_row_selection(selection).build()?.next().ok_or("no row")??))?;
        their_seconds += seconds;
        let (taken, seconds) = timed(|| Ok(dataset.take(&[row])?))?;
        our_seconds += seconds;
        if taken.columns() != expected.columns() {
            return Err(format!("Parquet and tatami disagree on row {row}").into());
        }
    }
    line("one row by number, µs", their_seconds * 1e6 / SINGLE_ROWS as f64, our_seconds * 1e6 / SINGLE_ROWS as f64);
    Ok(())
}

fn write_parquet(batches: &[RecordBatch], path: &Path) -> Result<()> {
    let (schema, resources) = (batches[0].schema(), Resources::default());
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::try_new(3)?)).build();
    let (mut file, factory) =
        ArrowWriter::try_new(File::create(path)?, schema.clone(), Some(properties))?.into_serialized_writer()?;
    let encode = |(number, group): (usize, &[RecordBatch])| -> Result<Vec<ArrowColumnChunk>> {
        let mut writers = factory.create_column_writers(number)?;
        for batch in group {
            let mut leaves = writers.iter_mut();
            for (field, column) in schema.fields().iter().zip(batch.columns()) {
                compute_leaves(field, column)?
                    .iter()
                    .zip(&mut leaves)
                    .try_for_each(|(leaf, writer)| writer.write(leaf))?;
            }
        }
        writers.into_iter().map(|writer| Ok(writer.close()?)).collect()
    };
    let groups = batches.chunks(batches.len().div_ceil(resources.threads * GROUPS_PER_THREAD)).enumerate();
    for chunks in resources.map(groups, |group| encode(group).map_err(Error::input))? {
        let mut group = file.next_row_group()?;
        chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
        group.close()?;
    }
    Ok(file.into_inner()?.sync_all()?)
}
