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
const ASK_FOR_HELP: [&str; 5] = ["\\?", "\\h", "?", "help", ".help"];
const HELP: &str = "\
A statement runs when it ends in a semicolon. Ctrl-C stops it, and Ctrl-D or quit leaves.

  SELECT * FROM 'pages.tatami' LIMIT 5;                         read any file, glob or collection
  DESCRIBE 'pages.parquet';                                     list its columns
  SELECT * FROM search('pages.tatami', 'block max') LIMIT 5;    rank its rows by a query
  SELECT count(*) FROM 'pages.tatami' WHERE match('block');     filter them by one
  CREATE VIEW pages AS SELECT * FROM 'pages.tatami';            give a query a name
  SHOW TABLES;                                                  list those names
  COPY (SELECT * FROM pages) TO 'out.parquet';                  write a file
  EXPLAIN ANALYZE SELECT count(*) FROM pages;                   show what a query reads";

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
    resources.note("End statements with a semicolon. Type help for examples, and Ctrl-D to leave.");
    loop {
        let script = match editor.readline("tatami> ") {
            Ok(script) if is_one_of(&QUIT, &script) => return Ok(()),
            Ok(script) if is_one_of(&ASK_FOR_HELP, &script) => {
                eprintln!("{HELP}");
                continue;
            }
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

fn is_one_of(commands: &[&str], script: &str) -> bool {
    commands.contains(&&*script.trim().trim_end_matches(';').to_lowercase())
}

fn terminal_error(error: ReadlineError) -> Error {
    Error::new(ErrorKind::Io, error).at(Place::other("the terminal"))
}

/// Makes Enter start a new line until the statement has ended.
struct UntilSemicolon;

impl Validator for UntilSemicolon {
    fn validate(&self, line: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let has_ended = is_complete(line.input()) || is_one_of(&[QUIT, ASK_FOR_HELP].concat(), line.input());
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
