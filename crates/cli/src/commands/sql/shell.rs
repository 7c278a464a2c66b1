//! The interactive shell: history, editing over several lines, and Ctrl-C for the running statement alone.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs, thread};

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::DefaultHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Behavior, Config, Editor, Helper};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;
use tatami::internal::{is_complete, statements};
use tatami::{Cancel, Context, Error, ErrorKind, Place, Resources, Result};

use crate::options::OutputArgs;
use crate::terminal;

const HISTORY_ENTRIES: usize = 2000;
const QUIT: [&str; 5] = ["\\q", "quit", "exit", ".quit", ".exit"];

pub fn run(context: &Context, output: &OutputArgs, resources: &Resources) -> Result<()> {
    let running = watch_signals()?;
    let config = Config::builder().max_history_size(HISTORY_ENTRIES).map_err(Error::internal)?;
    // Rows may be going to a pipe, and the prompt must not.
    let config = config.behavior(Behavior::PreferTerm).history_ignore_space(true).build();
    let mut editor = Editor::<UntilSemicolon, DefaultHistory>::with_config(config).map_err(terminal_error)?;
    editor.set_helper(Some(UntilSemicolon));
    // The shell works without its history.
    let history = history_file();
    history.iter().for_each(|file| drop(editor.load_history(file)));
    resources.note("End statements with a semicolon. Ctrl-C stops one, and Ctrl-D leaves.");
    loop {
        let script = match editor.readline("tatami> ") {
            Ok(script) if is_quit(&script) => return Ok(()),
            Ok(script) => script,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(terminal_error(error)),
        };
        // The history is kept in a file, which is no place for a signed URL.
        let _ = editor.add_history_entry(tatami::internal::redact(&script));
        history.iter().for_each(|file| drop(editor.append_history(file)));
        let resources = Resources { cancel: Cancel::default(), ..terminal::without_bars(resources) };
        *running.lock().unwrap_or_else(PoisonError::into_inner) = resources.cancel.clone();
        let context = context.with_resources(resources.clone());
        match statements(&script)
            .into_iter()
            .try_for_each(|statement| super::print(&context, statement, output, &resources))
        {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Err(error),
            Err(error) => terminal::report(&error, resources.wording()),
            Ok(()) => {}
        }
    }
}

/// Ctrl-C trips whichever switch is in the returned slot.
fn watch_signals() -> Result<Arc<Mutex<Cancel>>> {
    let running = Arc::new(Mutex::new(Cancel::default()));
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGXFSZ])?;
    let watched = running.clone();
    thread::Builder::new().spawn(move || {
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            watched.lock().unwrap_or_else(PoisonError::into_inner).cancel();
            if signal != SIGINT {
                tatami::internal::discard_unfinished();
                std::process::exit(1);
            }
        }
    })?;
    Ok(running)
}

fn history_file() -> Option<PathBuf> {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let folder = state.or_else(|| Some(env::home_dir()?.join(".local/state")))?.join("tatami");
    fs::create_dir_all(&folder).ok().map(|()| folder.join("sql_history"))
}

fn is_quit(script: &str) -> bool {
    QUIT.contains(&script.trim().trim_end_matches(';'))
}

fn terminal_error(error: ReadlineError) -> Error {
    Error::new(ErrorKind::Io, error).at(Place::other("the terminal"))
}

/// Makes Enter start a new line until the statement has ended.
struct UntilSemicolon;

impl Validator for UntilSemicolon {
    fn validate(&self, line: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let has_ended = is_complete(line.input()) || is_quit(line.input());
        Ok(if has_ended { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl Completer for UntilSemicolon {
    type Candidate = String;
}

impl Hinter for UntilSemicolon {
    type Hint = String;
}

impl Highlighter for UntilSemicolon {}

impl Helper for UntilSemicolon {}
