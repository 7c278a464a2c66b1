//! What has been loaded of one group's statistics, and what it says of some of the group's rows.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use hashbrown::HashMap;
use tatami_expr::{Bounds, ColumnPath, Evidence, Verdict};

use super::Skip;
use super::task::FileScan;
use crate::bloom::FILTER_ROWS;
use crate::layout::index;
use crate::read::{ChunkMap, TileEntry};
use crate::zones::Zones;

/// With more values than this, some would pass nearly every filter by chance.
const MAX_PROBES: usize = 1000;

/// Grows as pruning goes on. Its lists follow the scan's filtered columns.
#[derive(Default)]
pub(super) struct GroupEvidence {
    pub group: usize,
    pub entries: Vec<TileEntry>,
    /// For a filtered column's place and a hash, which of the bloom filters may hold it.
    pub probes: HashMap<(usize, u64), Vec<bool>>,
    /// The probes that were wanted and not at hand.
    pub wanted: RefCell<Vec<(usize, u64)>>,
    pub zones: Vec<(Arc<ChunkMap>, Arc<Zones>)>,
}

impl GroupEvidence {
    /// Whether the sort key's bounds, as far as they are known, rule the whole group out.
    pub fn is_outside_key_bounds(&self, scan: &FileScan) -> bool {
        let view =
            EvidenceView { scan, known: self, rows: &(0..scan.reader.rows_in(self.group)), using: Skip::KeyIndex };
        scan.filters_key() && scan.conjuncts.iter().any(|conjunct| conjunct.test(&view) == Verdict::Never)
    }

    /// The verdict on each conjunct for `rows`, or the cheapest reason why none of them passes.
    pub fn judge(&self, scan: &FileScan, rows: &Range<usize>) -> Result<Vec<Verdict>, Skip> {
        let verdicts = |using| {
            let view = EvidenceView { scan, known: self, rows, using };
            let verdicts = scan.conjuncts.iter().map(|conjunct| conjunct.test(&view));
            verdicts.map(|verdict| (verdict != Verdict::Never).then_some(verdict)).collect::<Option<Vec<_>>>()
        };
        let in_file = scan.in_file(self.group, rows);
        let is_asked =
            scan.request.rows.as_ref().is_none_or(|asked| asked.start.max(in_file.start) < asked.end.min(in_file.end));
        let selection = scan.request.selection.as_ref();
        if !is_asked || selection.is_some_and(|selection| !selection.slice(index(in_file.start), rows.len()).has_true())
        {
            return Err(Skip::Excluded);
        }
        verdicts(Skip::Excluded).ok_or_else(|| {
            let mut reasons =
                [Skip::KeyIndex, Skip::ZoneMap, Skip::Bloom].into_iter().skip(usize::from(!scan.filters_key()));
            reasons.find(|&using| verdicts(using).is_none()).unwrap_or(Skip::Excluded)
        })
    }
}

/// The evidence of the kind `using`, and of the kinds before it.
struct EvidenceView<'a> {
    scan: &'a FileScan,
    known: &'a GroupEvidence,
    rows: &'a Range<usize>,
    using: Skip,
}

impl Evidence for EvidenceView<'_> {
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds> {
        let reader = &self.scan.reader;
        let known = self.known;
        let is_key = reader.sort_key() == Some(path.column);
        if self.using == Skip::KeyIndex && !is_key {
            return None;
        }
        let (place, number) = self.scan.place_of(path)?;
        if let Some((chunk, zones)) = known.zones.get(place)
            && let ChunkMap::Pages(pages) = &**chunk
            && let page = pages.of_row(self.rows.start)
            && self.rows.end <= pages.ends[page]
            && let Some(zone) = zones.get(page)
        {
            return zone.get(number).cloned();
        }
        match known.entries.get(place) {
            Some(entry) => entry.bounds.get(number).cloned(),
            None => is_key.then(|| reader.footer().key_bounds[known.group / reader.footer().tiling.groups].clone()),
        }
    }

    fn may_contain(&self, path: &ColumnPath, hashes: &[u64]) -> bool {
        let Some((place, 0)) = self.scan.place_of(path) else { return true };
        let has_bloom = self.known.entries.get(place).is_some_and(|entry| entry.bloom.is_some());
        if !has_bloom || hashes.len() > MAX_PROBES || matches!(self.using, Skip::KeyIndex | Skip::ZoneMap) {
            return true;
        }
        let filters = self.rows.start / FILTER_ROWS..self.rows.end.div_ceil(FILTER_ROWS);
        let may_hold = |&hash: &u64| match self.known.probes.get(&(place, hash)) {
            Some(answers) => answers[filters.clone()].contains(&true),
            None => {
                self.known.wanted.borrow_mut().push((place, hash));
                true
            }
        };
        // Not `any`, which would stop before every missing probe is noted as wanted.
        hashes.iter().filter(|hash| may_hold(hash)).count() > 0
    }

    fn matched(&self, slot: usize) -> Verdict {
        if self.using != Skip::Excluded {
            return Verdict::Maybe;
        }
        let first = self.scan.in_file(self.known.group, self.rows).start;
        match self.scan.request.sets[slot].slice(index(first), self.rows.len()).count_set_bits() {
            0 => Verdict::Never,
            all if all == self.rows.len() => Verdict::Always,
            _ => Verdict::Maybe,
        }
    }
}
