//! Fingerprints at offsets that the text itself chooses, so that equal passages get equal ones wherever they stand.
#![expect(clippy::cast_possible_truncation, reason = "a value has under 2 GiB")]

const BLOCK: usize = 64;
const MIX: u64 = 0x9E37_79B9_7F4A_7C15;

/// Shows `visit` about one offset in `EVERY`, with a fingerprint of the `WINDOW` bytes that start there.
#[inline]
pub fn fingerprints<const WINDOW: usize, const EVERY: usize>(text: &[u8], mut visit: impl FnMut(u32, u32)) {
    let mut start = 0;
    while let Some(block) = text.get(start..start + BLOCK + WINDOW.max(8)) {
        let mut anchors = anchors::<EVERY>(block);
        // Text that repeats itself closely could otherwise have a fingerprint on every byte.
        for _ in 0..2 + 2 * BLOCK / EVERY {
            if anchors == 0 {
                break;
            }
            let offset = anchors.trailing_zeros() as usize;
            let limbs = block[offset..offset + WINDOW].chunks(8).map(|bytes| {
                let mut limb = [0; 8];
                limb[..bytes.len()].copy_from_slice(bytes);
                u64::from_le_bytes(limb)
            });
            let hash = limbs.fold(0u64, |hash, limb| (hash.rotate_left(29) ^ limb).wrapping_mul(MIX));
            visit((start + offset) as u32, (hash >> 32) as u32);
            anchors &= anchors - 1;
        }
        start += BLOCK;
    }
}

/// A bit for each of the block's offsets at which a cheap hash of the next bytes is a multiple of `EVERY`. It is
/// written so that it compiles to vector code.
#[inline]
fn anchors<const EVERY: usize>(block: &[u8]) -> u64 {
    let mut flags = [0u8; BLOCK];
    let block = &block[..BLOCK + 8];
    for (at, flag) in flags.iter_mut().enumerate() {
        let low = block[at].wrapping_mul(2) ^ block[at + 2];
        let hash = low.wrapping_mul(4).wrapping_add(block[at + 3]).wrapping_mul(2) ^ block[at + 5] ^ block[at + 1];
        *flag = u8::from(usize::from(hash.wrapping_add(low).wrapping_add(0x35)) % EVERY == 0);
    }
    // The multiplication collects the lowest bit of each of eight bytes in the top byte.
    let gathered =
        flags.as_chunks().0.iter().map(|&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080));
    gathered.rfold(0, |bits, eight| bits << 8 | eight >> 56)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_passage_has_the_same_marks_wherever_it_stands() {
        let mut rng = fastrand::Rng::with_seed(1);
        let passage: Vec<u8> = (0..20_000).map(|_| rng.u8(b' '..b'z')).collect();
        let found = |shift: usize| {
            let mut found = Vec::new();
            fingerprints::<32, 128>(&[&vec![0; shift], &passage[..], &[0; 128]].concat(), |offset, print| {
                found.extend((offset as usize).checked_sub(shift).map(|offset| (offset, print)));
            });
            found
        };
        let here = found(0);
        let there = found(37);
        assert!((100..220).contains(&here.len()), "{}", here.len());
        assert!(here.iter().filter(|visit| there.contains(visit)).count() * 10 > here.len() * 9);
    }
}
