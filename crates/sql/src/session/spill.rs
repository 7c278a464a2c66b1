//! DataFusion's spills, in files with no name, so that a killed process leaves nothing behind.
//!
//! Its test, in `sql::mends::session`, is `a_spill_needs_a_file_with_no_name`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;
use tatami_runtime::Resources;

use crate::error::{EngineResult, ForEngine};

/// Larger reads take fewer system calls, but a merge holds one for each run. A rule of thumb.
const READ_BYTES: usize = 128 << 10;

pub(super) struct Spills(pub Resources);

impl TempFileFactory for Spills {
    fn create_temp_file(&self, _description: &str) -> EngineResult<Arc<dyn SpillFile>> {
        Ok(Arc::new(NamelessFile(self.0.spill_file().for_engine()?.into())))
    }
}

struct NamelessFile(Arc<File>);

impl SpillFile for NamelessFile {
    fn size(&self) -> Option<u64> {
        self.0.metadata().ok().map(|metadata| metadata.len())
    }

    /// Reads are positioned, since the file may still be being written.
    fn read_stream(&self) -> EngineResult<Pin<Box<dyn Stream<Item = EngineResult<Bytes>> + Send>>> {
        let file = self.0.clone();
        let mut offset = 0;
        let mut next = move || {
            let mut bytes = vec![0; READ_BYTES];
            let length = file.read_at(&mut bytes, offset)?;
            bytes.truncate(length);
            offset += length as u64;
            Ok((length > 0).then(|| bytes.into()))
        };
        Ok(Box::pin(futures::stream::iter(std::iter::from_fn(move || next().transpose()))))
    }

    fn open_writer(&self) -> EngineResult<Box<dyn SpillWriter>> {
        Ok(Box::new(NamelessWriter(BufWriter::new(self.0.clone()))))
    }
}

struct NamelessWriter(BufWriter<Arc<File>>);

impl Write for NamelessWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl SpillWriter for NamelessWriter {
    fn finish(&mut self) -> EngineResult<()> {
        Ok(self.flush()?)
    }
}
