//! Files whose records were changed and then sealed with the right checksums: no reader may panic on them.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Array, RecordBatch, StringArray};
use tatami_codec::zstandard;
use tatami_expr::Filter;
use tatami_runtime::{Resources, Result};
use tatami_storage::{Block, Location, checksum};

use super::{ChunkEntry, Footer, RequiredFeatures, parse_trailer, record, to_record, trailer};
use crate::{Reader, ScanRequest, WriteOptions, Writer};

const COLUMNS: usize = 3;

fn sample() -> Vec<u8> {
    let text =
        |word: &str| Arc::new(StringArray::from_iter_values((0..12).map(|row| word.repeat(row % 5)))) as ArrayRef;
    let keys = Arc::new(Int32Array::from_iter_values(0..12)) as ArrayRef;
    let batch = RecordBatch::try_from_iter([("k", keys), ("name", text("a")), ("body", text("é text"))]).unwrap();
    let options = WriteOptions {
        sort_key: Some("k".into()),
        bloom: vec!["name".into()],
        blob: vec!["body".into()],
        row_group_rows: Some(8),
        page_rows: Some(4),
        blob_run_bytes: Some(40),
        ..WriteOptions::default()
    };
    let output = Location::in_memory("t").create(false).unwrap();
    let mut writer = Writer::new(output, batch.schema(), &options, &Resources::default()).unwrap();
    writer.write(&batch).unwrap();
    writer.end_rows().unwrap().commit().unwrap().location.read().unwrap().to_vec()
}

fn plain(file: &[u8], block: Block) -> Vec<u8> {
    record::decompress(&file[super::index(block.offset)..super::index(block.range().end)]).unwrap()
}

fn append(file: &mut Vec<u8>, bytes: &[u8]) -> Block {
    file.extend_from_slice(bytes);
    Block { offset: (file.len() - bytes.len()) as u64, length: bytes.len() as u64, checksum: checksum(bytes) }
}

/// Reads the file in every way. Only opening's error is returned.
fn read(file: &[u8]) -> Result<()> {
    let mut output = Location::in_memory("t").create(false)?;
    output.append(file)?;
    let reader = Reader::open(output.commit()?.open()?)?;
    let resources = Resources { threads: 1, ..Resources::default() };
    let columns: Vec<usize> = (0..reader.schema().fields().len()).collect();
    let _ = (reader.take(&[7, 0, 11], &columns, &resources), reader.verify(&resources));
    let _ = (reader.describe(|_| true), reader.describe_group(0), reader.bounds(0));
    let predicate = Filter::parse("k > 2 AND name = 'aa'")?.bind(reader.schema()).ok();
    for predicate in [None, predicate] {
        let plan = reader.plan(&ScanRequest { columns: columns.clone(), predicate, ..ScanRequest::default() });
        plan.iter().flat_map(|plan| &plan.tasks).for_each(|task| drop(task.run()));
    }
    Ok(())
}

/// Changes each byte of a record in turn. `seal` points the rest of the file at the new record, and gives the footer.
fn forge(file: &[u8], record: Block, seal: impl Fn(&mut Vec<u8>, Block) -> Block) {
    let plain = plain(file, record);
    let mut opened = 0;
    let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01];
    for (place, &byte) in plain.iter().enumerate() {
        for other in [&[byte ^ 1][..], &[byte.wrapping_add(37)], &huge[5..], &huge] {
            let mut file = file.to_vec();
            let forged = zstandard::compress(&[&plain[..place], other, &plain[place + 1..]].concat(), 1).unwrap();
            let forged = append(&mut file, &forged);
            let footer = seal(&mut file, forged);
            file.extend(trailer(footer, RequiredFeatures::NONE));
            opened += usize::from(read(&file).is_ok());
        }
    }
    assert!(opened > 0);
}

#[test]
fn forged_records_cause_no_panic() {
    let file = sample();
    let (footer_block, _) = parse_trailer(&file, file.len() as u64, RequiredFeatures::KNOWN).unwrap().unwrap();
    let footer: Footer = record::decode(&plain(&file, footer_block)).unwrap();
    let tile: Vec<ChunkEntry> = record::decode(&plain(&file, footer.tiles[0])).unwrap();
    let with_footer = |file: &mut Vec<u8>, footer: Footer| append(file, &to_record(&footer).unwrap());
    let with_tile = |file: &mut Vec<u8>, tile| with_footer(file, Footer { tiles: vec![tile], ..footer.clone() });
    let with_entry = |file: &mut Vec<u8>, column: usize, entry| {
        let mut tile = tile.clone();
        tile[column] = entry;
        let tile = append(file, &to_record(&tile).unwrap());
        with_tile(file, tile)
    };
    forge(&file, footer_block, |_, footer| footer);
    forge(&file, footer.summary, |file, summary| with_footer(file, Footer { summary, ..footer.clone() }));
    forge(&file, footer.tiles[0], with_tile);
    for (column, entry) in tile[..COLUMNS].iter().enumerate() {
        forge(&file, entry.table, |file, table| with_entry(file, column, ChunkEntry { table, ..entry.clone() }));
    }
    forge(&file, tile[0].zones, |file, zones| with_entry(file, 0, ChunkEntry { zones, ..tile[0].clone() }));
}
