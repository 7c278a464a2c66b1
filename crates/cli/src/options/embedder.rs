//! The flags that name a model which makes vectors of text.

use clap::Args;
use tatami::{Embedder, Error, Result};

const VARIABLE: &str = "TATAMI_EMBEDDER";

#[derive(Args)]
pub struct EmbedderArgs {
    /// An OpenAI-style /v1/embeddings endpoint that turns text into vectors; its key is in TATAMI_EMBEDDER_KEY
    /// [default: the variable TATAMI_EMBEDDER]
    #[arg(long, value_name = "URL")]
    embedder: Option<String>,
    /// The model to ask the embedder for [default: the one that made the column's vectors]
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
}

impl EmbedderArgs {
    /// Whether the flag was given. The variable holds for every command, so it counts only where it has a use.
    pub fn is_explicit(&self) -> bool {
        self.embedder.is_some()
    }

    /// That of the flag, or else of the variable.
    pub fn open(&self) -> Result<Option<Embedder>> {
        let from_variable = || std::env::var(VARIABLE).ok().filter(|url| !url.is_empty());
        match self.embedder.clone().or_else(from_variable) {
            Some(url) => Ok(Some(Embedder::at(&url)?.model(self.model.clone()))),
            None if self.model.is_some() => Err(Self::missing("--model")),
            None => Ok(None),
        }
    }

    pub fn missing(needed_by: &str) -> Error {
        Error::usage(format_args!("{needed_by} needs an embedder"))
            .with_hint(format_args!("give --embedder http://HOST:PORT/v1/embeddings, or set {VARIABLE}"))
    }
}
