//! Gives a search the vector of its query.

use quick_cache::sync::Cache;
use tatami_runtime::Result;

use super::Embedder;
use crate::{Dataset, Retrieval, SearchRequest, Searcher};

/// Of 1,536 numbers each, they take 6 MB.
const RECENT_QUERIES: usize = 1024;

impl Embedder {
    /// Whether it has anything to add to `request`. A search by words alone, or by an example, needs no model.
    pub fn applies_to(request: &SearchRequest) -> bool {
        request.near.is_none() && !request.is_like() && request.retrieval != Some(Retrieval::Text)
    }

    /// Whether one that stands by for every search should serve this one: the request asks for vectors, or `dataset` has
    /// an index of some.
    pub fn is_of_use(dataset: &Dataset, request: &SearchRequest) -> Result<bool> {
        Ok(Self::applies_to(request) && dataset.has_use_for_vectors(request)?)
    }

    /// Sets `near` to the vector of the request's query. On rows with no full-text index, that alone then ranks them.
    pub fn complete(&self, dataset: &Dataset, request: &mut SearchRequest) -> Result<()> {
        if Self::applies_to(request) && request.has_words() {
            let query = request.query.clone();
            request.near = self.embed_queries(dataset, request, &[&query])?.pop();
        }
        Ok(())
    }

    /// The vectors of `queries`, by the model of the column that `request` searches. It readies the request for them.
    #[doc(hidden)]
    pub fn embed_queries(
        &self,
        dataset: &Dataset,
        request: &mut SearchRequest,
        queries: &[&str],
    ) -> Result<Vec<Vec<f32>>> {
        let embedder = self.for_column(&dataset.searcher(request.clone()).vector_spec()?)?;
        if request.retrieval.is_none() && !dataset.has_index()? {
            request.retrieval = Some(Retrieval::Vector);
        }
        let recent = self.recent.get(|| Cache::new(RECENT_QUERIES));
        let key = |query: &str| (embedder.model.clone(), query.to_owned());
        let known: Vec<Option<Vec<f32>>> = queries.iter().map(|query| recent.get(&key(query))).collect();
        let unknown = queries.iter().zip(&known).filter(|(_, vector)| vector.is_none());
        let unknown: Vec<&str> = unknown.map(|(query, _)| *query).collect();

        let made = embedder.embed(&unknown, dataset.resources())?.vectors;
        unknown.iter().zip(&made).for_each(|(query, vector)| recent.insert(key(query), vector.clone()));
        let mut made = made.into_iter();
        Ok(known.into_iter().filter_map(|vector| vector.or_else(|| made.next())).collect())
    }
}

impl Searcher<'_> {
    /// Ranks by the vector that `embedder` makes of the query, fused with the ranking by its words. This asks the embedder now.
    pub fn embedded(self, embedder: &Embedder) -> Result<Self> {
        let mut request = self.request().clone();
        embedder.complete(self.dataset(), &mut request)?;
        Ok(self.dataset().searcher(request))
    }
}
