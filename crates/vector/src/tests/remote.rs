//! Searches of a store on which every read is a round trip.

use std::io::Write;

use tatami_storage::{Location, PagedWriter};

use super::*;

#[test]
fn a_cold_search_takes_three_round_trips_and_finds_what_a_local_one_does() {
    const ROWS: usize = 30_000;
    let mut topics = Topics::new(256);
    let (head, body) = write(builder(Metric::Cosine), &topics.rows(ROWS));
    let local = Index::open(Paged::from_bytes(&body).unwrap(), &head).unwrap();
    let file = Location::in_memory("folder").join("index");
    let mut output = file.create(false).unwrap();
    let mut writer = PagedWriter::new(&mut output);
    writer.write_all(&body).unwrap();
    let extent = writer.finish().unwrap();
    output.commit().unwrap();

    let resources = Resources::default();
    let bitmaps = [2, 100, 2000].map(|step| bitmap(ROWS, |row| row % step == 0));
    for (number, vector) in topics.queries(16).iter().enumerate() {
        let query = Query::new(vector, Metric::Cosine).unwrap();
        let allowed = bitmaps.get(number % 4).map(Vec::as_slice);
        let hits = |index| {
            let search = Search::new(&query, &[Segment { index, first_row: 0, allowed }], 10, &resources).unwrap();
            search.run().unwrap().neighbours
        };
        let paged = Paged::new(file.seemingly_remote().open().unwrap(), extent).unwrap();
        let remote = Index::open(paged.clone(), &head).unwrap();
        let opened = paged.io();
        assert_eq!(hits(&remote), hits(&local));
        let cold = paged.io();
        assert!((cold - opened).round_trips <= 3, "{:?}", cold - opened);
        assert!(allowed.is_some() || cold.bytes_read < remote.bytes() / 2, "{cold:?}");
        hits(&remote);
        assert_eq!(paged.io(), cold);
    }
}
