//! When a failed request is tried again, and after how long.
//!
//! `object_store`'s own retries are off. They neither wait long enough for a throttled bucket, nor sign a request anew,
//! nor cover a reply that is cut short.

use std::num::NonZero;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use http::HeaderMap;
use tatami_runtime::Result;

use super::session::{RemoteSession, is_abandoned};
use super::{Attempt, RequestFailure, Variables};

/// Public buckets throttle for minutes, and the Hub counts requests over five.
const THROTTLE_LIMIT: Duration = Duration::from_secs(15 * 60);
/// About a minute of pauses.
const FAULT_ATTEMPTS: usize = 13;
/// A server that has never answered is more likely mistyped than down.
const UNREACHABLE_ATTEMPTS: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// A wait that has lasted this long is announced.
const QUIET_WAIT: Duration = Duration::from_secs(3);
/// How often a pause looks whether anyone still waits for it.
const TICK: Duration = Duration::from_millis(50);

/// How many times a request is tried, if the user has said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Patience(pub Option<NonZero<usize>>);

impl Patience {
    /// For cleaning up, which must not hold up a program that is ending.
    pub(crate) const BRIEF: Self = Self(NonZero::new(3));

    pub(crate) fn from_variables(variables: &Variables) -> Result<Self> {
        variables.count("TATAMI_MAX_ATTEMPTS").map(Self)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Trouble {
    Throttle,
    Fault,
    Unreachable,
}

/// The tries of one request.
pub(crate) struct Retry<'a> {
    patience: Patience,
    /// What to call the server in a note.
    server: &'a str,
    /// Whether the server has ever answered.
    is_known: &'a AtomicBool,
    attempts: usize,
    /// The attempts that failed for another reason than throttling.
    faults: usize,
    start: Instant,
}

impl<'a> Retry<'a> {
    pub(crate) fn new(patience: Patience, server: &'a str, is_known: &'a AtomicBool) -> Self {
        Self { patience, server, is_known, attempts: 0, faults: 0, start: Instant::now() }
    }

    /// Tries `attempt` until it works, or fails for good.
    pub(crate) async fn run<T, F: Future<Output = Attempt<T>>>(mut self, attempt: impl Fn() -> F) -> Attempt<T> {
        loop {
            match attempt().await {
                Ok(value) => {
                    self.is_known.store(true, Relaxed);
                    return Ok(value);
                }
                Err(failure) => self.pause_after(failure).await?,
            }
        }
    }

    /// Starts counting again, since the last try got somewhere.
    pub(crate) fn note_progress(&mut self) {
        self.is_known.store(true, Relaxed);
        *self = Self::new(self.patience, self.server, self.is_known);
    }

    /// Waits until the next try is due. If there is to be none, it gives the failure back.
    pub(crate) async fn pause_after(&mut self, failure: RequestFailure) -> Attempt<()> {
        let Some(trouble) = trouble_of(&failure) else { return Err(failure) };
        self.attempts += 1;
        self.faults += usize::from(trouble != Trouble::Throttle);
        let requested = failure.refusal().and_then(|refusal| requested_wait(&refusal.headers));
        if let Some(wait) = requested.filter(|&wait| wait > THROTTLE_LIMIT) {
            let error = tatami_runtime::Error::from(failure);
            return Err(error.with_hint(format_args!("it asks to wait {} seconds", wait.as_secs())).into());
        }
        let pause = self.backoff().max(requested.unwrap_or_default());
        let is_spent = match (self.patience.0, trouble) {
            (Some(limit), _) => self.attempts >= limit.get(),
            (None, Trouble::Throttle) => self.start.elapsed() > THROTTLE_LIMIT,
            (None, Trouble::Unreachable) if !self.is_known.load(Relaxed) => self.faults >= UNREACHABLE_ATTEMPTS,
            (None, _) => self.faults >= FAULT_ATTEMPTS || self.start.elapsed() > THROTTLE_LIMIT,
        };
        if is_spent {
            return Err(failure);
        }
        if self.start.elapsed() + pause > QUIET_WAIT {
            let cause = failure.refusal().map_or("the connection failed".to_owned(), ToString::to_string);
            RemoteSession::current()?.announce_wait(format_args!("{}: {cause}; waiting to try again", self.server));
        }
        let end = Instant::now() + pause;
        while !is_abandoned() {
            match end.checked_duration_since(Instant::now()) {
                Some(left) => tokio::time::sleep(left.min(TICK)).await,
                None => return Ok(()),
            }
        }
        Err(failure)
    }

    /// Doubles with each try. Half of it is random, so that requests that failed together do not return together.
    fn backoff(&self) -> Duration {
        let longest = (FIRST_PAUSE * (1 << (self.attempts - 1).min(16))).min(LONGEST_PAUSE);
        longest.mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

fn trouble_of(failure: &RequestFailure) -> Option<Trouble> {
    let refusal = match failure {
        RequestFailure::Refused(refusal) => refusal,
        RequestFailure::Unreachable(_) => return Some(Trouble::Unreachable),
        RequestFailure::Broken(_) => return Some(Trouble::Fault),
        RequestFailure::Final(_) => return None,
    };
    match (refusal.status.as_u16(), refusal.code()) {
        (429 | 503, _) | (_, Some("SlowDown" | "ServiceUnavailable" | "Throttling")) => Some(Trouble::Throttle),
        (501 | 505, _) => None,
        (408 | 500.., _) | (_, Some("RequestTimeout" | "InternalError" | "IncompleteBody")) => Some(Trouble::Fault),
        // On S3 this only means that another request was in the way.
        (409, None | Some("ConditionalRequestConflict" | "OperationAborted")) => Some(Trouble::Fault),
        _ => None,
    }
}

/// How long the server asks to be left alone: by `Retry-After`, or by a `RateLimit` with no request remaining.
pub(crate) fn requested_wait(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    if let Some(after) = header("retry-after") {
        return match after.trim().parse() {
            Ok(seconds) => Some(Duration::from_secs(seconds)),
            Err(_) => (DateTime::parse_from_rfc2822(after).ok()?.to_utc() - Utc::now()).to_std().ok(),
        };
    }
    let number =
        |limit: &str, name: &str| limit.split(';').find_map(|part| part.trim().strip_prefix(name)?.parse().ok());
    let spent = header("ratelimit")?.split(',').filter(|limit| number(limit, "r=") == Some(0));
    spent.filter_map(|limit| number(limit, "t=")).max().map(Duration::from_secs)
}
