//! The source as it is at each call.
//!
//! An open file stays readable after a purge has removed it. So every call first looks at the source, and fails if it
//! cannot: an agent's calls are few, and none is answered from rows that may be gone.

use parking_lot::Mutex;
use tatami::{Cancel, Dataset, ErrorKind, Location, Resources, Result};

/// A writer can remove files between the look at the source and the reading of them.
const RETRIES: usize = 3;

pub struct Source {
    location: Location,
    resources: Resources,
    /// The only version that may be read, if newer ones are not followed.
    pinned: Option<u64>,
    /// What the last look found, with its indexes open. `None` if that look failed.
    open: Mutex<Option<Dataset>>,
}

impl Source {
    pub fn new(dataset: Dataset, follow: bool) -> Self {
        Self {
            location: dataset.location().clone(),
            resources: dataset.resources().clone(),
            pinned: if follow { None } else { dataset.version() },
            open: Mutex::new(Some(dataset)),
        }
    }

    pub fn name(&self) -> &str {
        self.location.name()
    }

    /// Runs `job` on the present version.
    pub fn read<T>(&self, cancel: &Cancel, job: impl Fn(&Dataset) -> Result<T>) -> Result<T> {
        let resources = Resources { cancel: cancel.clone(), ..self.resources.clone() };
        let attempt = || {
            cancel.check()?;
            job(&self.look()?.with_resources(resources.clone()))
        };
        for _ in 0..RETRIES {
            match attempt() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                outcome => return outcome,
            }
        }
        attempt()
    }

    fn look(&self) -> Result<Dataset> {
        let mut open = self.open.lock();
        let reopen = || Dataset::open(&self.location, self.pinned, &self.resources);
        let now = match open.take() {
            None => reopen()?,
            Some(before) if self.pinned.is_none() => before.refresh()?.unwrap_or(before),
            Some(before) => {
                let now = reopen()?;
                if now.fingerprint()? == before.fingerprint()? { before } else { now }
            }
        };
        *open = Some(now.clone());
        Ok(now)
    }
}
