//! URLs without the passwords, tokens and signatures in them.
//!
//! What is left names the same file however the URL was signed, so it can be shown and stored.

use std::borrow::Cow;

/// Query parameters that are secret, by their [`plain_name`].
const SECRETS: [&str; 13] = [
    "sig",
    "token",
    "auth",
    "authorization",
    "jwt",
    "hmac",
    "pwd",
    "passwd",
    "hdnts",
    "verify",
    "tempauth",
    "authkey",
    "googleaccessid",
];
const SECRET_ENDINGS: [&str; 16] = [
    "signature",
    "secret",
    "password",
    "credential",
    "credentials",
    "apikey",
    "secretkey",
    "accesskey",
    "accesskeyid",
    "accesstoken",
    "apitoken",
    "authtoken",
    "idtoken",
    "privatetoken",
    "securitytoken",
    "sessiontoken",
];
/// Amazon, Google, Alibaba and Tencent start all the parameters of a signature so.
const SECRET_PREFIXES: [&str; 5] = ["x-amz-", "x-goog-", "x-oss-", "q-sign-", "q-key-"];
/// Parameters that change with each signing. Beside no secret, they are ordinary.
const SIGNING_TERMS: &str = "expires expiry exp nonce policy keypairid keyname urlprefix qak qheaderlist qurlparamlist";
/// The same, for the `sig` of Azure.
const AZURE_TERMS: &str = "sv ss srt sr sp st se sip spr si sdd ses skoid sktid skt ske sks skv saoid suoid scid";
/// A parameter that ends so may be a secret, or may say which file is meant.
const DOUBTFUL_ENDINGS: [&str; 3] = ["key", "token", "ticket"];
/// Starts the digest that stands for a doubtful value.
const DIGEST_MARK: char = '~';
const DIGEST_DIGITS: usize = 16;

/// `text`, with the secrets taken out of every URL in it.
pub fn redact(text: &str) -> Cow<'_, str> {
    if !text.contains("://") {
        return Cow::Borrowed(text);
    }
    let mut redacted = String::with_capacity(text.len());
    let mut rest = text;
    while let Some(scheme_end) = rest.find("://") {
        let (before, after) = rest.split_at(scheme_end + "://".len());
        let end = after.find(|letter: char| letter.is_whitespace() || "\"'`<>".contains(letter));
        let url = after[..end.unwrap_or(after.len())].trim_end_matches([':', ',', '.', ';', ')']);
        redacted.push_str(before);
        redacted.push_str(&redact_url(url));
        rest = &after[url.len()..];
    }
    redacted.push_str(rest);
    Cow::Owned(redacted)
}

/// One URL, or all of it after `://`, without its secrets.
pub fn redact_url(url: &str) -> String {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let host_start = address.find("://").map_or(0, |end| end + "://".len());
    let (scheme, place) = address.split_at(host_start);
    let authority = place.split('/').next().unwrap_or_default();
    let place = authority.rfind('@').map_or(place, |end| &place[end + 1..]);
    match redact_query(query) {
        kept if kept.is_empty() && !query.is_empty() => format!("{scheme}{place}"),
        _ if !url.contains('?') => format!("{scheme}{place}"),
        kept => format!("{scheme}{place}?{kept}"),
    }
}

fn redact_query(query: &str) -> String {
    let parameters: Vec<(&str, Option<&str>)> = query
        .split('&')
        .map(|parameter| parameter.split_once('=').map_or((parameter, None), |(name, value)| (name, Some(value))))
        .collect();
    let is_signed = parameters.iter().any(|&(name, value)| value.is_some() && is_secret(name));
    let is_azure = parameters.iter().any(|&(name, _)| name == "sig");
    let mut kept = Vec::new();
    for (name, value) in parameters {
        let plain = plain_name(name);
        let is_among = |terms: &str| terms.split(' ').any(|term| term == plain);
        let is_term = (is_signed && is_among(SIGNING_TERMS)) || (is_azure && is_among(AZURE_TERMS));
        match value {
            None => kept.push(name.to_owned()),
            Some(_) if is_secret(name) || is_term => {}
            Some(value) if DOUBTFUL_ENDINGS.iter().any(|ending| plain.ends_with(ending)) => {
                kept.push(format!("{name}={}", digest(value)));
            }
            Some(value) => kept.push(format!("{name}={value}")),
        }
    }
    kept.join("&")
}

fn is_secret(name: &str) -> bool {
    let plain = plain_name(name);
    let lower = name.to_ascii_lowercase();
    SECRETS.contains(&plain.as_str())
        || SECRET_ENDINGS.iter().any(|ending| plain.ends_with(ending))
        || SECRET_PREFIXES.iter().any(|prefix| lower.starts_with(prefix))
}

/// `api_key`, `api-key` and `apiKey` are one name.
fn plain_name(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// Tells values apart without showing them. A digest stays as it is, since a message may be redacted again.
fn digest(value: &str) -> String {
    let is_digest = |digits: &str| digits.len() == DIGEST_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    if value.strip_prefix(DIGEST_MARK).is_some_and(is_digest) {
        return value.to_owned();
    }
    format!("{DIGEST_MARK}{}", &blake3::hash(value.as_bytes()).to_hex()[..DIGEST_DIGITS])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_goes_and_ordinary_parameters_stay() {
        let signatures = [
            "X-Amz-Algorithm=AWS4-HMAC-SHA256&X-Amz-Credential=a%2Fb&X-Amz-Date=1&X-Amz-Expires=9&X-Amz-Signature=c",
            "AWSAccessKeyId=a&Expires=1&Signature=b",
            "GoogleAccessId=a&Expires=1&Signature=b",
            "sv=2024-11-04&sr=b&sp=r&se=2027-01-01&sig=a%3D",
            "Expires=1&Policy=a&Signature=b&Key-Pair-Id=c",
            "access_token=a",
            "apiKey=a",
        ];
        for signature in signatures {
            assert_eq!(redact_url(&format!("https://host/a.csv?{signature}")), "https://host/a.csv");
            assert_eq!(redact_url(&format!("https://me:pw@host/a?day=1&{signature}&raw")), "https://host/a?day=1&raw");
        }
        let ordinary = "https://host/@me/a?st=NY&expires=never&author=me&next=https://other/@x";
        assert_eq!(redact_url(ordinary), ordinary);
    }

    #[test]
    fn a_doubtful_value_is_hidden_but_tells_urls_apart() {
        let [one, two] = ["https://host/?key=one", "https://host/?key=two"].map(redact_url);
        assert!(one != two && !one.contains("one"));
        assert_eq!(redact_url(&one), one);
    }

    #[test]
    fn urls_are_found_in_sentences() {
        assert_eq!(
            redact("http://h/a?token=x: run `convert 'https://u:p@h/b?n=1&sig=y' out` (or s3://bucket/a?.csv)?"),
            "http://h/a: run `convert 'https://h/b?n=1' out` (or s3://bucket/a?.csv)?"
        );
    }
}
