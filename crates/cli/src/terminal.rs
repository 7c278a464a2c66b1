//! What the user sees on stderr: progress bars, notes and errors.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tatami::{Error, Progress, Unit, Wording};

use crate::wording::{CommandWording, SharedWording};

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
const ERROR: Style = AnsiColor::Red.on_default().bold();

/// Work that ends sooner than this shows no bar.
const BAR_DELAY: Duration = Duration::from_millis(300);
const DEFAULT_WIDTH: usize = 120;

/// The width of the terminal that stdout goes to.
pub fn width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(DEFAULT_WIDTH, |(width, _)| width.0.into())
}

/// Whether stdout takes colour.
pub fn has_colour() -> bool {
    anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
}

/// Text from data or file names, made unable to drive the terminal.
pub fn escaped(text: &str) -> Cow<'_, str> {
    tatami::internal::escape_controls(text)
}

/// Writes lines of JSON or plain text to stdout: exactly, unless it is a terminal that the data could drive.
pub fn print(lines: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout();
    if stdout.is_terminal() {
        stdout.write_all(&tatami::internal::escape_lines(lines))
    } else {
        stdout.write_all(lines)
    }
}

pub fn report(error: &Error, wording: &dyn Wording) {
    let mut stderr = anstream::stderr();
    let text = error.spell(wording);
    let mut lines = text.message.lines().map(escaped);
    let _ = writeln!(stderr, "{ERROR}error{ERROR:#}: {}", lines.next().unwrap_or_default());
    lines.for_each(|line| drop(writeln!(stderr, "{line}")));
    text.hint.as_deref().into_iter().for_each(hint);
}

pub fn hint(text: &str) {
    let _ = writeln!(anstream::stderr(), "{BOLD}hint{BOLD:#}: {}", escaped(text));
}

/// Shows notes always, and bars on a terminal.
pub struct Reporter {
    started: Instant,
    wording: SharedWording,
    state: Mutex<BarState>,
}

struct BarState {
    bar: ProgressBar,
    may_draw: bool,
}

impl Reporter {
    pub fn new(wording: SharedWording) -> Self {
        let state = BarState { bar: ProgressBar::hidden(), may_draw: io::stderr().is_terminal() };
        Self { started: Instant::now(), wording, state: state.into() }
    }

    /// Removes the bar until the next stage begins.
    pub fn clear(&self) {
        self.state().bar.finish_and_clear();
    }

    fn state(&self) -> MutexGuard<'_, BarState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for Reporter {
    fn begin(&self, stage: &str, total: Option<u64>, unit: Unit) {
        let mut state = self.state();
        if !state.may_draw {
            return;
        }
        let template = match (total, unit) {
            (Some(_), Unit::Bytes) => "{msg} {wide_bar:.cyan/dim} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
            (Some(_), Unit::Items) => "{msg} {wide_bar:.cyan/dim} {human_pos} of {human_len}, {eta} left",
            (None, Unit::Bytes) => "{spinner} {msg} {decimal_bytes}",
            (None, Unit::Items) => "{spinner} {msg} {human_pos}",
        };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        state.bar.finish_and_clear();
        state.bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden())
            .with_style(style.progress_chars("━╸─"))
            .with_message(escaped(stage).into_owned());
    }

    fn advance(&self, amount: u64) {
        let BarState { bar, may_draw } = &*self.state();
        if *may_draw && !bar.is_finished() {
            if bar.is_hidden() && self.started.elapsed() > BAR_DELAY {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.inc(amount);
        }
    }

    fn wording(&self) -> &dyn Wording {
        self.wording
    }

    fn note(&self, message: &str) {
        let bar = self.state().bar.clone();
        let _ = bar.suspend(|| writeln!(io::stderr(), "{}", escaped(message)));
    }
}

/// Ends the current bar, before something is printed to stdout.
pub fn end_bar(resources: &tatami::Resources) {
    resources.begin("", None, Unit::Items);
}

/// The same resources, whose notes are shown but whose stages are not.
pub fn without_bars(resources: &tatami::Resources) -> tatami::Resources {
    let reporter = Reporter::new(&CommandWording);
    reporter.state().may_draw = false;
    tatami::Resources { progress: Some(std::sync::Arc::new(reporter)), ..resources.clone() }
}
