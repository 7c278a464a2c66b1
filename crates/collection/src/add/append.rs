//! Commits staged files: each input once, and each key once.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use tatami_runtime::{Error, ErrorKind, Result};

use crate::add::added::Added;
use crate::add::retype::Retype;
use crate::add::staged::Staged;
use crate::add::upsert::Upsert;
use crate::commit::edit::{Edit, RowsById};
use crate::commit::protocol::settle;
use crate::format::columns::{Promotion, describe_widenings};
use crate::format::key_segment::NewKeys;
use crate::format::ledger::{self, Changed, Ledger, LedgerEntry, LedgerSegment, NewInput};
use crate::format::log::Operation;
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;
use crate::store::object::ObjectId;
use crate::store::signing_key::KEY_VARIABLE;

impl Collection {
    /// Commits `parts` as one version, their rows in that order.
    pub fn add(&self, parts: &[Staged]) -> Result<Added> {
        Ok(self.prepared()?.add(parts)?.1)
    }
}

impl Snapshot {
    /// Like [`Collection::add`], for a caller that has read a version already. It also gives the latest version.
    pub fn add(&self, parts: &[Staged]) -> Result<(Self, Added)> {
        let staged: HashSet<ObjectId> = parts.iter().flat_map(Staged::objects).collect();
        let firsts: Vec<ObjectId> = parts.iter().filter_map(|part| Some(part.files.first()?.file.id())).collect();
        let draft = self.draft();
        let mut upsert = Upsert::new(parts.iter().flat_map(|part| &part.files), &draft);
        let mut retype = Retype::new(&draft);
        let mut added = Added::default();
        let mut widenings = Vec::new();
        let mut checked = firsts.iter().map(|id| id.born).min().unwrap_or(u64::MAX);
        let mut check = |latest: &Self| {
            latest.check_uncommitted(&firsts, checked)?;
            checked = checked.max(latest.version());
            latest.check_not_condemned(&staged)
        };
        check(self)?;
        let files: Vec<_> = parts.iter().flat_map(|part| &part.files).map(|staged| staged.file.clone()).collect();
        // Joined before the transaction, so that a lost race does not repeat it.
        let keys = NewKeys::join(&draft, &parts.iter().flat_map(|part| &part.keys).collect::<Vec<_>>(), &files)?;
        let outcome = self.transact(Operation::Add, |edit| {
            check(edit.base)?;
            added = Added::default();
            let earlier_files = edit.files.len();
            let outgoing = edit.append(parts, &mut retype, &mut added)?;
            // Counted even if every row is blocked, and so nothing is committed.
            added.blocked_rows = parts.iter().map(|part| part.blocked_rows).sum();
            added.received_rows = added.blocked_rows;
            let is_new = edit.files.len() > earlier_files || !added.taken.is_empty() || edit.base.settings().is_none();
            if parts.is_empty() || !is_new {
                return Ok(None);
            }
            edit.state.keys.extend(keys);
            edit.parts.clone_from(&firsts);
            upsert.apply(edit, &outgoing, &mut added)?;
            added.rows = added.received_rows - added.repeated_rows - added.outdated_rows - added.blocked_rows;
            edit.added_rows = added.rows;
            widenings = describe_widenings(edit.base.schema(), &edit.state.columns.schema);
            Ok(Some(()))
        });
        let (latest, committed) = settle(draft, outcome)?;
        if committed.is_some() {
            for widening in &widenings {
                self.collection().resources.note(widening);
            }
        }
        let needed: HashSet<ObjectId> = latest.objects().collect();
        self.collection().remove(staged.into_iter().filter(|id| !needed.contains(id)));
        let added = Added { version: latest.version(), committed: committed.is_some(), ..added };
        Ok((latest, added))
    }

    /// Fails if a version after `checked` took one of the parts that start with `firsts`, or if one is given twice.
    fn check_uncommitted(&self, firsts: &[ObjectId], checked: u64) -> Result<()> {
        let collection = self.collection();
        let ours = firsts.iter().collect::<HashSet<_>>();
        if ours.len() < firsts.len() {
            return Err(Error::usage("a staged part is given twice").at(&collection.root));
        }
        for manifest in collection.manifests((checked..self.version()).map(|version| version + 1)) {
            let entry = manifest?.entry;
            if entry.parts.iter().any(|id| ours.contains(id)) {
                let message = format!("these files have been committed already, as version {}", entry.commit.version);
                return Err(Error::usage(message).at(&collection.root));
            }
        }
        Ok(())
    }
}

/// What a commit does with a staged input.
#[derive(PartialEq)]
enum InputDecision {
    /// Its rows are in already.
    Skip,
    /// Its rows join any that it gave before.
    Append,
    Replace,
}

/// `earlier` is what the ledger has now. The input was read after version `born`.
fn decide(input: &NewInput, earlier: Option<&LedgerEntry>, born: u64) -> Result<InputDecision> {
    let NewInput { record, changed, grown_from } = input;
    let overtaken = || {
        Error::new(ErrorKind::NotFound, "another writer added or took back another version of this input meanwhile")
            .at(&record.path)
            .with_hint("nothing was changed: run the command again")
    };
    let Some(LedgerEntry { version, input: earlier }) = earlier else {
        return if grown_from.is_some() { Err(overtaken()) } else { Ok(InputDecision::Append) };
    };
    if earlier.is_like(record) && earlier.has_options_of(record, *changed) {
        return Ok(InputDecision::Skip);
    }
    match (grown_from, changed) {
        (Some(start), _) if start.is_like(earlier) && start.options == earlier.options => Ok(InputDecision::Append),
        (Some(_), _) | (None, None) => Err(overtaken()),
        (None, Some(Changed::Add)) => Ok(InputDecision::Append),
        // A racing writer may have read the input after us, and found it newer.
        (None, Some(Changed::Replace)) if *version > born && earlier.modified > record.modified => {
            Ok(InputDecision::Skip)
        }
        (None, Some(Changed::Replace)) => Ok(InputDecision::Replace),
    }
}

impl Edit<'_> {
    /// Appends the files, less the rows of inputs that are in already. It gives the earlier rows of the inputs that
    /// are being replaced.
    fn append(&mut self, parts: &[Staged], retype: &mut Retype<'_>, added: &mut Added) -> Result<RowsById> {
        let collection = self.base.collection();
        let inputs = parts.iter().flat_map(|part| &part.inputs);
        let paths: Vec<&str> = inputs.map(|input| input.record.path.as_str()).collect();
        let known = ledger::read(collection, &self.state.ledger, Some(&paths))?;
        let earlier_files = self.files.len();
        let mut taken = Ledger::new();
        let mut replaced = Vec::new();
        let mut promotions = Vec::new();
        self.merge_segments()?;
        for part in parts {
            promotions.extend(self.admit_settings(part)?);
            let mut skipped = Vec::new();
            for input in &part.inputs {
                let path = &input.record.path;
                let earlier = known.get(path);
                let decision =
                    if taken.contains_key(path) { InputDecision::Skip } else { decide(input, earlier, part.born)? };
                let mut record = input.record.clone();
                match decision {
                    InputDecision::Skip => {
                        skipped.push(path.as_str());
                        continue;
                    }
                    InputDecision::Replace => replaced.push(path.as_str()),
                    InputDecision::Append => {
                        // The rows that other options gave of the same bytes are still in.
                        if let Some(earlier) = earlier.filter(|earlier| earlier.input.is_like(&record)) {
                            record.options.extend(&earlier.input.options);
                        }
                    }
                }
                taken.insert(path.clone(), LedgerEntry { version: self.version(), input: record });
                added.taken.push(path.clone());
            }
            let first = self.files.len();
            self.files.extend(part.files.iter().map(|staged| staged.file.clone()));
            self.delete_by_id(&self.rows_of_inputs(&skipped, first..self.files.len())?)?;
            added.skipped.extend(skipped.into_iter().map(str::to_owned));
        }
        // Stored now, since the steps below read each file's deleted rows from its entry.
        self.store_deletions()?;
        self.check_promotions(promotions, earlier_files..self.files.len())?;
        retype.apply(self, parts)?;
        if !taken.is_empty() {
            self.state.ledger.push(LedgerSegment::write(&self.draft, &taken)?);
        }
        self.rows_of_inputs(&replaced, 0..earlier_files)
    }

    /// Takes over the settings and the columns of `part`, if they fit the collection's.
    fn admit_settings(&mut self, part: &Staged) -> Result<Vec<Promotion>> {
        let collection = self.base.collection();
        // An add starts again by itself after an error of this kind.
        if part.column_changes != self.base.history().changes {
            return Err(Error::new(ErrorKind::NotFound, "another writer has meanwhile renamed or dropped a column")
                .at(&collection.root)
                .with_hint("nothing was changed: run the command again"));
        }
        let settings = self.state.settings.get_or_insert_with(|| part.settings.clone());
        if !settings.admits(&part.settings) {
            return Err(collection.other_settings());
        }
        settings.remember(&part.settings)?;
        if part.is_signed != collection.is_signed {
            return Err(
                Error::input(format_args!("only some of the table's writers have {KEY_VARIABLE}")).at(&collection.root)
            );
        }
        for column in &part.text_columns {
            self.state.columns.turn_into_text(column);
        }
        let fixed = self.base.fixed_columns();
        let mut promotions = Vec::new();
        for named in &part.schemas {
            promotions.extend(self.state.columns.widen(&named.schema, &named.input, &fixed)?);
        }
        Ok(promotions)
    }

    /// The rows that some inputs gave to the files at `indexes`.
    fn rows_of_inputs(&self, paths: &[&str], indexes: Range<usize>) -> Result<RowsById> {
        let collection = self.base.collection();
        let paths: BTreeSet<&str> = paths.iter().copied().collect();
        let files = self.files[indexes].iter().filter(|file| file.origins.may_be_among(&paths));
        let found =
            collection.io_resources().map(files, |file| Ok((file.id(), file.rows_from(&paths, collection)?)))?;
        Ok(found.into_iter().collect())
    }
}
