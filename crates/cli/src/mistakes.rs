//! Advice for common slips on a command line, which the parser of flags cannot give.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use tatami::{Error, Result};

pub const QUOTE_THE_GLOB: &str = "a SOURCE is one name, so a glob goes in quotes: '*.tatami'";

/// What other tools call a job, and how it is done here.
const OTHER_NAMES: [(&[&str], &str); 7] = [
    (&["head", "show", "print"], "`tatami cat INPUT --limit 10` prints the first rows"),
    (&["schema", "info", "describe", "stats", "count"], "`tatami inspect SOURCE` shows the rows and columns"),
    (&["add", "append", "insert"], "`tatami collection add DIR INPUT` adds rows to a collection"),
    (
        &["export", "shuffle", "split"],
        "`tatami cat INPUT -o OUT` writes other formats, and takes --shuffle and --shards",
    ),
    (&["import", "create", "write"], "`tatami convert INPUT OUT.tatami` writes a file"),
    (&["find", "grep"], "`tatami search SOURCE QUERY` ranks rows"),
    (&["query", "select"], "`tatami sql STATEMENTS` runs SQL"),
];

/// What a filter may go on with after its first word.
const OPERATORS: [&str; 14] =
    ["=", "==", "!=", "<>", "<", "<=", ">", ">=", "IN", "IS", "NOT", "LIKE", "ILIKE", "BETWEEN"];

/// A hint to go with the parser's `error`.
pub fn hint(error: &clap::Error) -> Option<&'static str> {
    let typed = |kind| match error.get(kind) {
        Some(ContextValue::String(word)) => Some(word.as_str()),
        _ => None,
    };
    match error.kind() {
        ErrorKind::InvalidSubcommand => {
            let word = typed(ContextKind::InvalidSubcommand)?;
            OTHER_NAMES.iter().find(|(names, _)| names.contains(&word)).map(|&(_, hint)| hint)
        }
        ErrorKind::UnknownArgument => Path::new(typed(ContextKind::InvalidArg)?).is_file().then_some(QUOTE_THE_GLOB),
        _ => None,
    }
}

/// The shell splits `--where lang = en` into words, and the last two would pass for inputs or a query.
pub fn refuse_unquoted_filter(args: &[OsString]) -> Result<()> {
    let is_operator = |word: &OsString| OPERATORS.iter().any(|operator| word.eq_ignore_ascii_case(operator));
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"--") || word == "-k" || word == "-o";
    if args.array_windows().any(|[flag, _, next, last]| flag == "--where" && is_operator(next) && !is_flag(last)) {
        return Err(Error::usage("the filter of --where is several words")
            .with_hint("put all of it in double quotes, and text in single ones: --where \"lang = 'en'\""));
    }
    Ok(())
}
