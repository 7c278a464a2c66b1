//! Where a search is ranked: in this process, or by other machines.

use tatami::{Dataset, Result, SearchRequest, SearchResponse};

use crate::App;
use crate::source::Served;

/// Ranks in the server's place, such as across the machines of a cluster. The server still fetches the hits' rows.
///
/// `fingerprint` is the same for as long as the rows and columns of the source are.
pub trait Ranker: Send + Sync {
    /// Announces the version that is about to be served. It should not wait.
    fn prepare(&self, dataset: &Dataset, fingerprint: &str);

    /// What [`Searcher::run`](tatami::Searcher::run) would give, or else an error. It must end by the server's time limit.
    fn rank(&self, dataset: &Dataset, fingerprint: &str, request: &SearchRequest) -> Result<SearchResponse>;
}

impl App {
    pub fn rank(&self, served: &Served, dataset: &Dataset, request: &SearchRequest) -> Result<SearchResponse> {
        match &self.ranker {
            Some(ranker) => {
                // A mistake in the request is found here, and so gets the answer that it would get from one machine.
                dataset.searcher(request.clone()).check()?;
                ranker.rank(dataset, &served.fingerprint, request)
            }
            None => {
                let mut resources = dataset.resources().clone();
                resources.threads = 1 + self.admission.idle_threads();
                // The values of all matches may not fit in a worker's own memory. They are reserved from the pool.
                if !request.is_by_score_alone() || !request.facet.is_empty() || !request.histogram.is_empty() {
                    resources.memory = self.pool.limit();
                }
                dataset.with_resources(resources).searcher(request.clone()).run()
            }
        }
    }
}
