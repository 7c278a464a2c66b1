//! A damaged file gives an error or the right answer.

use std::sync::Arc;

use arrow::array::*;
use fastrand::Rng;
use tatami_expr::Filter;
use tatami_file::{Reader, ScanRequest, WriteOptions, Writer};
use tatami_runtime::Result;
use tatami_storage::Location;

use crate::tables::*;

/// A small file with one of every structure.
fn sample() -> Vec<u8> {
    let mut rng = Rng::with_seed(1);
    let names = StringArray::from_iter((0..12).map(|row| ["elm", "oak", "fir"].get(row % 4)));
    let keys = Arc::new(Int32Array::from_iter_values(0..12));
    let batch = table(vec![("k", keys), ("name", Arc::new(names)), ("body", documents(&mut rng, 12, 6))]);
    let (sort_key, bloom, blob) = (Some("k".into()), vec!["name".into()], vec!["body".into()]);
    let options = WriteOptions { sort_key, bloom, blob, blob_run_bytes: Some(150), ..small_units(8, 4) };
    let output = Location::in_memory("t").create(false).unwrap();
    let mut writer = Writer::new(output, batch.schema(), &options, &threads(1)).unwrap().with_sections(vec![SECTION]);
    writer.write(&batch).unwrap();
    let mut closing = writer.end_rows().unwrap();
    closing.add_section(SECTION, |body| Ok(body.write_all(b"postings").map(|()| vec![1])?)).unwrap();
    closing.commit().unwrap().location.read().unwrap().to_vec()
}

fn answers(reader: &Reader) -> [Result<RecordBatch>; 3] {
    let filtered = || {
        let predicate = Some(Filter::parse("name = 'oak' AND k > 2")?.bind(reader.schema())?);
        let plan = reader.plan(&ScanRequest { columns: all_columns(reader), predicate, ..ScanRequest::default() })?;
        let batches = plan.tasks.iter().map(|task| Ok(task.run()?.batch)).collect::<Result<Vec<_>>>()?;
        Ok(arrow::compute::concat_batches(reader.schema(), batches.iter().flatten())?)
    };
    let take = |rows: &[u64]| reader.take(rows, &all_columns(reader), &threads(1));
    [filtered(), take(&Vec::from_iter(0..12)), take(&[9, 2])]
}

#[test]
fn any_flipped_byte_fails_verifying_and_changes_no_answer() {
    let good = sample();
    let expected = answers(&open_bytes(&good).unwrap()).map(Result::unwrap);
    for place in 0..good.len() {
        let mut bytes = good.clone();
        bytes[place] ^= 1 << (place % 8);
        let Ok(reader) = open_bytes(&bytes) else { continue };
        assert!(reader.verify(&threads(1)).is_err(), "byte {place}");
        for (answer, expected) in answers(&reader).iter().zip(&expected) {
            assert!(answer.as_ref().map_or(true, |answer| answer == expected), "byte {place}");
        }
    }
}

#[test]
fn a_file_cut_at_any_length_does_not_open() {
    let good = sample();
    assert!((0..good.len()).all(|length| open_bytes(&good[..length]).is_err()));
    assert!((1..good.len()).all(|start| open_bytes(&good[start..]).is_err()));
}

#[test]
fn damage_that_no_checksum_sees_causes_no_panic() {
    // Adding a multiple of the CRC's polynomial to a block leaves its checksum as it was.
    const POLYNOMIAL: u64 = 0x1_05EC_76F1;
    let good = sample();
    let mut past_checksums = 0;
    for place in 0..good.len() - 5 {
        let mut bytes = good.clone();
        let pattern = (POLYNOMIAL << (place % 8)).to_le_bytes();
        bytes[place..place + 5].iter_mut().zip(pattern).for_each(|(byte, change)| *byte ^= change);
        let Ok(reader) = open_bytes(&bytes) else { continue };
        let _ = (answers(&reader), reader.describe(|_| true), reader.describe_group(0));
        past_checksums +=
            usize::from(reader.verify(&threads(1)).is_err_and(|error| !error.message().contains("checksum")));
    }
    assert!(past_checksums > good.len() / 3, "{past_checksums} of {}", good.len());
}
