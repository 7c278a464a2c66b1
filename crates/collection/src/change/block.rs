//! Deletes rows and keeps them out of later adds, and lets them in again.

use arrow::array::ArrayRef;
use tatami_dataset::KeyColumns;
use tatami_expr::Filter;
use tatami_runtime::{Action, Error, Result, action, message, option};

use crate::change::delete::{Deleted, MatchingRows, Target, is_positional};
use crate::commit::edit::Edit;
use crate::format::blocklist::{KeyHash, as_rule, hash_keys};
use crate::format::log::Operation;
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;

/// What an unblock did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unblocked {
    /// The latest version.
    pub version: u64,
    /// How many rules or keys are no longer blocked.
    pub lifted: u64,
}

impl Collection {
    /// Deletes rows, and keeps every row that passes the same filter, or has one of the same keys, out of later adds.
    pub fn block(&self, target: impl Into<Target>) -> Result<Deleted> {
        let target = match target.into() {
            Target::Where(filter) => Target::Where(as_rule(filter)?),
            keys => keys,
        };
        let base = self.snapshot(None)?;
        let mut matches = MatchingRows::new(target.filter(&base)?);
        let (latest, deleted) = base.transact(Operation::Block, |edit| {
            let rows = matches.delete(edit)?;
            let before = edit.state.extensions.blocklist;
            let blocked_keys = match &target {
                Target::Where(rule) => {
                    edit.block_rule(rule)?;
                    0
                }
                Target::Keys(keys) => edit.block_keys(&edit.base.hash_typed_keys(keys)?)?,
            };
            let has_changed = rows > 0 || edit.state.extensions.blocklist != before;
            Ok(has_changed.then_some(Deleted { rows, blocked_keys, ..Deleted::default() }))
        })?;
        Ok(Deleted { version: latest.version(), ..deleted.unwrap_or_default() })
    }

    /// Lifts a rule or some keys of a block or a purge. The rows that were deleted or kept out do not come back.
    pub fn unblock(&self, target: impl Into<Target>) -> Result<Unblocked> {
        let target = target.into();
        let (latest, lifted) = self.snapshot(None)?.transact(Operation::Unblock, |edit| {
            let lifted = match &target {
                Target::Where(rule) => edit.unblock_rule(rule)?,
                Target::Keys(keys) => {
                    edit.state.extensions.blocklist.remove_keys(edit.base.hash_typed_keys(keys)?, &edit.draft)?
                }
            };
            Ok((lifted > 0).then_some(lifted))
        })?;
        Ok(Unblocked { version: latest.version(), lifted: lifted.unwrap_or(0) })
    }
}

impl Snapshot {
    /// The hashes of keys as the user gave them. One that the key's column cannot hold has none.
    pub(crate) fn hash_typed_keys(&self, keys: &ArrayRef) -> Result<Vec<KeyHash>> {
        let key = self.key().ok_or_else(|| {
            Error::usage("it has no key")
                .at(&self.collection().root)
                .with_hint(message![option("where"), " blocks rows by any column"])
        })?;
        Ok(hash_keys(&KeyColumns::new(self.schema(), key)?.typed(keys)?)?.into_iter().flatten().collect())
    }
}

impl Edit<'_> {
    /// Counts the keys that were not blocked yet.
    pub fn block_keys(&mut self, hashes: &[KeyHash]) -> Result<u64> {
        if hashes.is_empty() { Ok(0) } else { self.state.extensions.blocklist.add_keys(hashes, &self.draft) }
    }

    fn block_rule(&mut self, rule: &Filter) -> Result<()> {
        if is_positional(rule, self.base) {
            return Err(Error::usage("a rule cannot use _row or _file, which name other rows in each version"));
        }
        let blocklist = &mut self.state.extensions.blocklist;
        let mut rules = blocklist.rule_texts(self.base.collection())?;
        if rules.contains(&rule.to_string()) {
            return Ok(());
        }
        rules.push(rule.to_string());
        blocklist.set_rules(&rules, &self.draft)
    }

    /// Lifts the rule however it was spaced, and counts its spellings.
    fn unblock_rule(&mut self, rule: &Filter) -> Result<u64> {
        let collection = self.base.collection();
        let blocklist = &mut self.state.extensions.blocklist;
        let (lifted, kept): (Vec<_>, Vec<_>) =
            blocklist.rule_texts(collection)?.into_iter().partition(|text| rule.is_spelled_by(text));
        if lifted.is_empty() {
            return Err(Error::input(format_args!("it has no rule {rule}")).at(&collection.root).with_hint(message![
                action(Action::CollectionBlocked).on(&collection.root),
                " lists the rules, and ",
                option("keys"),
                " lets purged keys in again"
            ]));
        }
        blocklist.set_rules(&kept, &self.draft)?;
        Ok(lifted.len() as u64)
    }
}
