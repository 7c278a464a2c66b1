//! What the operator chooses, and the limits that hold whatever they choose.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tatami::internal::{message, option};
use tatami::{Embedder, Error, Result, Wording};

use crate::access::Access;

/// The longest `q`.
pub const MAX_QUERY_BYTES: usize = 4096;
/// The longest `where`.
pub const MAX_FILTER_BYTES: usize = 16 << 10;
/// The most `LIKE` patterns and `match()` calls in a `where`.
pub const MAX_TEXT_SEARCHES: usize = 32;
/// The longest of them. The work on one value cannot be stopped, and grows with the pattern.
pub const MAX_TEXT_SEARCH_BYTES: usize = 256;
/// The longest request line and headers.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;
/// The longest body of a `POST`. A vector of 4,096 numbers takes about 90 kB.
pub const MAX_BODY_BYTES: usize = 256 << 10;
/// The most searches in one `POST`.
pub const MAX_BATCH_SEARCHES: usize = 100;
/// The largest `offset`.
pub const MAX_OFFSET: usize = 10_000;
/// The most rows that one `/get` returns.
pub const MAX_GET_ROWS: usize = 1000;
/// The largest answer.
pub const MAX_RESPONSE_BYTES: usize = 32 << 20;

const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// How to serve.
#[derive(Clone)]
pub struct Options {
    /// Where to listen. Any address but loopback needs a `token`, or `public`.
    pub address: SocketAddr,
    /// The bearer token that requests for data must carry.
    pub token: Option<String>,
    /// Lets anyone who reaches the address read every row.
    pub public: bool,
    /// Names besides `localhost` by which a server on loopback may be called, such as a proxy's.
    pub hosts: Vec<String>,
    /// Whether to move on to a collection's newer versions, and to files that are replaced or join a glob.
    /// Either way, rows that are no longer there stop being served.
    pub follow: bool,
    /// For how long rows are still served while the source cannot be checked for changes. After that, requests get 503.
    pub max_stale: Duration,
    /// Requests beyond this many, running or queued, get 503.
    pub max_in_flight: usize,
    /// A request that takes longer, its wait included, is stopped and gets 504.
    pub timeout: Duration,
    /// A connection is closed when its client takes longer to read an answer and send the next request.
    pub client_timeout: Duration,
    /// A larger `k` or `facet_k` is lowered to this.
    pub max_k: usize,
    /// The `k` of a request that gives none.
    pub default_k: usize,
    /// Turns queries into vectors, if the source has a vector index. Only the operator names it: no request can.
    pub embedder: Option<Embedder>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            address: (Ipv4Addr::LOCALHOST, 8080).into(),
            token: None,
            public: false,
            hosts: Vec::new(),
            follow: true,
            max_stale: Duration::from_secs(10),
            max_in_flight: 256,
            timeout: Duration::from_secs(2),
            // Longer than the minute for which load balancers keep an idle connection.
            client_timeout: Duration::from_secs(75),
            max_k: 100,
            default_k: 10,
            embedder: None,
        }
    }
}

impl Options {
    /// Fails if no server could run under them.
    pub fn check(&self, wording: &dyn Wording) -> Result<()> {
        if self.max_in_flight == 0 || self.max_k == 0 || self.default_k == 0 {
            return Err(Error::usage(message![
                option("max_in_flight"),
                ", ",
                option("max_k"),
                " and ",
                option("default_k"),
                " must be at least 1"
            ]));
        }
        if [self.timeout, self.client_timeout, self.max_stale]
            .iter()
            .any(|timeout| timeout.is_zero() || *timeout > MAX_TIMEOUT)
        {
            return Err(Error::usage(message![
                "a timeout or ",
                option("max_stale"),
                " must be more than zero and at most 24h"
            ]));
        }
        Access::new(self, wording).map(drop)
    }
}
