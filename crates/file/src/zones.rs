//! Statistics of stretches of rows: their bounds, also in the fields of structs, and whether they ascend.

use std::ops::Range;

use arrow::array::ArrayRef;
use tatami_expr::{BOUND_BYTES, Bounds, ColumnPath, Keys, compare_keys};
use tatami_runtime::Result;

use crate::layout::index;

/// The longest bound of a sort key.
const MAX_KEY_BOUND_BYTES: usize = 512;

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
    let mut parts = parts;
    let mut skipped = 0;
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
            parts = rest;
            skipped -= part.len();
        }
    }
    Ok(zones)
}

/// The first and last key of each zone of a sort key, if it has any.
fn key_ends(parts: &[ArrayRef], zones: &Zones) -> Result<Vec<Option<[Vec<u8>; 2]>>> {
    let key = |row: usize| -> Result<Vec<u8>> {
        let keys = slices(parts, row..row + 1).next().map(|slice| Keys::of(&slice)).transpose()?;
        Ok(keys.and_then(|keys| keys.get(0).map(<[u8]>::to_vec)).unwrap_or_default())
    };
    let mut next = 0;
    let ends = |zone: &Vec<Bounds>| {
        let first = next;
        let values = index(zone[0].rows() - zone[0].nulls());
        next += index(zone[0].rows());
        (values > 0).then(|| Ok([key(first)?, key(first + values - 1)?])).transpose()
    };
    zones.iter().map(ends).collect()
}

/// Gives the zones of a sort key bounds long enough to tell each from its neighbours, however much the keys share.
pub(crate) fn sharpen(parts: &[ArrayRef], zones: &mut Zones) -> Result<()> {
    if zones.iter().all(|zone| zone[0].is_exact()) {
        return Ok(());
    }
    let ends = key_ends(parts, zones)?;
    let end = |zone: Option<usize>, end: usize| Some(&ends.get(zone?)?.as_ref()?[end]);
    let apart = |key: &Vec<u8>, neighbour: Option<&Vec<u8>>| {
        let shared = neighbour.map_or(key.len(), |other| key.iter().zip(other).take_while(|(a, b)| a == b).count());
        key.len().min((shared + 1).clamp(BOUND_BYTES, MAX_KEY_BOUND_BYTES))
    };
    for (number, (zone, own)) in zones.iter_mut().zip(&ends).enumerate() {
        if let Some([first, last]) = own {
            let min = apart(first, end(number.checked_sub(1), 1));
            let max = apart(last, end(Some(number + 1), 0));
            let range = Some((&first[..min], &last[..max]));
            zone[0] = Bounds::from_parts(parts[0].data_type(), range, zone[0].nulls(), zone[0].rows());
        }
    }
    Ok(())
}

/// Gives the measured `zones` of a sort key the `stored` bounds, of whatever length, if those hold their rows.
pub(crate) fn adopt(parts: &[ArrayRef], zones: &mut Zones, stored: &[Vec<Bounds>]) -> Result<()> {
    for ((ends, zone), stored) in key_ends(parts, zones)?.into_iter().zip(zones).zip(stored) {
        let (Some([first, last]), Some((min, max))) = (ends, stored.first().and_then(Bounds::range)) else { continue };
        let starts = |key: &[u8], bound: &[u8]| key == bound || (bound.len() >= BOUND_BYTES && key.starts_with(bound));
        if starts(&first, min) && starts(&last, max) {
            zone[0] = Bounds::from_parts(parts[0].data_type(), Some((min, max)), zone[0].nulls(), zone[0].rows());
        }
    }
    Ok(())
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
