use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use tatami_runtime::{ErrorKind, Resources};
use tatami_storage::{Call, Extent, Fault, Location, Paged, PagedWriter, set_cache_limit};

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
fn threads_that_want_the_same_remote_chunks_fetch_them_once() {
    if !crate::disk::is_alone("paged::threads_that_want_the_same_remote_chunks_fetch_them_once") {
        return;
    }
    let (file, content) = (Location::in_memory("paged").seemingly_remote(), noise(100_000));
    let extent = write(&file, &content);
    for failed_reads in [0, 1] {
        let reads = AtomicUsize::new(0);
        let slow = file.intercept(move |call, _| {
            std::thread::sleep(Duration::from_millis(50));
            (call == Call::Read && reads.fetch_add(1, Relaxed) < failed_reads).then_some(Fault::Refused)
        });
        let object = slow.open().unwrap();
        let paged = Paged::new(object.clone(), extent).unwrap();
        let is_right = |_| Ok(paged.view().get(0..100_000).is_ok_and(|bytes| bytes == content));
        let answers = Resources { threads: 8, ..Resources::default() }.map(0..8, is_right).unwrap();
        // One thread's failure is not that of the others, who then read for themselves.
        assert_eq!(answers.iter().filter(|&&right| !right).count(), failed_reads);
        assert!(failed_reads > 0 || object.io().bytes_read == extent.stored_length());
    }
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
fn borrowed_bytes_stay_while_their_chunks_are_evicted() {
    if crate::disk::is_alone("paged::borrowed_bytes_stay_while_their_chunks_are_evicted") {
        let content = noise(5_000_001);
        let paged = Paged::from_bytes(&content).unwrap();
        let first = paged.view();
        let mut borrowed = Vec::new();
        for start in (0..5_000_000).step_by(5000) {
            if start == 3_000_000 {
                set_cache_limit(100_000);
            }
            assert_eq!(paged.view().get(start as u64..start as u64 + 9).unwrap(), &content[start..start + 9]);
            if start % 50_000 == 0 {
                borrowed.push((start, first.get(start as u64..start as u64 + 9).unwrap()));
            }
        }
        assert!(borrowed.iter().all(|&(start, bytes)| bytes == &content[start..start + 9]));
    }
}

#[test]
fn pages_in_use_stay_while_others_pass_through_the_cache() {
    if crate::disk::is_alone("paged::pages_in_use_stay_while_others_pass_through_the_cache") {
        set_cache_limit(1_000_000);
        let file = Location::in_memory("paged");
        let extent = write(&file, &noise(4_000_000));
        let [hot_file, cold_file] = [(); 2].map(|()| file.open().unwrap());
        let [hot, cold] = [&hot_file, &cold_file].map(|object| Paged::new(object.clone(), extent).unwrap());
        for start in (0..4_000_000).step_by(20_000).cycle().take(400) {
            hot.view().get(0..400_000).unwrap();
            cold.view().get(start..start + 20_000).unwrap();
        }
        assert!(hot_file.io().bytes_read < 410_000);
        // Of the second pass, no more than the limit can have been in memory.
        assert!(cold_file.io().bytes_read > 7_000_000);
    }
}
