//! Ctrl-C and SIGTERM: the job stops, and leaves no output behind.

use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use tatami::{Cancel, Error, ErrorKind, Result};

use crate::terminal;

/// How long a job gets to stop by itself. It may be blocked on a pipe or the network.
const GRACE: Duration = Duration::from_secs(1);

pub fn watch(cancel: Cancel) -> Result<()> {
    // Catching SIGXFSZ turns a passed file size limit into a failed write, which is reported and cleaned up.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    thread::Builder::new().spawn(move || {
        if signals.forever().any(|signal| signal != SIGXFSZ) {
            cancel.cancel();
            thread::sleep(GRACE);
            tatami::internal::discard_unfinished();
            terminal::report(&Error::new(ErrorKind::Cancelled, "interrupted"), &crate::wording::CommandWording);
            std::process::exit(1);
        }
    })?;
    Ok(())
}
