//! libFuzzer, on the target that `TATAMI_FUZZ_TARGET` names. One program serves them all, so that there is one link.
#![no_main]

use std::sync::LazyLock;

use tatami_fuzz::Target;

static TARGET: LazyLock<Target> = LazyLock::new(|| {
    // libFuzzer ends at any panic, even one in Parquet's library that becomes an error.
    tatami_formats::silence_caught_panics();
    Target::named(&std::env::var("TATAMI_FUZZ_TARGET").unwrap_or_default())
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| drop((TARGET.run)(input)));

// One change in four puts a varint at the edge of some width in place of another, which is what breaks sizes and
// offsets, and which libFuzzer's own changes seldom do.
libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let mut random = fastrand::Rng::with_seed(seed.into());
    let start = random.usize(..=size);
    let edge = (u64::MAX >> random.choice([0, 0, 1, 3, 24, 32, 32, 33, 40, 48, 56, 63]).unwrap_or(0)) - random.u64(..2);
    if random.u8(..4) == 0
        && let Ok((_, rest)) = postcard::take_from_bytes::<u64>(&data[start..size])
        && let Ok(varint) = postcard::to_stdvec(&edge.wrapping_add(random.u64(..2)))
        && let changed = [&data[..start], &varint, rest].concat()
        && changed.len() <= max_size
    {
        data[..changed.len()].copy_from_slice(&changed);
        return changed.len();
    }
    libfuzzer_sys::fuzzer_mutate(data, size, max_size)
});
