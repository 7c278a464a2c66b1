//! Statistics of stretches of rows: their bounds, also in the fields of structs, and whether they ascend.

use std::ops::Range;

use arrow::array::ArrayRef;
use tatami_expr::{Bounds, ColumnPath, Keys, compare_keys};
use tatami_runtime::Result;

/// For each page, the bounds of each path.
pub(crate) type Zones = Vec<Vec<Bounds>>;

/// The stretches of `parts` that make up `rows` of them all.
pub(crate) fn slices(parts: &[ArrayRef], rows: Range<usize>) -> impl Iterator<Item = ArrayRef> {
    let placed = parts.iter().scan(0, |next, part| Some((std::mem::replace(next, *next + part.len()), part)));
    placed.take_while(move |&(start, _)| start < rows.end).filter_map(move |(start, part)| {
        let within = rows.start.saturating_sub(start)..part.len().min(rows.end - start);
        (!within.is_empty()).then(|| part.slice(within.start, within.len()))
    })
}

/// The zones of pages with these numbers of rows.
pub(crate) fn measure(parts: &[ArrayRef], page_rows: impl IntoIterator<Item = usize>) -> Result<Zones> {
    let paths = parts.first().map(|part| ColumnPath::all(0, part.data_type())).unwrap_or_default();
    let (mut parts, mut skipped) = (parts, 0);
    let mut zones = Vec::new();
    for rows in page_rows {
        let mut zone = vec![Bounds::default(); paths.len()];
        for slice in slices(parts, skipped..skipped + rows) {
            for (bounds, path) in zone.iter_mut().zip(&paths) {
                bounds.merge(&Bounds::of(&path.select(&slice)?));
            }
        }
        zones.push(zone);
        skipped += rows;
        while let Some((part, rest)) = parts.split_first().filter(|(part, _)| part.len() <= skipped) {
            (parts, skipped) = (rest, skipped - part.len());
        }
    }
    Ok(zones)
}

/// The bounds of each path over all pages.
pub(crate) fn overall(zones: &Zones) -> Vec<Bounds> {
    let mut all = vec![Bounds::default(); zones.first().map_or(0, Vec::len)];
    zones.iter().for_each(|zone| all.iter_mut().zip(zone).for_each(|(all, bounds)| all.merge(bounds)));
    all
}

/// Checks that keys ascend from one array to the next.
#[derive(Default)]
pub(crate) struct Ascent {
    last: Option<Option<Vec<u8>>>,
}

impl Ascent {
    /// The first row whose key is below the one before it. If there is none, the array counts as seen.
    pub fn first_descent(&mut self, array: &ArrayRef) -> Result<Option<usize>> {
        let keys = Keys::of(array)?;
        let before = |row: usize| match row {
            0 => self.last.as_ref().map(Option::as_deref),
            _ => Some(keys.get(row - 1)),
        };
        let descends = |&row: &usize| before(row).is_some_and(|before| compare_keys(before, keys.get(row)).is_gt());
        let descent = (0..keys.len()).find(descends);
        if descent.is_none() && !keys.is_empty() {
            self.last = Some(keys.get(keys.len() - 1).map(<[u8]>::to_vec));
        }
        Ok(descent)
    }
}
