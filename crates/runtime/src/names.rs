//! Lists of column names as people type them: `id, "a,b"`.

use std::borrow::Cow;

/// The items of a list, trimmed but still in their quotes. A comma within quotes does not end one.
pub fn split(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(list);
    std::iter::from_fn(move || {
        let text = rest?.trim_start();
        let starts_quoted = text.starts_with('"');
        let mut is_within = false;
        let parts = text.split_once(|c| {
            is_within ^= starts_quoted && c == '"';
            c == ',' && !is_within
        });
        rest = parts.map(|(_, rest)| rest);
        Some(parts.map_or(text, |(item, _)| item).trim_end())
    })
}

/// The name that an item stands for.
pub fn unquote(item: &str) -> String {
    let quoted = item.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    quoted.map_or_else(|| item.to_owned(), |name| name.replace("\"\"", "\""))
}

/// A name as an item, in quotes only if it needs them.
pub fn quote(name: &str) -> Cow<'_, str> {
    let is_plain = !name.is_empty() && name.trim() == name && !name.contains([',', '"']);
    if is_plain { name.into() } else { format!("\"{}\"", name.replace('"', "\"\"")).into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(list: &str) -> Vec<String> {
        split(list).map(unquote).collect()
    }

    #[test]
    fn spaces_count_only_within_quotes() {
        assert_eq!(names(r#"id , "a,b", " c",5" disk,x"#), ["id", "a,b", " c", "5\" disk", "x"]);
    }

    #[test]
    fn any_name_reads_back() {
        let odd = ["", " ", "a", ",", "\"", "\",\"", "a\nb", "书 名"];
        assert_eq!(names(&odd.map(quote).join(",")), odd);
    }
}
