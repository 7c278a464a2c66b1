//! How many round trips a cold search takes.

use std::io::Write;

use fastrand::Rng;
use tatami_runtime::Resources;
use tatami_storage::{Location, Paged, PagedWriter};

use super::corpus::{Text, parse, query, segments, top};
use crate::{Index, IndexSpec, Ranking, Search, Tradeoff};

#[test]
fn a_cold_search_takes_two_round_trips_and_a_third_for_prefixes() {
    let spec = IndexSpec::parse("body,title^2").unwrap();
    let mut text = Text::random(1, 4000, 2);
    for (row, fields) in text.0.iter_mut().enumerate() {
        fields[0].push((0..8).map(|at| format!("w{}x{row}y{at} ", row % 400)).collect());
    }
    let (head, body) = text.build(&spec, 0..4000, Tradeoff::Speed);
    let location = Location::in_memory("index").seemingly_remote();
    let mut output = location.create(false).unwrap();
    let mut writer = PagedWriter::new(&mut output);
    writer.write_all(&body).unwrap();
    let extent = writer.finish().unwrap();
    output.commit().unwrap();
    let local = [Index::open(Paged::from_bytes(&body).unwrap(), &head).unwrap()];

    let random = &mut Rng::with_seed(2);
    let resources = Resources::default();
    for _ in 0..25 {
        let text = query(random, &spec, 2);
        let object = location.open().unwrap();
        let indexes = [Index::open(Paged::new(object.clone(), extent).unwrap(), &head).unwrap()];
        let query = parse(&text, &spec);
        let remote = segments(&indexes);
        let opened = object.io().round_trips;

        let search = Search::new(&query, &remote, &resources).unwrap();
        if random.bool() {
            search.count().unwrap();
        } else {
            assert_eq!(search.top(&Ranking::default()).unwrap(), top(&text, &segments(&local), 10));
        }
        let round_trips = object.io().round_trips - opened;
        assert!(round_trips <= 2 + u64::from(text.contains(['*', '~'])), "{text} took {round_trips}");
    }
}
