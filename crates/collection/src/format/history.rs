//! The renames and drops that a table's columns have been through.
//!
//! A file keeps the names that it was written under, and its entry says how many changes came before it: its *epoch*.
//! The later changes lead from those names to today's. So a rename or a drop touches no file, and a column that is
//! dropped and added again does not get its old values back.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum ColumnChange {
    Renamed { from: String, to: String },
    Dropped(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ColumnHistory {
    /// From oldest to newest.
    pub changes: Vec<ColumnChange>,
    /// The names that have been set, merged, renamed or dropped. Under any other name, a row has the same value in
    /// every version.
    pub unstable: BTreeSet<String>,
}

/// What became of a column.
#[derive(Debug, PartialEq)]
pub(crate) enum Fate<'a> {
    /// The table has it, under this name.
    Kept(&'a str),
    /// It was dropped under this name.
    Dropped(&'a str),
}

impl ColumnHistory {
    /// The epoch of a file that is written now.
    pub fn epoch(&self) -> usize {
        self.changes.len()
    }

    pub fn push(&mut self, change: ColumnChange) {
        match &change {
            ColumnChange::Renamed { from, to } => self.unstable.extend([from.clone(), to.clone()]),
            ColumnChange::Dropped(name) => self.unstable.extend([name.clone()]),
        }
        self.changes.push(change);
    }

    /// The name that today's `column` had at `epoch`, unless it is known to have come later.
    pub fn name_at<'a>(&'a self, epoch: usize, column: &'a str) -> Option<&'a str> {
        let mut name = column;
        for change in self.since(epoch).iter().rev() {
            match change {
                ColumnChange::Renamed { from, to } if to == name => name = from,
                ColumnChange::Renamed { from: gone, .. } | ColumnChange::Dropped(gone) if gone == name => return None,
                _ => {}
            }
        }
        Some(name)
    }

    /// What became of the column that was called `written` at `epoch`.
    pub fn fate<'a>(&'a self, epoch: usize, written: &'a str) -> Fate<'a> {
        let mut name = written;
        for change in self.since(epoch) {
            match change {
                ColumnChange::Renamed { from, to } if from == name => name = to,
                ColumnChange::Dropped(dropped) if dropped == name => return Fate::Dropped(name),
                _ => {}
            }
        }
        Fate::Kept(name)
    }

    /// The renames that lead from these names to those of `other`. If a restore has parted the two, the first ones undo
    /// those that only this one has been through.
    pub fn renames_to<'a>(&'a self, other: &'a Self) -> Vec<(&'a str, &'a str)> {
        let shared = self.shared_epoch(other);
        let names = |change: &'a ColumnChange| match change {
            ColumnChange::Renamed { from, to } => Some((from.as_str(), to.as_str())),
            ColumnChange::Dropped(_) => None,
        };
        let undone = self.since(shared).iter().rev().filter_map(names).map(|(from, to)| (to, from));
        undone.chain(other.since(shared).iter().filter_map(names)).collect()
    }

    /// The name under which `other` has since dropped the column that is called `column` here.
    pub fn dropped_in<'a>(&'a self, other: &'a Self, column: &'a str) -> Option<&'a str> {
        let shared = self.shared_epoch(other);
        match other.fate(shared, self.name_at(shared, column)?) {
            Fate::Dropped(name) => Some(name),
            Fate::Kept(_) => None,
        }
    }

    /// Whether a column was ever dropped under this name.
    pub fn has_dropped(&self, column: &str) -> bool {
        self.changes.iter().any(|change| matches!(change, ColumnChange::Dropped(name) if name == column))
    }

    /// The last epoch that both have been through.
    fn shared_epoch(&self, other: &Self) -> usize {
        self.changes.iter().zip(&other.changes).take_while(|(ours, theirs)| ours == theirs).count()
    }

    fn since(&self, epoch: usize) -> &[ColumnChange] {
        self.changes.get(epoch..).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lead_to_the_same_column_in_both_directions() {
        const NAMES: [&str; 4] = ["a", "b", "c", "d"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut history = ColumnHistory::default();
        // For each epoch, the identity of the column that had each name. A free name gets a new column at once.
        let mut epochs = vec![[0, 1, 2, 3]];
        for new in 4..60 {
            let mut columns = epochs[epochs.len() - 1];
            let (first, second) = (random.usize(..4), random.usize(..4));
            history.push(ColumnChange::Dropped(NAMES[first].into()));
            columns[first] = 100 + new;
            epochs.push(columns);
            if first != second {
                epochs.last_mut().unwrap()[first] = usize::MAX;
                history.push(ColumnChange::Renamed { from: NAMES[second].into(), to: NAMES[first].into() });
                columns[first] = columns[second];
                columns[second] = new;
                epochs.push(columns);
            }
            for (epoch, earlier) in epochs.iter().enumerate() {
                for (name, column) in NAMES.iter().zip(columns) {
                    let expected = earlier.iter().position(|&other| other == column).map(|index| NAMES[index]);
                    assert_eq!(history.name_at(epoch, name), expected);
                    assert!(expected.is_none_or(|written| history.fate(epoch, written) == Fate::Kept(name)));
                }
            }
        }
    }
}
