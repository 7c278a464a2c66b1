//! Web and mail addresses, which are one token whatever punctuation they hold.

use std::net::Ipv4Addr;

use super::chars::is_lower;

const MAX_LABEL_CHARS: usize = 64;

/// Whether it is `[scheme://][user@]host[:port][/path]`.
pub fn is_address(text: &str) -> bool {
    if !text.contains('.') {
        return false;
    }
    let is_scheme = |scheme: &str| {
        scheme.chars().count() > 1 && scheme.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '+' | '-' | '.'))
    };
    let after_scheme = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme));
    starts_with_host(text)
        || after_scheme.and_then(|(_, rest)| rest.strip_prefix("//")).is_some_and(starts_with_host)
        || text.match_indices('@').any(|(at, _)| at > 0 && starts_with_host(&text[at + 1..]))
}

/// Whether it is `host[:port][/path]`.
fn starts_with_host(text: &str) -> bool {
    let is_of_host = |c| matches!(c, 'a'..='z' | 'A'..='Z' | '0'..='9' | '.' | '-' | '_' | '\u{a1}'..='\u{ffff}');
    let (host, mut rest) = text.split_at(text.find(|c| !is_of_host(c)).unwrap_or(text.len()));
    if let Some(port) = rest.strip_prefix(':') {
        rest = port.trim_start_matches(|c: char| c.is_ascii_digit());
        if !(2..=5).contains(&(port.len() - rest.len())) {
            return false;
        }
    }
    (rest.is_empty() || rest.starts_with(['/', '?', '#'])) && (is_domain(host) || is_public_ip(host))
}

fn is_domain(host: &str) -> bool {
    let Some((labels, top)) = host.rsplit_once('.') else { return false };
    let is_label = |label: &str| {
        (1..=MAX_LABEL_CHARS).contains(&label.chars().count())
            && !label.starts_with(['-', '_'])
            && !label.ends_with(['-', '_'])
    };
    (2..MAX_LABEL_CHARS).contains(&top.chars().count()) && top.chars().all(is_lower) && labels.split('.').all(is_label)
}

fn is_public_ip(host: &str) -> bool {
    host.parse::<Ipv4Addr>().is_ok_and(|address| {
        let is_local = address.is_private() || address.is_loopback() || address.is_link_local();
        !is_local && matches!(address.octets(), [1..=223, _, _, 1..=254])
    })
}
