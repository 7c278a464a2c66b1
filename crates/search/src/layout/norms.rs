//! Norms: how many tokens each field of each row has, rounded to a code of one byte.
#![expect(clippy::cast_possible_truncation, reason = "codes index a table of 256, and rows fit 32 bits")]

/// The code of a length past the table. Such lengths are listed one by one, in the head.
const OVERFLOW: u8 = 255;

/// The length that each code stands for. Steps of a seventeenth round by less than 3%.
static TABLE: [u32; 256] = {
    let mut table = [0; 256];
    let mut code = 1;
    while code < table.len() {
        let step = table[code - 1] / 17;
        table[code] = table[code - 1] + if step == 0 { 1 } else { step };
        code += 1;
    }
    table
};

/// The same for scoring. No posting has length 0, and raising it keeps a division from meeting zero.
static FLOATS: [f32; 256] = {
    let mut floats = [1.0; 256];
    let mut code = 1;
    while code < floats.len() {
        floats[code] = TABLE[code] as f32;
        code += 1;
    }
    floats
};

fn code_of(tokens: u32) -> u8 {
    match TABLE.partition_point(|&length| length < tokens) {
        256 => OVERFLOW,
        above @ 1.. if tokens - TABLE[above - 1] < TABLE[above] - tokens => (above - 1) as u8,
        above => above as u8,
    }
}

/// The norms of one field, as they are stored.
#[derive(Clone, Copy)]
pub(crate) struct NormCodes<'a> {
    pub codes: &'a [u8],
    /// The row and the exact length of each row whose code is [`OVERFLOW`], ascending.
    pub overflows: &'a [(u32, u32)],
}

impl NormCodes<'_> {
    pub(crate) fn get(&self, row: u32) -> u32 {
        match self.codes.get(row as usize).copied().unwrap_or(0) {
            OVERFLOW if let Ok(at) = self.overflows.binary_search_by_key(&row, |overflow| overflow.0) => {
                self.overflows[at].1
            }
            code => TABLE[usize::from(code)],
        }
    }

    /// Puts each row's length, or 1 if that is more, in `out`.
    #[inline(always)]
    pub(crate) fn gather(&self, rows: &[u32], out: &mut [f32]) {
        if self.overflows.is_empty() {
            for (&row, out) in rows.iter().zip(out) {
                *out = FLOATS[usize::from(self.codes.get(row as usize).copied().unwrap_or(0))];
            }
        } else {
            rows.iter().zip(out).for_each(|(&row, out)| *out = self.get(row).max(1) as f32);
        }
    }
}

/// The norms of all fields, for an index that is being written.
#[derive(Clone, Debug)]
pub(crate) struct Norms(Vec<FieldNorms>);

#[derive(Clone, Debug, Default)]
struct FieldNorms {
    codes: Vec<u8>,
    overflows: Vec<(u32, u32)>,
}

impl Norms {
    pub(crate) fn new(fields: usize) -> Self {
        Self(vec![FieldNorms::default(); fields])
    }

    /// A copy of the stored norms of each field.
    pub(crate) fn from_codes<'a>(fields: impl Iterator<Item = NormCodes<'a>>) -> Self {
        Self(fields.map(|field| FieldNorms { codes: field.codes.into(), overflows: field.overflows.into() }).collect())
    }

    /// Adds the next row's length in `field`. A length that was rounded before stays as it is.
    pub(crate) fn push(&mut self, field: usize, tokens: u32) {
        let field = &mut self.0[field];
        let code = code_of(tokens);
        if code == OVERFLOW {
            field.overflows.push((field.codes.len() as u32, tokens));
        }
        field.codes.push(code);
    }

    /// Adds the rows of `other`.
    pub(crate) fn append(&mut self, other: &Self) {
        for (field, other) in self.0.iter_mut().zip(&other.0) {
            let first = field.codes.len() as u32;
            field.overflows.extend(other.overflows.iter().map(|&(row, tokens)| (first.wrapping_add(row), tokens)));
            field.codes.extend_from_slice(&other.codes);
        }
    }

    pub(crate) fn rows(&self) -> usize {
        self.0.first().map_or(0, |field| field.codes.len())
    }

    /// The rounded length.
    pub(crate) fn get(&self, row: u32, field: usize) -> u32 {
        self.field(field).get(row)
    }

    pub(crate) fn field(&self, field: usize) -> NormCodes<'_> {
        NormCodes { codes: &self.0[field].codes, overflows: &self.0[field].overflows }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_length_is_kept_within_three_percent_and_rounds_once() {
        let edges = TABLE.windows(2).flat_map(|pair| [0, 1].map(|up| pair[0].midpoint(pair[1]) + up));
        for tokens in (0..2000).chain(edges).chain([50_000_000, u32::MAX]) {
            let mut norms = Norms::new(1);
            norms.push(0, tokens);
            let rounded = norms.get(0, 0);
            assert!(f64::from(rounded.abs_diff(tokens)) <= 0.03 * f64::from(tokens), "{tokens} became {rounded}");
            let mut again = Norms::new(1);
            again.push(0, rounded);
            norms.append(&again);
            let mut floats = [0.0; 2];
            norms.field(0).gather(&[0, 1], &mut floats);
            assert_eq!(floats, [rounded.max(1) as f32; 2]);
        }
    }
}
