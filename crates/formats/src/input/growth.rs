//! Inputs that grow at their end, such as logs, of which only the new records are wanted.

use std::io::{self, Read};

use tatami_runtime::{ErrorKind, Resources, Result};
use tatami_storage::Location;

use super::{Input, InputFile, InputFormat, ReadOptions, Rejects};
use crate::read::ReadContext;

impl InputFile {
    /// The same file, less its first `rows` rows.
    #[must_use]
    pub fn after_rows(self, rows: u64) -> Self {
        Self { skipped_rows: rows, ..self }
    }

    /// Whether it is one stored file, whose bytes can be read again.
    pub fn can_be_hashed(&self) -> bool {
        !self.is_pipe() && self.entry.location.as_path().map_or(!self.is_table(), |path| path.is_file())
    }

    /// The same file, which if it is remote will have a [hash of its reads](Self::hash_of_reads).
    #[must_use]
    pub fn hashing_reads(self) -> Self {
        Self { running_hash: self.entry.location.is_remote().then(Default::default), ..self }
    }

    /// What [`hash_contents`](crate::hash_contents) would give, if the file has been read from its start to its end.
    pub fn hash_of_reads(&self) -> Option<[u8; 16]> {
        self.running_hash.as_ref()?.lock().finish(self.entry.size)
    }

    /// How many rows its first `size` bytes gave when they were all of it. `None` if what follows them is not just
    /// more records.
    pub fn rows_before(&self, size: u64, options: &ReadOptions, resources: &Resources) -> Result<Option<u64>> {
        if size == 0 {
            return Ok(Some(0));
        }
        let earlier = Self { only_first_bytes: Some(size), skipped_rows: 0, running_hash: None, ..self.clone() };
        // Its bad records and its notes were reported when it was read.
        let rejects = options.rejects.as_ref().map(|_| Rejects::create(&Location::in_memory("rejects"), true));
        let options = ReadOptions { rejects: rejects.transpose()?, ..options.clone() };
        let resources = Resources { progress: None, ..resources.clone() };
        match self.count_rows_of(earlier, &options, &resources) {
            Err(error) if error.kind() == ErrorKind::Input => Ok(None),
            counted => counted,
        }
    }

    fn count_rows_of(&self, earlier: Self, options: &ReadOptions, resources: &Resources) -> Result<Option<u64>> {
        let mut input = Input::from_files(vec![earlier], options, resources)?;
        let earlier = &input.files()[0];
        let is_continued = match earlier.format.filter(|_| earlier.bundle.is_none()) {
            // Their records say where they end.
            Some(InputFormat::Json | InputFormat::Ion | InputFormat::Warc) => true,
            Some(InputFormat::Csv | InputFormat::Tsv) => self.keeps_last_line_of(earlier, &input.context)?,
            _ => false,
        };
        if !is_continued {
            return Ok(None);
        }
        let count = |input: &Input| input.read(Some(&[]))?.map(|rows| Ok(rows?.batch.num_rows() as u64)).sum();
        input.attempt(count).map(Some)
    }

    /// Whether the last line of `earlier`, which is the start of this file, has not been written on.
    fn keeps_last_line_of(&self, earlier: &Self, context: &ReadContext) -> Result<bool> {
        let length = io::copy(&mut earlier.source()?.text(context)?, &mut io::sink())?;
        let mut text = self.source()?.text(context)?;
        io::copy(&mut text.by_ref().take(length.saturating_sub(1)), &mut io::sink())?;
        let mut seam = Vec::new();
        text.by_ref().take(2).read_to_end(&mut seam)?;
        Ok(length == 0 || seam.len() < 2 || seam.iter().any(|byte| matches!(byte, b'\n' | b'\r')))
    }
}
