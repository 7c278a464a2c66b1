//! The limit is the process's, so its test has a process of its own.

#![allow(clippy::unwrap_used)]

use tatami_storage::{Location, set_cache_limit};

const BLOCKS: u64 = 200;

#[test]
fn remote_blocks_are_kept_only_within_the_limit() {
    let file = Location::in_memory("blocks").seemingly_remote();
    let mut output = file.create(false).unwrap();
    let blocks: Vec<_> = (0..BLOCKS).map(|_| output.write_block(&[7; 4096]).unwrap()).collect();
    output.commit().unwrap();
    let object = file.open().unwrap();
    let reads_of_a_pass = || {
        let before = object.io().reads;
        for &block in &blocks {
            assert_eq!(object.read_block(block).unwrap(), [7; 4096][..]);
        }
        object.io().reads - before
    };
    assert_eq!([reads_of_a_pass(), reads_of_a_pass()], [BLOCKS, 0]);
    set_cache_limit(0);
    assert_eq!([reads_of_a_pass(), reads_of_a_pass()], [BLOCKS, BLOCKS]);
}
