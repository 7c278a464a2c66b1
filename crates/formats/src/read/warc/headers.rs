//! The header lines that WARC and HTTP share. Servers break every rule, so nothing is refused for its form.

use std::borrow::Cow;

/// Names and values, in order and with repeats.
pub(super) struct Headers<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

/// Where the blank line after the headers ends.
pub(super) fn head_length(bytes: &[u8]) -> Option<usize> {
    memchr::memchr_iter(b'\n', bytes).find_map(|end| match bytes[end + 1..] {
        [b'\n', ..] => Some(end + 2),
        [b'\r', b'\n', ..] => Some(end + 3),
        // A file that passed through a text-mode copy.
        [b'\r', b'\r', b'\n', ..] => Some(end + 4),
        _ => None,
    })
}

/// The lines that end in a line feed, and then what is left.
fn lines(head: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', head).chain([head.len()]).map(move |end| {
        let line = &head[start..end];
        start = end + 1;
        line
    })
}

/// The bytes of one header's value, without parsing the others.
pub(super) fn field<'a>(head: &'a [u8], name: &str) -> Option<&'a [u8]> {
    lines(head).find_map(|line| {
        let (own, rest) = line.split_at_checked(name.len())?;
        let value = rest.trim_ascii_start().strip_prefix(b":")?;
        own.eq_ignore_ascii_case(name.as_bytes()).then(|| value.trim_ascii())
    })
}

/// UTF-8 if it is valid, and else Latin-1, which HTTP prescribed and which keeps every byte.
fn text(bytes: &[u8]) -> Cow<'_, str> {
    let bytes = bytes.trim_ascii();
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => encoding_rs::mem::decode_latin1(bytes),
    }
}

impl<'a> Headers<'a> {
    /// The first line, and the headers below it.
    pub fn parse(head: &'a [u8]) -> (&'a [u8], Self) {
        let mut lines = lines(head);
        let first = lines.next().unwrap_or_default();
        let mut headers = Vec::<(_, Cow<'a, str>)>::with_capacity(24);
        for line in lines {
            if let ([b' ' | b'\t', ..], Some((_, folded))) = (line, headers.last_mut()) {
                folded.to_mut().extend([" ", &text(line)]);
            } else if let Some(colon) = memchr::memchr(b':', line) {
                headers.push((text(&line[..colon]), text(&line[colon + 1..])));
            }
        }
        (first, Self(headers))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_ref())
    }

    /// Each name once, in its first spelling and place, since DuckDB and JSON allow a key only once in a map.
    ///
    /// A repeated name's values are joined by line feeds. No value holds one, whereas cookies hold commas.
    pub fn merged(self) -> Vec<(Cow<'a, str>, Cow<'a, str>)> {
        let lower_case = |place: usize| self.0[place].0.bytes().map(|byte| byte.to_ascii_lowercase());
        let compare = |a: &usize, b: &usize| {
            let by_length = self.0[*a].0.len().cmp(&self.0[*b].0.len());
            by_length.then_with(|| lower_case(*a).cmp(lower_case(*b)))
        };
        let mut places: Vec<usize> = (0..self.0.len()).collect();
        places.sort_by(compare);
        let repeats: Vec<&[usize]> =
            places.chunk_by(|a, b| compare(a, b).is_eq()).filter(|group| group.len() > 1).collect();
        if repeats.is_empty() {
            return self.0;
        }
        let mut headers: Vec<_> = self.0.into_iter().map(Some).collect();
        for group in repeats {
            for &place in &group[1..] {
                if let (Some((_, value)), Some((_, joined))) = (headers[place].take(), &mut headers[group[0]]) {
                    joined.to_mut().extend(["\n", &value]);
                }
            }
        }
        headers.into_iter().flatten().collect()
    }
}
