//! Updates the ledger for inputs that have a new time but the same bytes.

use tatami_runtime::Result;

use crate::format::ledger::{self, InputRecord, Ledger, LedgerEntry, LedgerSegment};
use crate::format::log::Operation;
use crate::read::snapshot::Snapshot;

impl Snapshot {
    /// Notes the new times of inputs whose bytes are as they were taken, so that they need not be read again.
    pub fn note_touched(&self, inputs: &[InputRecord]) -> Result<Self> {
        if inputs.is_empty() {
            return Ok(self.clone());
        }
        let paths: Vec<&str> = inputs.iter().map(|input| input.path.as_str()).collect();
        let noted = self.transact(Operation::Add, |edit| {
            let known = ledger::read(self.collection(), &edit.state.ledger, Some(&paths))?;
            let version = edit.version();
            let is_touched = |input: &&InputRecord| {
                known.get(&input.path).is_some_and(|taken| taken.input.is_like(input) && taken.input.etag != input.etag)
            };
            let entry = |input: &InputRecord| {
                let options = known[&input.path].input.options.clone();
                (input.path.clone(), LedgerEntry { version, input: InputRecord { options, ..input.clone() } })
            };
            let touched: Ledger = inputs.iter().filter(is_touched).map(entry).collect();
            if touched.is_empty() {
                return Ok(None);
            }
            edit.merge_segments()?;
            edit.state.ledger.push(LedgerSegment::write(&edit.draft, &touched)?);
            Ok(Some(()))
        });
        Ok(noted?.0)
    }
}
