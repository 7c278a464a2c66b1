use std::io::Read;

use tatami_runtime::ErrorKind;
use tatami_storage::{Block, Call, Entry, Fault, Location};

use crate::{noise, on_every_store};

fn names(folder: &Location, entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.location.as_str()[folder.as_str().len() + 1..].to_owned()).collect()
}

#[test]
fn ranges_come_back_in_the_order_asked_in_one_round_trip() {
    on_every_store(|folder| {
        let content = noise(300_000);
        let object = folder.join("a b+ü%20.bin").write(&content, false).unwrap().open().unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let mut ranges: Vec<_> =
            (0..40).map(|_| random.u64(..299_000)).map(|start| start..start + start % 999).collect();
        ranges.extend([7..7, 299_999..300_000, 0..10, 10..20, 5..15]);
        for (range, bytes) in ranges.iter().zip(object.read_many(&ranges).unwrap()) {
            assert_eq!(bytes, content[range.start as usize..range.end as usize]);
        }
        assert_eq!(object.io().round_trips, 1);
        assert_eq!(object.read_many(&[0..u64::MAX]).unwrap_err().kind(), ErrorKind::Corrupt);

        let mut streamed = Vec::new();
        object.stream().unwrap().read_to_end(&mut streamed).unwrap();
        assert_eq!(streamed, content);
    });
}

#[test]
fn a_tail_may_be_longer_than_the_file() {
    on_every_store(|folder| {
        for length in [0, 5, 50] {
            let (file, content) = (folder.join(&length.to_string()), noise(length));
            file.write(&content, false).unwrap();
            let object = file.open().unwrap();
            assert_eq!(object.read_tail(10).unwrap(), content[length.saturating_sub(10)..]);
            assert_eq!((object.size().unwrap(), file.read().unwrap().to_vec()), (length as u64, content));
        }
        assert_eq!(folder.join("missing").read().unwrap_err().kind(), ErrorKind::NotFound);
    });
}

#[test]
fn a_block_with_the_wrong_checksum_is_refused() {
    on_every_store(|folder| {
        let mut output = folder.join("blocks").create(false).unwrap();
        let blocks = [b"one".as_slice(), b"", b"three"].map(|bytes| output.write_block(bytes).unwrap());
        let object = output.commit().unwrap().open().unwrap();
        assert_eq!(object.read_block(blocks[2]).unwrap(), "three");
        assert_eq!(object.read_blocks(&blocks).unwrap(), ["one", "", "three"]);
        assert_eq!(object.read_block(Block { offset: 1, ..blocks[0] }).unwrap_err().kind(), ErrorKind::Corrupt);
    });
}

#[test]
fn of_two_outputs_to_one_name_the_first_commit_wins() {
    on_every_store(|folder| {
        // The larger is sent to a bucket in parts.
        for length in [100, 9 << 20] {
            let (file, content) = (folder.join(&length.to_string()), noise(length));
            let [mut first, mut second, mut dropped] = [(); 3].map(|()| file.create(false).unwrap());
            first.append(&content).unwrap();
            [&mut second, &mut dropped].into_iter().for_each(|output| output.append(&content[1..]).unwrap());
            drop(dropped);
            assert_eq!(file.stat().unwrap(), None);
            let entry = first.commit().unwrap();
            assert_eq!(second.commit().unwrap_err().kind(), ErrorKind::AlreadyExists);
            assert_eq!(file.create(false).err().unwrap().hint().as_deref(), Some("`replace: true` replaces it"));
            assert!(entry.open().unwrap().read_range(0..entry.size).unwrap() == content);
        }
        assert_eq!(names(folder, &folder.list().unwrap()), ["100", "9437184"]);
    });
}

#[test]
fn an_output_that_lost_a_write_cannot_commit() {
    on_every_store(|folder| {
        let file = folder.intercept(|call, _| (call == Call::Write).then_some(Fault::ReplyLost)).join("a");
        let mut output = file.create(false).unwrap();
        assert!(output.append(&noise(1 << 20)).is_err());
        assert!(output.commit().is_err());
        assert_eq!(folder.list().unwrap(), []);
    });
}

#[test]
fn a_replaced_file_is_not_taken_for_the_listed_one() {
    on_every_store(|folder| {
        let file = folder.join("a");
        file.write(b"old", false).unwrap();
        let listed = folder.list().unwrap().remove(0);
        let object = listed.open().unwrap();
        object.check_unchanged().unwrap();
        file.write(b"newer", true).unwrap();
        assert_eq!(listed.open().and_then(|object| object.read_range(0..3)).unwrap_err().kind(), ErrorKind::Corrupt);
        assert_eq!(object.check_unchanged().unwrap_err().kind(), ErrorKind::Corrupt);
    });
}

#[test]
fn listings_and_globs_are_in_name_order() {
    on_every_store(|folder| {
        let all = [".hidden.a", "x-1.a", "x/1.a", "x/deep/2.a", "y/1.b", "z.a"];
        folder.join("x/deep").create_folder().unwrap();
        folder.join("y").create_folder().unwrap();
        all.iter().for_each(|name| drop(folder.join(name).write(b"-", false).unwrap()));
        assert_eq!(names(folder, &folder.list().unwrap()), all);
        assert_eq!(folder.join("x").stat().unwrap(), None);

        let glob = |pattern| names(folder, &folder.join(pattern).glob().unwrap());
        assert_eq!(glob("*.a"), ["x-1.a", "z.a"]);
        assert_eq!(glob("*/1.{a,b}"), ["x/1.a", "y/1.b"]);
        assert_eq!(glob("?/deep/2.a"), ["x/deep/2.a"]);
        assert_eq!(glob("**/*.a"), ["x-1.a", "x/1.a", "x/deep/2.a", "z.a"]);
        assert_eq!(glob("z.a*"), ["z.a"]);
        assert_eq!(glob(".h*"), [".hidden.a"]);
        assert!(glob("none/*").is_empty());

        folder.store().delete(&[folder.join("z.a"), folder.join("missing")]).unwrap();
        assert_eq!(glob("*.a"), ["x-1.a"]);
    });
}

#[test]
fn any_name_is_listed_and_found_as_it_was_written() {
    on_every_store(|folder| {
        let all = ["a b", "a#?b", "a%2Fb", "a&=<b>", "a+b", "a[1]", "ü书"];
        all.iter().for_each(|name| drop(folder.join(name).write(name.as_bytes(), false).unwrap()));
        let listed = folder.list().unwrap();
        assert_eq!(names(folder, &listed), all);
        assert_eq!(listed.iter().map(|entry| entry.location.read().unwrap()).collect::<Vec<_>>(), all);
        assert_eq!(names(folder, &folder.join("a+*").glob().unwrap()), ["a+b"]);
        if folder.is_remote() {
            assert_eq!(names(folder, &folder.join("a[1]").glob().unwrap()), ["a[1]"]);
        }
        folder.store().delete(&listed.into_iter().map(|entry| entry.location).collect::<Vec<_>>()).unwrap();
        assert_eq!(folder.list().unwrap(), []);
    });
}
