//! Binary and exponential search over numbers, with a test that may fail.

use std::ops::Range;

use tatami_runtime::Result;

/// The first number of `range` for which `holds` is false, given that it is false for all after it too.
pub(crate) fn partition_point(mut range: Range<u64>, holds: impl Fn(u64) -> Result<bool>) -> Result<u64> {
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        range = if holds(middle)? { middle + 1..range.end } else { range.start..middle };
    }
    Ok(range.start)
}

/// The first number from `start` on for which `holds` is false, in steps that grow with its distance.
pub(crate) fn gallop(start: u64, holds: impl Fn(u64) -> Result<bool>) -> Result<u64> {
    let mut unknown = start..start;
    while holds(unknown.end)? {
        unknown = unknown.end + 1..unknown.end + (unknown.end - start) + 1;
    }
    partition_point(unknown, holds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn galloping_finds_the_first_failure() {
        for (start, end) in (0..20).flat_map(|start| (start..70).map(move |end| (start, end))) {
            assert_eq!(gallop(start, |number| Ok(number < end)).unwrap(), end);
        }
    }
}
