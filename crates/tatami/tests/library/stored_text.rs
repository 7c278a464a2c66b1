//! Text that is stored as word codes, and phrases that are checked against it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tatami::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use tatami::arrow::compute::concat_batches;
use tatami::collection::{AddOptions, Collection, add_rows};
use tatami::{Compression, Dataset, Filter, IndexRequest, IndexSpec, Resources, Rows, WriterOptions};
use tatami_file::{Reader, RequiredFeatures};

const ROWS: usize = 1500;

/// Sentences of words whose ranks follow Zipf's law, and whose letters say nothing of them.
fn prose(seed: u64) -> Vec<Option<String>> {
    let spell = |rank: u64| {
        let letters = &mut Rng::with_seed(rank);
        (0..4 + rank % 7).map(|_| letters.lowercase()).collect::<String>()
    };
    let words: Vec<String> = (0..2000).map(spell).collect();
    let random = &mut Rng::with_seed(seed);
    let row = |row: usize| {
        let word = |_| {
            let word = &words[2000f64.powf(random.f64()) as usize];
            format!("{word}{}", random.choice([" ", " ", " ", " ", " ", ", ", " é ", ".\n"]).unwrap())
        };
        (row % 97 != 5).then(|| (0..row % 130).map(word).collect())
    };
    (0..ROWS).map(row).collect()
}

fn batch(bodies: &[Option<String>]) -> RecordBatch {
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..bodies.len() as i64));
    RecordBatch::try_from_iter([("id", ids), ("body", Arc::new(StringArray::from(bodies.to_vec())) as ArrayRef)])
        .unwrap()
}

fn write(path: &Path, rows: &RecordBatch, options: WriterOptions) -> Dataset {
    let mut writer = options.create(path, rows.schema()).unwrap();
    writer.write(rows).unwrap();
    writer.commit().unwrap();
    tatami::open(path).unwrap()
}

fn has_word_codes(path: &Path) -> bool {
    let reader = Reader::open(tatami::Location::from(path).open().unwrap()).unwrap();
    let has_words = reader.describe(|_| true).unwrap().columns[1].encodings.iter().any(|name| name == "words");
    assert_eq!(reader.features() != RequiredFeatures::NONE, has_words);
    has_words
}

/// Checks phrases from the text against a search of its words.
fn check_phrases(dataset: &Dataset, bodies: &[Option<String>], phrases: usize) {
    let words = |body: &Option<String>| -> Vec<String> {
        let words = body.iter().flat_map(|body| body.split([' ', ',', '.', '\n']));
        words.filter(|word| !word.is_empty()).map(str::to_owned).collect()
    };
    let rows: Vec<Vec<String>> = bodies.iter().map(words).collect();
    for (round, row) in rows.iter().filter(|row| row.len() > 9).step_by(7).take(phrases).enumerate() {
        let phrase = &row[3..5 + round % 3];
        let has_phrase = |row: &u64| rows[*row as usize].windows(phrase.len()).any(|words| words == phrase);
        let expected: Vec<u64> = (0..rows.len() as u64).filter(has_phrase).collect();
        let search = dataset.search(&format!("\"{}\"", phrase.join(" ")));
        let mut found: Vec<u64> = search.hits(rows.len()).unwrap().iter().map(|hit| hit.row).collect();
        found.sort_unstable();
        assert_eq!((search.count().unwrap(), found), (expected.len() as u64, expected), "{phrase:?}");
    }
}

#[test]
fn prose_is_word_coded_and_comes_back_whatever_the_threads() {
    let folder = tempfile::tempdir().unwrap();
    let bodies = prose(1);
    let rows = batch(&bodies);
    for compression in [Compression::Fast, Compression::Default, Compression::Small] {
        let [one, three] = [1, 3].map(|threads| {
            let path = folder.path().join(format!("{compression}-{threads}.tatami"));
            let options = WriterOptions::default().resources(Resources { threads, ..Resources::default() });
            write(&path, &rows, options.compression(compression).blob_run_bytes(200_000));
            path
        });
        assert!(std::fs::read(&one).unwrap() == std::fs::read(three).unwrap());
        assert_eq!(has_word_codes(&one), compression != Compression::Fast);
        let dataset = tatami::open(one).unwrap();
        let batches: Vec<_> = dataset.scan().batches().unwrap().map(Result::unwrap).collect();
        assert_eq!(concat_batches(&rows.schema(), &batches).unwrap(), rows);
        for row in [0, 5, 129, 777, ROWS - 1] {
            let taken = dataset.take(&[row as u64]).unwrap();
            assert_eq!(taken["body"].as_string::<i32>().iter().next().unwrap(), bodies[row].as_deref());
        }
        dataset.verify().unwrap();
    }
}

#[test]
fn junk_and_text_without_spaces_stay_as_they_are() {
    let folder = tempfile::tempdir().unwrap();
    let random = &mut Rng::with_seed(2);
    let characters: [fn(&mut Rng) -> char; 3] =
        [Rng::alphanumeric, |random| random.char('\u{4e00}'..'\u{5200}'), |random| random.char(' '..='~')];
    for (number, character) in characters.into_iter().enumerate() {
        let bodies: Vec<_> = (0..600).map(|_| Some((0..1000).map(|_| character(random)).collect())).collect();
        let path = folder.path().join(format!("{number}.tatami"));
        write(&path, &batch(&bodies), WriterOptions::default());
        assert!(!has_word_codes(&path), "{number}");
    }
}

#[test]
fn a_small_file_finds_phrases_without_positions_and_ranks_as_the_default_does() {
    let folder = tempfile::tempdir().unwrap();
    let bodies = prose(3);
    let [usual, small] = [Compression::Default, Compression::Small].map(|compression| {
        let options = WriterOptions::default().index("body", 1.0).compression(compression).row_group_rows(1400);
        write(&folder.path().join(format!("{compression}.tatami")), &batch(&bodies), options)
    });
    let position_bytes =
        |dataset: &Dataset| dataset.fragments()[0].text_index().unwrap().unwrap().describe().position_bytes;
    assert!(position_bytes(&usual) > 0 && position_bytes(&small) == 0);
    // Enough of them that whole frames come to be analysed.
    check_phrases(&small, &bodies, 60);
    let words: Vec<&str> = bodies[129].as_ref().unwrap().split(' ').collect();
    for words in words.windows(3).take(20) {
        let query = format!("\"{} {}\" {}", words[0], words[1], words[2]);
        assert_eq!(small.search(&query).top(10).unwrap(), usual.search(&query).top(10).unwrap(), "{query}");
    }
    small.verify().unwrap();
    check_phrases(&tatami::open(folder.path().join("*.tatami")).unwrap(), &[&bodies[..], &bodies].concat(), 5);

    small.reindex(small.index_spec().unwrap()).unwrap();
    assert_eq!(position_bytes(&tatami::open(folder.path().join("small.tatami")).unwrap()), 0);
}

/// Whether any file has `word`, as it is or in a zstd frame.
fn is_stored(folder: &Path, word: &str) -> bool {
    let has_word = |bytes: &[u8]| bytes.windows(word.len()).any(|bytes| bytes == word.as_bytes());
    std::fs::read_dir(folder.join("data")).unwrap().any(|entry| {
        let bytes = std::fs::read(entry.unwrap().path()).unwrap();
        let frames = (0..bytes.len()).map(|at| &bytes[at..]).filter(|rest| rest.starts_with(b"\x28\xb5\x2f\xfd"));
        let content =
            |rest: &[u8]| zstd::decode_all(&rest[..zstd::zstd_safe::find_frame_compressed_size(rest).ok()?]).ok();
        has_word(&bytes) || frames.filter_map(content).any(|content| has_word(&content))
    })
}

#[test]
fn a_collection_mixes_presets_and_a_purge_takes_a_word_out_of_the_vocabulary() {
    let folder = tempfile::tempdir().unwrap();
    let table = Collection::with_key(&folder.path().into(), None, &Resources::default());
    let mut bodies = prose(4);
    bodies[700] = Some("Quixotically ".repeat(50));
    let index = Some(IndexRequest::from(IndexSpec::parse("body").unwrap()));
    for (rows, compression) in [(0..1400, Compression::Default), (1400..ROWS, Compression::Small)] {
        let rows = batch(&bodies).slice(rows.start, rows.len());
        let options = AddOptions {
            index: index.clone(),
            compression: Some(compression),
            no_merge: true,
            ..AddOptions::default()
        };
        add_rows(&table, Rows::new(rows.schema(), [Ok(rows)].into_iter()), &options).unwrap();
    }
    let open = || tatami::open(folder.path()).unwrap();
    check_phrases(&open(), &bodies, 5);
    table.compact().unwrap();
    table.vacuum(Duration::ZERO).unwrap();
    check_phrases(&open(), &bodies, 5);
    assert!(is_stored(folder.path(), "Quixotically"));

    table.purge(&Filter::parse("id = 700").unwrap()).unwrap();
    bodies.remove(700);
    assert!(!is_stored(folder.path(), "uixotically"));
    check_phrases(&open(), &bodies, 5);
    open().verify().unwrap();
}
