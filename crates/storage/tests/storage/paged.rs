use std::io::Write;

use tatami_runtime::{ErrorKind, Resources};
use tatami_storage::{Extent, Location, Paged, PagedWriter, set_cache_limit};

use crate::{noise, on_every_store};

fn write(file: &Location, content: &[u8]) -> Extent {
    let mut output = file.create(true).unwrap();
    output.append(b"odd").unwrap();
    let mut writer = PagedWriter::new(&mut output);
    content.chunks(9001).for_each(|piece| writer.write_all(piece).unwrap());
    let extent = writer.finish().unwrap();
    assert_eq!(output.commit().unwrap().size, extent.offset + extent.stored_length());
    extent
}

#[test]
fn racing_views_show_the_content_while_the_cache_overflows() {
    set_cache_limit(400_000);
    on_every_store(|folder| {
        for length in [0, 1, 4096, 64 * 4096, 700_001] {
            let (file, content) = (folder.join(&length.to_string()), noise(length));
            let extent = write(&file, &content);
            let paged = Paged::new(file.open().unwrap(), extent).unwrap();
            paged.verify(&Resources::default()).unwrap();
            let read = |seed| {
                let mut random = fastrand::Rng::with_seed(seed);
                for longest in [0, 9, 5000, 300_000].repeat(5) {
                    let start = random.usize(..=length);
                    let end = length.min(start + random.usize(..=longest));
                    assert!(paged.view().get(start as u64..end as u64)? == &content[start..end]);
                    assert!(paged.read(start as u64..end as u64)? == content[start..end]);
                }
                Ok(())
            };
            Resources { threads: 4, ..Resources::default() }.map(0..4, read).unwrap();
            assert_eq!(paged.view().get(0..length as u64 + 1).unwrap_err().kind(), ErrorKind::Corrupt);
        }
    });
}

#[test]
fn what_is_prefetched_is_not_read_again() {
    on_every_store(|folder| {
        let file = folder.join("paged");
        let extent = write(&file, &noise(390_000));
        let object = file.open().unwrap();
        let view = Paged::new(object.clone(), extent).unwrap().view();
        let ranges = [380_000..390_000, 5..6, 200_000..210_000];
        assert!(!view.is_loaded(&ranges));
        view.prefetch(&ranges).unwrap();
        assert!(view.is_loaded(&ranges));
        let before = object.io();
        assert!(ranges.iter().all(|range| view.get(range.clone()).is_ok()));
        assert_eq!(object.io(), before);
        assert!(!object.is_remote() || before.round_trips == 1);
        assert_eq!(view.get(0..8).unwrap().as_ptr().addr() % 4096, 0);
    });
}

#[test]
fn damage_fails_only_the_chunk_that_holds_it() {
    let file = Location::in_memory("paged");
    let extent = write(&file, &noise(10_000));
    let stored = file.read().unwrap();
    for position in [4103, 6000, 8202] {
        let mut damaged = stored.to_vec();
        damaged[position] ^= 1;
        let paged = Paged::new(file.write(&damaged, true).unwrap().open().unwrap(), extent).unwrap();
        let view = paged.view();
        assert_eq!([0..4096, 4095..4097, 8192..10_000].map(|range| view.get(range).is_ok()), [true, false, true]);
        assert!(paged.verify(&Resources::default()).is_err());
    }
    assert!(Paged::new(file.open().unwrap(), Extent { length: u64::MAX, ..extent }).is_err());
}

#[test]
fn a_section_in_steady_use_moves_once_and_its_old_views_stay_right() {
    if crate::disk::is_alone("paged::a_section_in_steady_use_moves_once_and_its_old_views_stay_right") {
        let content = noise(5_000_001);
        let paged = Paged::from_bytes(&content).unwrap();
        let first = paged.view();
        let mut homes = Vec::new();
        for start in (0..5_000_000).step_by(5000) {
            for view in [&paged.view(), &first] {
                assert_eq!(view.get(start as u64..start as u64 + 9).unwrap(), &content[start..start + 9]);
            }
            homes.push(paged.view().get(0..1).unwrap().as_ptr());
        }
        homes.dedup();
        assert_eq!(homes.len(), 2);
    }
}
