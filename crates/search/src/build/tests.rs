//! Built indexes against a naive inversion, and against each other.

use std::collections::BTreeMap;

use tatami_runtime::ErrorKind;
use tatami_storage::Paged;

use super::*;
use crate::tests::corpus::Text;
use crate::{Index, PositionChoice, analyser};

/// For each row and field, its elements.
type Documents = [Vec<Vec<String>>];
type Built = (Vec<u8>, Vec<u8>);

fn batches(rows: &Documents, size: usize) -> impl Iterator<Item = Result<Arc<dyn TextRows>>> {
    rows.chunks(size).map(|rows| Ok(Arc::new(Text(rows.to_vec())) as _))
}

/// Rows of common and rare words, some long and alike, and one row that is longer than a small run.
fn corpus(seed: u64, rows: usize) -> Vec<Vec<Vec<String>>> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut text = |most: usize| -> String {
        let word = |_| match (random.u8(..12), random.u32(..400)) {
            (0..4, number) => ["the ", "of ", "Running ", "runs, "][number as usize % 4].to_owned(),
            (4, number) => format!("twelvelettrs{} ", "x".repeat(number as usize % 9)),
            (5, number) => format!("averyverylongwordindeed{number} "),
            (6, number) => char::from_u32(0x4e00 + number).unwrap().to_string(),
            (7, number) if number < 9 => format!("{}{number} ", "é".repeat(300)),
            (_, number) => format!("w{number}s "),
        };
        (0..most).map(word).collect()
    };
    let length = |row| if row == 17 { 5000 } else { row * 7 % 40 };
    (0..rows)
        .map(|row| vec![vec![text(row % 4)], vec![text(length(row))], (0..row % 5).map(|n| text(n % 3)).collect()])
        .collect()
}

fn spec(stem: Option<&str>) -> IndexSpec {
    IndexSpec { stem: stem.map(|name| name.parse().unwrap()), ..IndexSpec::parse("title^3,body,tags").unwrap() }
}

/// Runs so small that they spill, end within a value, and are joined in several rounds.
fn cramped(threads: usize) -> Budget {
    Budget { threads, run_tokens: 1500, vocabulary_bytes: 1 << 20, held_run_bytes: 9000, fan_in: 3, range_tokens: 5000 }
}

fn build_within(spec: &IndexSpec, tradeoff: Tradeoff, rows: &Documents, batch: usize, budget: Budget) -> Built {
    let mut builder = IndexBuilder::with_budget(spec.clone(), tradeoff, &Resources::default(), budget).unwrap();
    batches(rows, batch).for_each(|batch| builder.push(batch.unwrap()).unwrap());
    let mut body = Vec::new();
    (builder.finish(&mut body).unwrap(), body)
}

fn build(spec: &IndexSpec, rows: &Documents) -> Built {
    build_for(spec, Tradeoff::Speed, rows)
}

fn build_for(spec: &IndexSpec, tradeoff: Tradeoff, rows: &Documents) -> Built {
    build_within(spec, tradeoff, rows, 1000, Budget::new(&Resources::default()))
}

fn open((head, body): &Built) -> Index {
    Index::open(Paged::from_bytes(body).unwrap(), head).unwrap()
}

#[test]
fn the_index_holds_every_token_where_it_stands() {
    let rows = corpus(1, 300);
    for spec in [spec(None), spec(Some("english"))] {
        let mut expected = BTreeMap::<Vec<u8>, Vec<(u32, u8, u32)>>::new();
        for (row, fields) in (0..).zip(&rows) {
            for (field, elements) in (0..).zip(fields) {
                let mut position = 0;
                for text in elements {
                    let mut terms = spec.analyser.terms(text, spec.stem);
                    let Some(&(_, last)) = terms.last() else { continue };
                    terms.extend(analyser::title_term(text).filter(|_| field == 0).map(|term| (term, last)));
                    for (term, offset) in terms {
                        expected.entry(term.into_bytes()).or_default().push((row, field, position + offset));
                    }
                    position += last + 2;
                }
            }
        }
        expected.values_mut().for_each(Vec::dedup);
        let index = open(&build(&spec, &rows));
        let mut terms = index.terms(b"", b"\xff").unwrap();
        for (term, occurrences) in expected {
            assert!(terms.advance().unwrap());
            assert_eq!(terms.term(), term);
            let mut found = Vec::new();
            let mut gather = |postings: crate::layout::Postings<'_>| {
                let mut positions = postings.positions.iter();
                for ((&row, &field), &count) in postings.rows.iter().zip(postings.fields).zip(postings.counts) {
                    found.extend(positions.by_ref().take(count as usize).map(|&position| (row, field, position)));
                }
            };
            terms.read(&mut gather).unwrap();
            assert_eq!(found, occurrences);
        }
        assert!(!terms.advance().unwrap());
    }
}

#[test]
fn threads_batches_and_memory_change_no_byte() {
    let rows = corpus(2, 900);
    for (spec, tradeoff) in [(spec(None), Tradeoff::Speed), (spec(Some("english")), Tradeoff::Size)] {
        let expected = build_for(&spec, tradeoff, &rows);
        let few_words = Budget { run_tokens: 1 << 20, vocabulary_bytes: 1000, ..cramped(2) };
        for (batch, budget) in [(1, cramped(1)), (1000, cramped(3)), (33, few_words)] {
            assert!(build_within(&spec, tradeoff, &rows, batch, budget) == expected, "{batch} {budget:?}");
        }
    }
}

#[test]
fn rows_without_words_are_counted() {
    assert_eq!(open(&build(&spec(None), &[])).rows(), 0);
    assert_eq!(open(&build(&spec(None), &vec![vec![vec![], vec!["?!".into()], vec![String::new()]]; 5])).rows(), 5);
}

#[test]
fn merging_gives_the_index_of_the_kept_rows() {
    check_merging(Tradeoff::Speed);
}

#[test]
fn merging_small_indexes_needs_no_text() {
    check_merging(Tradeoff::Size);
}

fn check_merging(tradeoff: Tradeoff) {
    let spec = spec(None);
    let rows = corpus(3, 700);
    let parts = [&rows[..300], &rows[300..300], &rows[300..400], &rows[400..]];
    let choices = open(&build_for(&spec, tradeoff, &rows)).layout.position_choices.clone();
    let build = |spec: &IndexSpec, rows: &Documents| {
        let mut builder = IndexBuilder::new(spec.clone(), tradeoff, &Resources::default()).unwrap();
        builder.positions = PositionChooser::Chosen(choices.clone());
        batches(rows, 1000).for_each(|batch| builder.push(batch.unwrap()).unwrap());
        let mut body = Vec::new();
        (builder.finish(&mut body).unwrap(), body)
    };
    let indexes = parts.map(|rows| open(&build(&spec, rows)));
    let some: Vec<u64> = (0..5).map(|seed| fastrand::Rng::with_seed(seed).u64(..)).collect();
    for keeps in [[None; 4], [Some(&some[..]), None, Some(&[0, 0]), Some(&some)]] {
        let is_kept = |keep: Option<&[u64]>, row: usize| keep.is_none_or(|keep| keep[row / 64] >> (row % 64) & 1 != 0);
        let kept: Vec<_> = (parts.iter().zip(keeps))
            .flat_map(|(rows, keep)| {
                (0..rows.len()).filter(move |&row| is_kept(keep, row)).map(|row| rows[row].clone())
            })
            .collect();
        let mut body = Vec::new();
        let resources = Resources { memory: 1 << 20, ..Resources::default() };
        let head = merge(&indexes.iter().zip(keeps).collect::<Vec<_>>(), &mut body, &resources).unwrap();
        assert!((head, body) == build(&spec, &kept));
    }
}

#[test]
fn unlike_indexes_are_not_merged() {
    let [plain, stemmed] = [None, Some("en")].map(|stem| open(&build(&spec(stem), &corpus(4, 3))));
    let error = merge(&[(&plain, None), (&stemmed, None)], &mut Vec::new(), &Resources::default()).unwrap_err();
    assert!(error.hint().unwrap().contains("tatami::index"));
}

#[test]
fn a_small_index_keeps_the_positions_only_of_unspaced_scripts() {
    let row =
        |_| vec![vec!["a title".into()], vec!["some more words ".repeat(9)], vec!["图书馆 in town 的书".repeat(9)]];
    let rows: Vec<_> = (0..40).map(row).collect();
    let [fast, small] =
        [Tradeoff::Speed, Tradeoff::Size].map(|tradeoff| open(&build_for(&spec(None), tradeoff, &rows)));
    let choices: Vec<_> = small.describe().fields.iter().map(|field| field.positions).collect();
    assert_eq!(choices, [PositionChoice::Dropped, PositionChoice::Dropped, PositionChoice::KeptAsUnspaced]);
    assert!(verify(&small, batches(&rows, 7), &Resources::default()).is_ok());
    assert!(can_merge(&[&small, &small], Tradeoff::Size) && !can_merge(&[&fast], Tradeoff::Size));
    assert!(!can_merge(&[&fast, &small], Tradeoff::Speed));
    assert!(merge(&[(&fast, None), (&small, None)], &mut Vec::new(), &Resources::default()).is_err());
}

#[test]
fn verifying_notices_any_other_text() {
    let mut rows = corpus(5, 15);
    rows[3][1] = vec!["blue whale".into()];
    let index = open(&build(&spec(None), &rows));
    let check =
        |rows: &Documents| verify(&index, batches(rows, 4), &Resources::default()).map_err(|error| error.kind());
    assert_eq!(check(&rows), Ok(()));
    assert_eq!(check(&rows[..14]), Err(ErrorKind::Corrupt));
    rows[3][1] = vec!["whale blue".into()];
    assert_eq!(check(&rows), Err(ErrorKind::Corrupt));
}

#[test]
fn the_index_of_another_writer_is_verified_by_what_it_holds() {
    let rows = corpus(5, 15);
    let (mut head, body) = build(&spec(None), &rows);
    // The revision follows the versions of the layout and the analyser. What follows the head is skipped.
    head[2] += 1;
    head.extend(b"optional");
    let index = open(&(head, body));
    assert!(verify(&index, batches(&rows, 4), &Resources::default()).is_ok());
    assert!(verify(&index, batches(&corpus(6, 15), 4), &Resources::default()).is_err());
}

#[test]
fn a_spill_that_fails_is_reported() {
    let resources = Resources { temp_dir: Some("/no/such/folder".into()), ..Resources::default() };
    let mut builder = IndexBuilder::with_budget(spec(None), Tradeoff::Speed, &resources, cramped(2)).unwrap();
    let pushed = batches(&corpus(6, 200), 50).try_for_each(|batch| builder.push(batch?));
    let error = pushed.and_then(|()| builder.finish(&mut Vec::new())).unwrap_err();
    assert!(error.hint().unwrap().contains("`temp_dir`"));
}

#[test]
fn merging_a_damaged_index_fails_or_gives_one_that_opens() {
    let (head, body) = build(&spec(None), &corpus(7, 16));
    let mut random = fastrand::Rng::with_seed(7);
    let mut failures = 0;
    for _ in 0..300 {
        let mut damaged = body.clone();
        damaged[random.usize(..body.len())] ^= random.u8(1..);
        let mut merged = Vec::new();
        let outcome = Index::open(Paged::from_bytes(&damaged).unwrap(), &head)
            .and_then(|index| merge(&[(&index, Some(&[0x5ff5])), (&index, None)], &mut merged, &Resources::default()));
        match outcome {
            Ok(head) => assert_eq!(open(&(head, merged)).rows(), 12 + 16),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Corrupt);
                failures += 1;
            }
        }
    }
    assert!(failures > 0);
}
