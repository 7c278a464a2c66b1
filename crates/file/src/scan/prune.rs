//! Rules rows out level by level, loading each level only for the groups that the one before could not settle.

use std::ops::Range;

use tatami_expr::Verdict;
use tatami_runtime::Result;

use super::evidence::GroupEvidence;
use super::task::FileScan;
use super::{GroupPruning, Skip, ZonePruning};
use crate::bloom::FILTER_ROWS;
use crate::read::ChunkMap;

/// A group with rows that may pass.
pub(super) struct Survivor {
    pub group: usize,
    /// Stretches of its rows, each with the verdict on every conjunct.
    pub zones: Vec<(Range<usize>, Vec<Verdict>)>,
}

pub(super) fn prune(scan: &FileScan, groups: Range<usize>) -> Result<(Vec<GroupPruning>, Vec<Survivor>)> {
    let reader = &scan.reader;
    // The top of the key index speaks for a whole row of tiles, so most groups of a large file are never looked at.
    let mut all = Vec::new();
    let mut reports = Vec::new();
    let mut is_ruled_out = false;
    for group in groups.clone() {
        let known = GroupEvidence { group, ..GroupEvidence::default() };
        if group == groups.start || group % reader.footer().tiling.groups == 0 {
            is_ruled_out = known.is_outside_key_bounds(scan);
        }
        reports.push(GroupPruning { rows: reader.group_rows(group), skipped: Some(Skip::KeyIndex), zones: Vec::new() });
        if !is_ruled_out {
            all.push(known);
        }
    }
    let mut open: Vec<&mut GroupEvidence> = all.iter_mut().collect();
    let is_open = |known: &&mut GroupEvidence| {
        known.judge(scan, &(0..reader.rows_in(known.group))).is_ok_and(|verdicts| verdicts.contains(&Verdict::Maybe))
    };
    let chunks_of = |open: &[&mut GroupEvidence]| -> Vec<(usize, usize)> {
        open.iter().flat_map(|known| scan.filtered.iter().map(|&column| (known.group, column))).collect()
    };

    // Chunk bounds, then bloom filters, then page bounds: each is dearer to load than the last.
    open.retain(is_open);
    let mut entries = reader.entries(&chunks_of(&open))?.into_iter();
    open.iter_mut().for_each(|known| known.entries.extend(entries.by_ref().take(scan.filtered.len())));

    open.retain(is_open);
    probe_blooms(scan, &mut open)?;

    open.retain(is_open);
    let mut zones = reader.zoned_chunks(&chunks_of(&open))?.into_iter();
    open.iter_mut().for_each(|known| known.zones.extend(zones.by_ref().take(scan.filtered.len())));

    let mut survivors = Vec::new();
    for known in &all {
        let (report, survivor) = conclude(scan, known);
        reports[known.group - groups.start] = report;
        if !survivor.zones.is_empty() {
            survivors.push(survivor);
        }
    }
    Ok((reports, survivors))
}

fn probe_blooms(scan: &FileScan, open: &mut [&mut GroupEvidence]) -> Result<()> {
    let mut probes = Vec::new();
    let mut stripes = Vec::new();
    for (number, known) in open.iter().enumerate() {
        for (place, hash) in known.wanted.take() {
            if let Some(bloom) = known.entries[place].bloom {
                stripes.push(bloom.stripe_of(hash, scan.reader.rows_in(known.group)));
                probes.push((number, place, hash, bloom));
            }
        }
    }
    for ((number, place, hash, bloom), stripe) in probes.into_iter().zip(scan.reader.ranges(&stripes)?) {
        let known = &mut open[number];
        let answers = scan.reader.in_chunk(known.group, scan.filtered[place], bloom.probe(&stripe, hash))?;
        known.probes.insert((place, hash), answers);
    }
    Ok(())
}

fn conclude(scan: &FileScan, known: &GroupEvidence) -> (GroupPruning, Survivor) {
    let group = known.group;
    let rows = scan.reader.rows_in(known.group);
    let mut cuts = vec![0, rows];
    for (chunk, _) in &known.zones {
        if let ChunkMap::Pages(pages) = &**chunk {
            cuts.extend(&pages.ends);
        }
    }
    if !known.zones.is_empty() && !known.probes.is_empty() {
        cuts.extend((0..rows).step_by(FILTER_ROWS));
    }
    cuts.sort_unstable();
    cuts.dedup();
    let mut zones = Vec::new();
    let mut survivor = Survivor { group, zones: Vec::new() };
    for rows in cuts.windows(2).map(|ends| ends[0]..ends[1]) {
        let judged = known.judge(scan, &rows);
        zones.push(ZonePruning { rows: scan.in_file(group, &rows), skipped: judged.as_ref().err().copied() });
        if let Ok(verdicts) = judged {
            survivor.zones.push((rows, verdicts));
        }
    }
    let skipped = zones[0].skipped.filter(|_| survivor.zones.is_empty());
    if known.zones.is_empty() {
        zones.clear();
    }
    (GroupPruning { rows: scan.reader.group_rows(group), skipped, zones }, survivor)
}
