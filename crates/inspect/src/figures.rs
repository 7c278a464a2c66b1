//! Numbers as the report's readers see them.

/// `79.3 MB`
pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

/// `1,500,000`
pub fn count(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        _ => format!("{},{:03}", count(number / 1000), number % 1000),
    }
}

/// `1 row`, `2,000 rows`
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `12.5%`. Only nothing is `0%`, and only everything `100%`.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * share(part, whole) {
        0.0 => "0%".into(),
        100.0 => "100%".into(),
        ..0.1 => "<0.1%".into(),
        percent if percent > 99.9 => ">99.9%".into(),
        percent => format!("{percent:.1}%"),
    }
}

/// From 0 to 1.
pub fn share(part: u64, whole: u64) -> f64 {
    (part as f64 / whole.max(1) as f64).min(1.0)
}

/// `7.8×`, or a dash.
pub fn times(ratio: Option<f64>) -> String {
    match ratio {
        None => "–".into(),
        Some(ratio @ ..99.95) => format!("{ratio:.1}×"),
        Some(ratio) => format!("{ratio:.0}×"),
    }
}

/// At most `characters` of `text`, the last of them `…` if some are left out.
pub fn shortened(text: &str, characters: usize) -> String {
    match text.chars().nth(characters) {
        Some(_) => text.chars().take(characters.saturating_sub(1)).chain(['…']).collect(),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_turns_something_into_nothing_or_everything() {
        let shown = [0, 1, 125_000, 999_999, 1_000_000].map(|part| percent(part, 1_000_000));
        assert_eq!(shown, ["0%", "<0.1%", "12.5%", ">99.9%", "100%"]);
        assert_eq!([999, 1000, 1_002_030].map(count), ["999", "1,000", "1,002,030"]);
    }
}
