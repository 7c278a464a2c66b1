//! Who may ask: the Host check, and the bearer token.

use std::net::IpAddr;

use axum::http::header::{AUTHORIZATION, HOST};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use subtle::ConstantTimeEq;
use tatami::internal::{message, option};
use tatami::{Error, Result, Wording};

use crate::Options;
use crate::failure::HttpError;

pub struct Access {
    token: Option<String>,
    /// `None` if the server may be called by any name.
    hosts: Option<Vec<String>>,
    is_public: bool,
    /// How to allow another host, in the words of the front end that started the server.
    host_hint: String,
}

impl Access {
    pub fn new(options: &Options, wording: &dyn Wording) -> Result<Self> {
        let is_loopback = options.address.ip().to_canonical().is_loopback();
        match &options.token {
            Some(_) if options.public => {
                return Err(Error::usage(message!["a server is either ", option("public").on(), " or has a token"]));
            }
            Some(token) if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err(Error::usage("a token is one or more ASCII characters, with no space"));
            }
            None if !is_loopback && !options.public => {
                return Err(Error::usage(format_args!(
                    "other machines can reach {}, so it needs a token",
                    options.address
                ))
                .with_hint(message!["set TATAMI_TOKEN or give ", option("token_file")])
                .and_hint(message![option("public").on(), " lets anyone read every row"]));
            }
            _ => {}
        }
        let checks_host = is_loopback && !options.public || !options.hosts.is_empty();
        Ok(Self {
            token: options.token.clone(),
            hosts: checks_host.then(|| options.hosts.clone()),
            is_public: options.public,
            host_hint: message![option("allow_host"), " adds a name"].spell(wording),
        })
    }

    /// Keeps out the pages of other sites, which a browser lets call loopback, also under a name that they control.
    pub fn check_caller(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let Some(hosts) = &self.hosts else { return Ok(()) };
        let is_known = |name: &str| {
            name.eq_ignore_ascii_case("localhost")
                || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
                || hosts.iter().any(|host| host.eq_ignore_ascii_case(name))
        };
        let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        if !authority.is_some_and(|authority| is_known(authority.host())) {
            return Err(HttpError::new(StatusCode::FORBIDDEN, "the Host header does not name this server")
                .with_hint(&self.host_hint));
        }
        // Such a page cannot read an answer, but could learn what matches from how long it takes. Another port of
        // this machine counts as the same site.
        let is = |name, value| headers.get(name).is_some_and(|given| given == value);
        let is_foreign = is("sec-fetch-site", "cross-site") || is("sec-fetch-site", "same-site") && hosts.is_empty();
        if is_foreign && !is("sec-fetch-dest", "document") && self.token.is_none() && !self.is_public {
            return Err(HttpError::new(StatusCode::FORBIDDEN, "a page of another site may not call this server"));
        }
        Ok(())
    }

    pub fn check_token(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let Some(token) = &self.token else { return Ok(()) };
        match headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' ')) {
            Some((scheme, given))
                if scheme.eq_ignore_ascii_case("bearer") && given.trim().as_bytes().ct_eq(token.as_bytes()).into() =>
            {
                Ok(())
            }
            _ => Err(HttpError::new(StatusCode::UNAUTHORIZED, "the token is missing or wrong")
                .with_hint("send the header `Authorization: Bearer TOKEN`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_beyond_loopback_needs_a_token_or_to_be_called_public() {
        for (address, is_loopback) in
            [("0.0.0.0:0", false), ("[::]:0", false), ("127.0.0.2:0", true), ("[::1]:0", true)]
        {
            let options = Options { address: address.parse().unwrap(), ..Options::default() };
            assert_eq!(Access::new(&options, &tatami::RustWording).is_ok(), is_loopback, "{address}");
            assert!(Access::new(&Options { public: true, ..options.clone() }, &tatami::RustWording).is_ok());
            assert!(
                Access::new(&Options { token: Some("secret".into()), ..options.clone() }, &tatami::RustWording).is_ok()
            );
            assert!(Access::new(&Options { token: Some(String::new()), ..options }, &tatami::RustWording).is_err());
        }
    }
}
