//! Turns text into vectors, by asking a model that runs elsewhere.

mod openai;
mod queries;

use std::fmt;
use std::sync::Arc;

use quick_cache::sync::Cache;
use tatami_runtime::fork::PerProcess;
use tatami_runtime::{Error, Place, Resources, Result, message, option};
use tatami_storage::Endpoint;
use tatami_vector::VectorSpec;

/// The variable that holds an endpoint's key. Another service's variable is not read, since the URL may be anyone's.
const KEY_VARIABLE: &str = "TATAMI_EMBEDDER_KEY";
/// The most that Hugging Face's Text Embeddings Inference takes by default.
const DEFAULT_BATCH_SIZE: usize = 32;
const DEFAULT_CONCURRENCY: usize = 4;

/// Gives a vector for each text, in order.
pub type EmbedFunction = dyn Fn(&[&str]) -> Result<Vec<Vec<f32>>> + Send + Sync;

/// The vectors of the latest queries, by model and text.
type RecentQueries = Cache<(Option<String>, String), Vec<f32>>;

/// A model that turns text into vectors: an OpenAI-style endpoint, or a function.
#[derive(Clone)]
pub struct Embedder {
    backend: Backend,
    model: Option<String>,
    batch_size: usize,
    concurrency: usize,
    /// Another page of hits, or their facets, costs no request.
    recent: Arc<PerProcess<RecentQueries>>,
}

#[derive(Clone)]
enum Backend {
    Endpoint(Endpoint),
    Function(Arc<EmbedFunction>),
}

/// What a model made of some texts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Embeddings {
    /// One for each text, all of one length.
    pub vectors: Vec<Vec<f32>>,
    /// The model's name, if it was given or the endpoint said it.
    pub model: Option<String>,
}

impl fmt::Debug for Embedder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Embedder").field("model", &self.model).finish_non_exhaustive()
    }
}

impl Embedder {
    /// The endpoint at a URL such as `http://127.0.0.1:8081/v1/embeddings`. Its key, if any, is in `TATAMI_EMBEDDER_KEY`.
    pub fn at(url: &str) -> Result<Self> {
        let endpoint = Endpoint::new(url, KEY_VARIABLE).map_err(|error| error.at(Place::other("the embedder")))?;
        Ok(Self::of(Backend::Endpoint(endpoint), DEFAULT_CONCURRENCY))
    }

    /// A model in this process.
    pub fn from_function(function: impl Fn(&[&str]) -> Result<Vec<Vec<f32>>> + Send + Sync + 'static) -> Self {
        Self::of(Backend::Function(Arc::new(function)), 1)
    }

    fn of(backend: Backend, concurrency: usize) -> Self {
        Self { backend, model: None, batch_size: DEFAULT_BATCH_SIZE, concurrency, recent: PerProcess::new().into() }
    }

    /// Names the model. With `None`, it is the one that made the column's vectors, if that is recorded.
    #[must_use]
    pub fn model(self, model: Option<String>) -> Self {
        Self { model: model.filter(|name| !name.is_empty()), ..self }
    }

    /// Sets the most texts in one request.
    #[must_use]
    pub fn batch_size(self, texts: usize) -> Self {
        Self { batch_size: texts.max(1), ..self }
    }

    /// Sets how many requests are under way at once.
    #[must_use]
    pub fn concurrency(self, requests: usize) -> Self {
        Self { concurrency: requests.max(1), ..self }
    }

    /// How many texts keep all its requests busy.
    pub fn texts_at_once(&self) -> usize {
        self.batch_size.saturating_mul(self.concurrency)
    }

    /// The same embedder for the vectors of `spec`. It fails if they are of another model than the one that was named.
    pub fn for_column(&self, spec: &VectorSpec) -> Result<Self> {
        match (&self.model, &spec.model) {
            (Some(named), Some(recorded)) if named != recorded => Err(Error::usage(format_args!(
                "the vectors in {:?} are of the model {recorded:?}, and cannot be compared with those of {named:?}",
                spec.column
            ))
            .with_hint(message!["leave ", option("model"), " out, or use another column"])),
            (named, recorded) => Ok(self.clone().model(named.clone().or(recorded.clone()))),
        }
    }

    /// A vector for each of `texts`.
    pub fn embed(&self, texts: &[&str], resources: &Resources) -> Result<Embeddings> {
        let waiting = Resources { threads: self.concurrency, ..resources.clone() };
        let replies = waiting.map(texts.chunks(self.batch_size), |batch| self.embed_batch(batch))?;
        let mut all = Embeddings { vectors: Vec::with_capacity(texts.len()), model: self.model.clone() };
        for reply in replies {
            all.model = all.model.or(reply.model);
            all.vectors.extend(reply.vectors);
        }
        if let Some(pair) = all.vectors.windows(2).find(|pair| pair[0].len() != pair[1].len()) {
            let cause = format!("it gave vectors of both {} and {} numbers", pair[0].len(), pair[1].len());
            return Err(self.blamed(Error::input(cause)));
        }
        Ok(all)
    }

    fn embed_batch(&self, texts: &[&str]) -> Result<Embeddings> {
        let reply = match &self.backend {
            Backend::Endpoint(endpoint) => openai::embed(endpoint, self.model.as_deref(), texts),
            Backend::Function(function) => function(texts).map(|vectors| Embeddings { vectors, model: None }),
        };
        reply.and_then(|reply| check_vectors(&reply.vectors, texts).map(|()| reply)).map_err(|error| self.blamed(error))
    }

    fn blamed(&self, error: Error) -> Error {
        match &self.backend {
            Backend::Endpoint(endpoint) => error.at(endpoint.name()),
            Backend::Function(_) => error.at(Place::other("the embedder")),
        }
    }
}

fn check_vectors(vectors: &[Vec<f32>], texts: &[&str]) -> Result<()> {
    if vectors.len() != texts.len() {
        return Err(Error::input(format_args!("it gave {} vectors for {} texts", vectors.len(), texts.len())));
    }
    let is_unusable = |vector: &Vec<f32>| vector.is_empty() || vector.iter().any(|value| !value.is_finite());
    match vectors.iter().position(is_unusable) {
        Some(place) => Err(Error::input("it gave no vector of finite numbers").at(place_of(texts[place]))),
        None => Ok(()),
    }
}

/// Names a text by its first words.
fn place_of(text: &str) -> Place {
    let start: String = text.chars().take(40).collect();
    Place::other(format_args!("the text of {} characters that starts {start:?}", text.chars().count()))
}
