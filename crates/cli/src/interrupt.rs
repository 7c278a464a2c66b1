//! Ctrl-C and SIGTERM: the job stops, and leaves no output behind.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use tatami::{Cancel, Error, ErrorKind, Result};

use crate::terminal;

/// How long a job gets to stop by itself. It may be blocked on a pipe or the network.
const GRACE: Duration = Duration::from_secs(1);

static IS_PATIENT: AtomicBool = AtomicBool::new(false);

/// For a job that saves its work when it is stopped: it gets as long as that takes, or until a second signal.
pub fn wait_for_job() {
    IS_PATIENT.store(true, Ordering::Relaxed);
}

pub fn watch(cancel: Cancel) -> Result<()> {
    // Catching SIGXFSZ turns a passed file size limit into a failed write, which is reported and cleaned up.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ])?;
    thread::Builder::new().spawn(move || {
        let mut stops = signals.forever().filter(|&signal| signal != SIGXFSZ);
        if stops.next().is_some() {
            cancel.cancel();
            if IS_PATIENT.load(Ordering::Relaxed) {
                stops.next();
            } else {
                thread::sleep(GRACE);
            }
            tatami::internal::discard_unfinished();
            terminal::report(&Error::new(ErrorKind::Cancelled, "interrupted"), &crate::wording::CommandWording);
            std::process::exit(1);
        }
    })?;
    Ok(())
}
