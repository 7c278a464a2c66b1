//! ARC, the format before WARC. A record's header is one line, which is turned into WARC headers.

/// Longer lines are not taken for headers.
pub(super) const MAX_LINE_BYTES: usize = 64 << 10;

/// `URL address date type length`. Version 2 has five more fields before the length.
pub(super) struct ArcHeader<'a> {
    url: &'a [u8],
    address: &'a [u8],
    date: &'a [u8],
    content_type: &'a [u8],
    length: &'a [u8],
}

impl<'a> ArcHeader<'a> {
    /// Parses the line that `bytes` starts with. Real URLs and types hold spaces, so the date is found first.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let scheme = bytes.iter().take(16).take_while(|byte| byte.is_ascii_alphabetic()).count();
        if scheme == 0 || bytes.get(scheme) != Some(&b':') {
            return None;
        }
        let line = bytes[..memchr::memchr(b'\n', &bytes[..bytes.len().min(MAX_LINE_BYTES)])?].trim_ascii_end();
        let fields: Vec<&[u8]> = line.split(|&byte| byte == b' ').collect();
        let is_date = |field: &[u8]| (12..=18).contains(&field.len()) && field.iter().all(u8::is_ascii_digit);
        let date = (2..fields.len().saturating_sub(2))
            .find(|&place| is_date(fields[place]) && is_address(fields[place - 1]))?;
        let url_length = fields[..date - 1].iter().map(|field| field.len() + 1).sum::<usize>() - 1;
        Some(Self {
            url: &line[..url_length],
            address: fields[date - 1],
            date: fields[date],
            content_type: fields[date + 1],
            length: fields[fields.len() - 1],
        })
    }

    pub fn to_warc_head(&self) -> Vec<u8> {
        let kind: &[u8] = if self.url.starts_with(b"filedesc:") { b"warcinfo" } else { b"response" };
        let headers = [
            ("WARC-Type", kind),
            ("WARC-Target-URI", self.url),
            ("WARC-IP-Address", self.address),
            ("WARC-Date", self.date),
            ("Content-Type", self.content_type),
            ("Content-Length", self.length),
        ];
        let mut head = b"WARC/1.0\n".to_vec();
        for (name, value) in headers {
            for part in [name.as_bytes(), b": ", value, b"\n"] {
                head.extend_from_slice(part);
            }
        }
        head
    }
}

/// IPv4, IPv6, or a dash for none.
fn is_address(field: &[u8]) -> bool {
    let is_separator = |byte: &u8| matches!(byte, b'.' | b':');
    let is_numeric = field.iter().all(|byte| byte.is_ascii_hexdigit() || is_separator(byte));
    matches!(field, b"-" | b"0") || (is_numeric && field.iter().any(is_separator))
}
