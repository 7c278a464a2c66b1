//! The file that bad records are set aside in.

use std::fmt;
use std::sync::Arc;

use base64::Engine;
use foldhash::HashMap;
use parking_lot::Mutex;
use tatami_runtime::{Error, Result};
use tatami_storage::{Location, Output};

use crate::read::BadRecord;

/// Collects bad records as JSON Lines: `file`, `line`, `error`, and `record` (`record_base64` if it is not UTF-8).
///
/// Clones share the file. It appears at [`Rejects::commit`], and holds each record once, however often it is read.
#[derive(Clone)]
pub struct Rejects {
    location: Location,
    state: Arc<Mutex<RejectsFile>>,
}

struct RejectsFile {
    output: Option<Output>,
    count: u64,
    /// For each input, the offset of its last record here.
    written: HashMap<Location, u64>,
}

impl Rejects {
    /// Starts the file. Unless told to `replace` one, it fails if one exists.
    pub fn create(location: &Location, replace: bool) -> Result<Self> {
        let state = RejectsFile { output: Some(location.create(replace)?), count: 0, written: HashMap::default() };
        Ok(Self { location: location.clone(), state: Arc::new(Mutex::new(state)) })
    }

    /// Where the file will appear.
    pub fn location(&self) -> &Location {
        &self.location
    }

    /// How many records have been set aside.
    pub fn count(&self) -> u64 {
        self.state.lock().count
    }

    /// Makes the file appear, empty if there were no bad records, and returns their number.
    pub fn commit(&self) -> Result<u64> {
        let mut state = self.state.lock();
        state.output.take().map(Output::commit).transpose()?;
        Ok(state.count)
    }

    /// Takes a file's records in their order.
    pub(super) fn add(&self, file: &Location, record: &BadRecord) -> Result<()> {
        let mut state = self.state.lock();
        if state.written.get(file).is_some_and(|&last| record.offset <= last) {
            return Ok(());
        }
        let mut line = serde_json::json!({"file": file.as_str(), record.place.unit(): record.place.number(), "error": record.cause});
        match str::from_utf8(&record.bytes) {
            Ok(text) => line["record"] = text.into(),
            Err(_) => line["record_base64"] = base64::prelude::BASE64_STANDARD.encode(&record.bytes).into(),
        }
        let output = state.output.as_mut().ok_or_else(|| Error::usage("it is already complete").at(&self.location))?;
        output.append(format!("{line}\n").as_bytes())?;
        state.written.insert(file.clone(), record.offset);
        state.count += 1;
        Ok(())
    }
}

impl fmt::Debug for Rejects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Rejects").field(&self.location).finish()
    }
}
