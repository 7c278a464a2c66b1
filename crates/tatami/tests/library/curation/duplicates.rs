//! Which rows are in a cluster, and which of them stays.

use std::cmp::Reverse;
use std::collections::{HashSet, VecDeque};
use std::sync::Mutex;

use tatami::arrow::array::AsArray;
use tatami::arrow::datatypes::Int64Type;
use tatami::internal::{TaskRunner, Workers, dedupe_on};
use tatami::{Dataset, DedupeAction, DedupeOptions, ErrorKind, Filter, Keep, Location, Resources, Result};

use super::{Page, add, at, numbers, open, open_with, stored, words_of};

/// Most rows are an earlier one with a few edits, so there are chains, and pairs on both sides of any threshold.
fn random_pages(rows: i64, random: &mut fastrand::Rng) -> Vec<Page> {
    let mut texts: Vec<Vec<String>> = Vec::new();
    let word = |random: &mut fastrand::Rng| format!("w{}", random.u32(..500));
    let mut page = |id| {
        let mut words = match random.choice(&texts).filter(|_| random.u8(..4) > 0) {
            Some(earlier) => earlier.clone(),
            None => (0..random.choice([0, 2, 5, 30, 60, 90]).unwrap()).map(|_| word(random)).collect(),
        };
        for _ in 0..random.usize(..3) {
            let place = random.usize(..=words.len());
            match random.u8(..3) {
                0 => words.insert(place, word(random)),
                1 => words.truncate(words.len().saturating_sub(random.usize(..4))),
                _ => words.push(word(random)),
            }
        }
        let text = match random.u8(..12) {
            0 => None,
            1 => Some(words.join(", ").to_uppercase() + "!"),
            _ => Some(words.join(" ")),
        };
        texts.push(words);
        Page { id: id * 3, score: random.choice([None, Some(-1), Some(2), Some(300)]).unwrap(), text }
    };
    (0..rows).map(&mut page).collect()
}

/// For each page, the id of the one that is kept in its place. The first `earlier` pages are those of `against`.
fn brute_force(pages: &[Page], earlier: usize, near: Option<f64>, keep: &Keep) -> Vec<Option<i64>> {
    let shingles = |text: &String| -> HashSet<String> {
        let words = words_of(text);
        match near {
            Some(_) if !words.is_empty() => words.windows(words.len().min(5)).map(|run| run.join(" ")).collect(),
            _ => [text.clone()].into(),
        }
    };
    let sets: Vec<_> = pages.iter().map(|page| page.text.as_ref().map(shingles)).collect();
    let mut clusters: Vec<usize> = (0..pages.len()).collect();
    for later in 0..pages.len() {
        for other in 0..later {
            let (Some(left), Some(right)) = (&sets[other], &sets[later]) else { continue };
            let shared = left.intersection(right).count();
            if shared as f64 / (left.len() + right.len() - shared) as f64 >= near.unwrap_or(1.0) {
                let joined = [clusters[other], clusters[later]];
                clusters.iter_mut().filter(|cluster| **cluster == joined[1]).for_each(|cluster| *cluster = joined[0]);
            }
        }
    }
    let merit = |row: usize| match keep {
        _ if row < earlier => Some(i64::MAX),
        Keep::First => None,
        Keep::Longest => pages[row].text.as_ref().map(|text| text.len() as i64),
        Keep::Max(_) => pages[row].score,
        Keep::Min(_) => pages[row].score.map(|score| -score),
    };
    let mark = |row: usize| {
        let members = (0..pages.len()).filter(|&other| clusters[other] == clusters[row]);
        let kept = members.max_by_key(|&other| (merit(other), Reverse(other))).unwrap();
        (kept != row).then_some(pages[kept].id)
    };
    (earlier..pages.len()).map(mark).collect()
}

fn near(threshold: f64) -> DedupeOptions {
    DedupeOptions { near: Some(threshold), ..DedupeOptions::new("text") }
}

fn marks(folder: &Location, source: &Dataset, options: &DedupeOptions) -> Vec<Option<i64>> {
    let deduped = tatami::dedupe(source, options, DedupeAction::Mark("of".into())).unwrap();
    let marks = numbers(&open(folder), "of");
    let kept: Vec<i64> = marks.iter().flatten().copied().collect();
    assert_eq!(deduped.duplicates as usize, kept.len());
    assert_eq!(deduped.clusters as usize, kept.iter().collect::<HashSet<_>>().len());
    let most = kept.iter().map(|id| kept.iter().filter(|other| *other == id).count() as u64).max();
    assert_eq!(deduped.largest.first().map(|cluster| cluster.duplicates), most);
    marks
}

fn kept_ids(source: &Dataset, options: &DedupeOptions) -> Vec<i64> {
    let (rows, _) = tatami::dedupe_rows(source, options).unwrap();
    rows.flat_map(|batch| batch.unwrap()["id"].as_primitive::<Int64Type>().values().to_vec()).collect()
}

#[test]
fn clusters_equal_brute_force_for_any_threads_memory_and_files() {
    let keeps = [Keep::First, Keep::Longest, Keep::Max("score".into()), Keep::Min("score".into())];
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut pages = random_pages(120, &mut random);
        let earlier = if seed % 3 == 0 { 40 } else { 0 };
        let folder = stored(&pages[earlier..], random.usize(1..5));
        at(&folder).delete(&Filter::parse("id IN (150, 153, 300)").unwrap()).unwrap();
        pages.retain(|page| ![150, 153, 300].contains(&page.id));
        let options = DedupeOptions {
            near: [None, Some(0.3), Some(0.8), Some(0.9), Some(1.0)][seed as usize % 5],
            keep: keeps[seed as usize % 4].clone(),
            against: (earlier > 0).then(|| open(&stored(&pages[..earlier], 2))),
            ..DedupeOptions::new("text")
        };
        let expected = brute_force(&pages, earlier, options.near, &options.keep);
        assert!(expected.iter().any(Option::is_some));
        assert_eq!(marks(&folder, &open(&folder), &options), expected, "seed {seed}");

        let kept = pages[earlier..].iter().zip(&expected).filter(|(_, mark)| mark.is_none()).map(|(page, _)| page.id);
        assert_eq!(kept_ids(&open_with(&folder, 3, 20_000), &options), kept.collect::<Vec<_>>(), "seed {seed}");
    }
}

#[test]
fn null_short_and_wordless_texts_follow_the_stated_rule() {
    let texts = ["", "", "?!", "?!", "!!", "Not found", "not  FOUND.", "found not", "not found here"];
    let mut pages: Vec<Page> = texts.iter().zip(0..).map(|(text, id)| Page::new(id, text)).collect();
    pages.extend([9, 10].map(|id| Page { id, score: None, text: None }));
    let source = open(&stored(&pages, 1));
    assert_eq!(kept_ids(&source, &near(0.1)), [0, 2, 4, 5, 7, 8, 9, 10]);
    assert_eq!(kept_ids(&source, &DedupeOptions::new("text")), [0, 2, 4, 5, 6, 7, 8, 9, 10]);
}

/// A page of 64 words that all share, and then `own`.
fn templated(id: i64, own: impl Iterator<Item = String>) -> Page {
    Page::new(id, &(0..64).map(|word| format!("t{word}")).chain(own).collect::<Vec<_>>().join(" "))
}

#[test]
fn a_late_row_that_is_the_bare_template_joins_the_whole_crowd() {
    // Any two have a similarity of 60/80, and each has 60/70 with the template.
    let mut pages: Vec<Page> = (0..1200).map(|id| templated(id, (0..10).map(|word| format!("p{id}x{word}")))).collect();
    assert_eq!(kept_ids(&open(&stored(&pages, 1)), &near(0.8)).len(), 1200);
    pages.push(templated(1200, std::iter::empty()));
    assert_eq!(kept_ids(&open_with(&stored(&pages, 3), 2, 200_000), &near(0.8)), [0]);
}

#[test]
fn pairs_are_found_within_a_crowd_that_is_just_under_the_threshold() {
    // Twins have a similarity of 62/74, and others 60/76. Without the later rounds, about one pair in four is missed.
    let own = |id: i64| (0..8).map(move |word| format!("p{}x{word}", if word < 2 { id / 2 * 2 } else { id }));
    let pages: Vec<Page> = (0..1600).map(|id| templated(id, own(id))).collect();
    let kept = kept_ids(&open(&stored(&pages, 1)), &near(0.8));
    assert_eq!(kept.iter().filter(|id| *id % 2 == 0).count(), 800);
    assert!(kept.len() <= 800 + 16, "{}", kept.len());
    assert_eq!(kept_ids(&open_with(&stored(&pages, 4), 3, 200_000), &near(0.8)), kept);
}

/// Runs each task when its result is asked for.
#[derive(Default)]
struct Queue(Mutex<VecDeque<Vec<u8>>>, TaskRunner);

impl Workers for Queue {
    fn capacity(&self) -> usize {
        5
    }

    fn submit(&self, task: Vec<u8>) -> Result<()> {
        self.0.lock().unwrap().push_back(task);
        Ok(())
    }

    fn poll(&self) -> Result<Option<Vec<u8>>> {
        self.1.run(&self.0.lock().unwrap().pop_front().unwrap(), &Resources::default()).map(Some)
    }
}

#[test]
fn workers_give_the_same_clusters() {
    let pages = random_pages(150, &mut fastrand::Rng::with_seed(77));
    let scratch = tempfile::tempdir().unwrap();
    let [earlier, later] = ["earlier", "later"].map(|name| Location::from(scratch.path()).join(name));
    add(&earlier, &pages[..50]);
    pages[50..].chunks(40).for_each(|pages| add(&later, pages));
    let options = DedupeOptions { against: Some(open(&earlier)), ..near(0.7) };
    dedupe_on(&open(&later), &options, DedupeAction::Mark("of".into()), Some(&Queue::default())).unwrap();
    assert_eq!(numbers(&open(&later), "of"), brute_force(&pages, 50, Some(0.7), &Keep::First));
}

#[test]
fn a_worker_refuses_a_task_beyond_the_rows_or_the_signature() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = Location::from(scratch.path());
    add(&folder, &[Page::new(1, "a"), Page::new(2, "a")]);
    let source = (folder.to_string(), Some(1u64), open(&folder).portable_fingerprint().unwrap());
    let run = |bands: (usize, usize), rows: (u64, u64), chosen: u32| {
        let sketch = (1u8, bands);
        let task = tatami_dataset::MessageKind::DedupeTask.encode(&(&source, "text", sketch, rows, Some(vec![chosen])));
        TaskRunner::default().run(&task.unwrap(), &Resources::default())
    };
    assert!(!run((4, 2), (0, 2), 1).unwrap().is_empty());
    for refused in [run((4, 0), (0, 2), 1), run((4, 2), (u64::MAX, 2), 1), run((4, 2), (0, 2), u32::MAX)] {
        assert_eq!(refused.unwrap_err().message(), "a worker was given a damaged task");
    }
}

#[test]
fn a_cancelled_job_commits_nothing() {
    let folder = stored(&[Page::new(1, "a"), Page::new(2, "a")], 1);
    let source = open(&folder);
    source.resources().cancel.cancel();
    assert_eq!(tatami::dedupe(&source, &near(0.8), DedupeAction::Delete).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(open(&folder).version(), Some(1));
}
