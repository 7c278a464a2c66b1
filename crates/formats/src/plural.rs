//! Counts in messages.

use std::fmt::Display;

/// `1 row` or `2 rows`, for a noun whose plural ends in `s`.
pub(crate) fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    let ending = if matches!(count.as_str(), "1" | "-1") { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
