//! DataFusion's messages in plain words. Some of them print its own data structures.
//!
//! Its tests, in `sql::mends::error`:
//!
//! - `messages_need_their_data_structures_taken_out`
//! - `what_datafusion_cannot_do_needs_another_way_to_write_it`

use arrow::error::ArrowError;
use datafusion::common::DataFusionError;
use tatami_runtime::Error;

const CANNOT_RUN: &str = "Physical plan does not support logical expression ";

/// How a message starts, what to say in its place, and how to write the query instead.
///
/// DataFusion gives these only as text. The start of that is its own, and never the user's.
const KNOWN: [(&str, &str, &str); 8] = [
    (
        "InSubquery(",
        "this IN subquery, which uses a column of the outer query",
        "move its LIMIT, OFFSET or UNION into a subquery that does not; for the first n rows of each key, use QUALIFY \
         row_number() OVER (PARTITION BY key ORDER BY ...) <= n",
    ),
    (
        "Exists(",
        "this EXISTS subquery, which uses a column of the outer query",
        "keep the outer column in the WHERE of a plain SELECT, or join the two tables",
    ),
    (
        "ScalarSubquery(",
        "this subquery as a value, since it uses a column of the outer query",
        "LEFT JOIN the two tables on its condition, and GROUP BY the outer table's key",
    ),
    (
        "Correlated scalar subquery must be aggregated",
        "a subquery as a value that uses a column of the outer query and may give several rows",
        "put its column in an aggregate such as max(), or LEFT JOIN the two tables on its condition",
    ),
    (
        "UNNEST with ordinality",
        "WITH ORDINALITY",
        "write SELECT unnest(tags), unnest(generate_series(1, cardinality(tags)::BIGINT))",
    ),
    (
        "OuterReferenceColumn(",
        "a column of the outer query in this subquery",
        "join the two tables; array_has(list, value) looks in a list, and QUALIFY row_number() OVER (PARTITION BY key \
         ORDER BY ...) <= n keeps n rows of each key",
    ),
    ("Unsupported interval argument", "INTERVAL with a computed length", "write CAST(n || ' days' AS INTERVAL)"),
    ("Unnest should be rewritten", "unnest() in this clause", "put it in FROM: FROM t, unnest(t.tags) AS u(tag)"),
];

/// The error for something that DataFusion cannot do, if there is another way to write it.
pub(super) fn with_rewrite(error: &DataFusionError) -> Option<Error> {
    match error {
        _ if is_interval_arithmetic(error) => Some(unsupported(
            "multiplying or dividing an interval",
            "write CAST(n || ' days' AS INTERVAL), or divide extract(epoch FROM interval)",
        )),
        DataFusionError::NotImplemented(message) | DataFusionError::Plan(message) => {
            let subject = message.strip_prefix(CANNOT_RUN).unwrap_or(message);
            let (_, what, rewrite) = KNOWN.iter().find(|(start, ..)| subject.starts_with(start))?;
            Some(unsupported(what, rewrite))
        }
        _ => None,
    }
}

pub(crate) fn unsupported(what: &str, rewrite: &str) -> Error {
    Error::usage(format_args!("not supported: {what}")).with_hint(rewrite)
}

fn is_interval_arithmetic(error: &DataFusionError) -> bool {
    const REFUSAL: &str = "Invalid interval arithmetic operation";
    match error {
        DataFusionError::ArrowError(cause, _) => {
            matches!(&**cause, ArrowError::InvalidArgumentError(message) if message.starts_with(REFUSAL))
        }
        // The planner prints the types, and then Arrow's error.
        DataFusionError::Plan(message) => {
            message.starts_with("Cannot get result type for temporal operation") && message.contains(REFUSAL)
        }
        _ => false,
    }
}

/// The message with each data structure cut down to its name, and with its place in the statement if it has one.
pub(super) fn plain(message: &str) -> String {
    // What comes before this lists every way in which each of the function's signatures failed.
    let start = message.find("No function matches the given name").filter(|_| message.contains("any signature"));
    let mut rest = &message[start.unwrap_or(0)..];
    for preamble in [CANNOT_RUN, "Unsupported ast node in sqltorel: ", "Unsupported ast node "] {
        rest = rest.strip_prefix(preamble).unwrap_or(rest);
    }
    let mut text = String::new();
    while let Some(open) = rest.find(['(', '{']) {
        let (before, brackets) = rest.split_at(open);
        let length = bracketed_length(brackets);
        if is_dump(&brackets[..length]) {
            text.push_str(before.trim_end());
        } else {
            text.push_str(&rest[..open + length]);
        }
        rest = &brackets[length..];
    }
    text.push_str(rest.trim_end_matches(" in create_relation"));
    // A function's signatures are indented by tabs, which a message would show as `\t`.
    let text = text.replace("\n\t", "\n  ");
    match place(message) {
        Some((line, column)) => format!("{text}, near line {line}, column {column}"),
        None => text,
    }
}

/// How far the bracket that `text` starts with reaches.
fn bracketed_length(text: &str) -> usize {
    let mut depth = 0;
    for (place, byte) in text.bytes().enumerate() {
        match byte {
            b'(' | b'{' => depth += 1,
            b')' | b'}' if depth == 1 => return place + 1,
            b')' | b'}' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// Whether it is how Rust prints a struct or an option: `{ name: `, `Some(` or `, None)`.
fn is_dump(text: &str) -> bool {
    let starts_with_field = |rest: &str| {
        let after_name = rest.trim_start_matches(|c: char| c.is_ascii_lowercase() || c == '_');
        after_name.len() < rest.len() && after_name.starts_with(": ")
    };
    text.split("{ ").skip(1).any(starts_with_field) || text.contains("Some(") || text.contains(", None)")
}

fn place(message: &str) -> Option<(u64, u64)> {
    let (_, rest) = message.split_once("Span(Location(")?;
    let (line, column) = rest.split_once(')')?.0.split_once(',')?;
    Some((line.parse().ok().filter(|&line| line > 0)?, column.parse().ok()?))
}
