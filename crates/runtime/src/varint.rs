//! Unsigned LEB128: seven bits a byte, lowest first, with the top bit set on every byte but the last.

/// Appends `value` to `out`.
#[inline]
pub fn write(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value.to_le_bytes()[0] | 0x80);
        value >>= 7;
    }
    out.push(value.to_le_bytes()[0]);
}

/// Takes a number from the front of `bytes`. `None` if they end within it, or if it is longer than ten bytes.
#[inline(always)]
pub fn read(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_have_their_known_bytes() {
        let longest = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1];
        for (value, bytes) in
            [(0, &[0][..]), (127, &[0x7f]), (128, &[0x80, 1]), (300, &[0xac, 2]), (u64::MAX, &longest)]
        {
            let mut written = Vec::new();
            write(&mut written, value);
            assert_eq!(written, bytes);

            written.push(9);
            let mut rest = written.as_slice();
            assert_eq!(read(&mut rest), Some(value));
            assert_eq!(rest, [9]);
        }
    }

    #[test]
    fn a_cut_or_endless_number_is_refused() {
        for mut bytes in [&[][..], &[0x80], &[0x80; 11]] {
            assert_eq!(read(&mut bytes), None);
        }
    }
}
