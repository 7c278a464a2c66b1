//! Counts of requests by route, status and duration.

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use axum::http::StatusCode;

const ROUTES: [&str; 4] = ["/search", "/get", "/rows", "other"];
/// Every status that the routes give. The last also stands for any other.
const STATUSES: [u16; 12] = [200, 400, 401, 403, 404, 405, 409, 413, 415, 503, 504, 500];
/// The upper edges of the buckets, in seconds.
const BUCKETS: [f64; 13] = [1e-4, 2.5e-4, 5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.5, 2.0, f64::INFINITY];

/// A label from a fixed set, so that clients cannot grow the metrics.
#[derive(Clone, Copy)]
pub struct Route(usize);

impl Route {
    pub fn of(path: &str) -> Self {
        Self(ROUTES.iter().position(|route| *route == path).unwrap_or(ROUTES.len() - 1))
    }
}

pub struct Metrics {
    started: Instant,
    routes: [Counts; ROUTES.len()],
}

#[derive(Default)]
struct Counts {
    statuses: [AtomicU64; STATUSES.len()],
    buckets: [AtomicU64; BUCKETS.len()],
    nanoseconds: AtomicU64,
}

impl Metrics {
    pub fn new() -> Self {
        Self { started: Instant::now(), routes: Default::default() }
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn record(&self, route: Route, status: StatusCode, took: Duration) {
        let counts = &self.routes[route.0];
        let place = STATUSES.iter().position(|&known| status == known).unwrap_or(STATUSES.len() - 1);
        counts.statuses[place].fetch_add(1, Relaxed);
        // Refusals are instant, and would make an overloaded server look fast.
        if status != StatusCode::SERVICE_UNAVAILABLE {
            counts.buckets[BUCKETS.partition_point(|&edge| edge < took.as_secs_f64())].fetch_add(1, Relaxed);
            counts.nanoseconds.fetch_add(took.as_nanos().try_into().unwrap_or(0), Relaxed);
        }
    }

    /// The requests so far whose status `is_wanted`.
    pub fn requests(&self, is_wanted: impl Fn(u16) -> bool) -> u64 {
        let counts = self.routes.iter().flat_map(|counts| STATUSES.iter().zip(&counts.statuses));
        counts.filter(|(status, _)| is_wanted(**status)).map(|(_, count)| count.load(Relaxed)).sum()
    }

    /// Prometheus's text format. Each of the `gauges` is a name, its meaning and its value.
    pub fn exposition(&self, gauges: &[(&str, &str, u64)]) -> Result<String, std::fmt::Error> {
        let mut out = String::new();
        let declare = |out: &mut String, name: &str, kind: &str, help: &str| {
            writeln!(out, "# HELP tatami_{name} {help}\n# TYPE tatami_{name} {kind}")
        };
        declare(&mut out, "requests_total", "counter", "Requests answered.")?;
        for (route, counts) in ROUTES.iter().zip(&self.routes) {
            for (status, count) in STATUSES.iter().zip(&counts.statuses) {
                let count = count.load(Relaxed);
                writeln!(out, "tatami_requests_total{{route=\"{route}\",status=\"{status}\"}} {count}")?;
            }
        }
        let name = "request_duration_seconds";
        declare(&mut out, name, "histogram", "Time to answer a request that was not shed, its wait included.")?;
        for (route, counts) in ROUTES.iter().zip(&self.routes) {
            let mut total = 0;
            for (edge, count) in BUCKETS.iter().zip(&counts.buckets) {
                total += count.load(Relaxed);
                let edge = if edge.is_finite() { edge.to_string() } else { "+Inf".to_owned() };
                writeln!(out, "tatami_{name}_bucket{{route=\"{route}\",le=\"{edge}\"}} {total}")?;
            }
            let seconds = Duration::from_nanos(counts.nanoseconds.load(Relaxed)).as_secs_f64();
            writeln!(out, "tatami_{name}_sum{{route=\"{route}\"}} {seconds}")?;
            writeln!(out, "tatami_{name}_count{{route=\"{route}\"}} {total}")?;
        }
        for (name, help, value) in gauges {
            declare(&mut out, name, "gauge", help)?;
            writeln!(out, "tatami_{name} {value}")?;
        }
        Ok(out)
    }
}
