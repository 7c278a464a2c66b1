//! The request and the reply of OpenAI's `/v1/embeddings`, which most other servers of models copy.

use serde::Deserialize;
use serde_json::json;
use tatami_runtime::{Error, ErrorKind, Result, message, option};
use tatami_storage::Endpoint;

use super::{Embeddings, place_of};

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
    #[serde(default)]
    model: Option<String>,
}

#[derive(Deserialize)]
struct Item {
    /// The place of its text in the request. Items need not come in order.
    #[serde(default)]
    index: Option<usize>,
    embedding: Vec<f32>,
}

/// A request that the endpoint objects to is split in two. That gets under a limit on its size, or else finds the text at fault.
pub(super) fn embed(endpoint: &Endpoint, model: Option<&str>, texts: &[&str]) -> Result<Embeddings> {
    let mut request = json!({"input": texts, "encoding_format": "float"});
    if let Some(model) = model {
        request["model"] = model.into();
    }
    match (endpoint.post(&request), texts) {
        (Ok(reply), _) => read(&reply, model),
        (Err(error), [text]) if error.kind() == ErrorKind::Input => {
            let hint = match model {
                Some(_) => message![option("max_chars"), " shortens a text that is too long for the model"],
                None => message![option("model"), " names the model, if the endpoint needs that"],
            };
            Err(error.at(place_of(text)).with_hint(hint))
        }
        (Err(error), [_, _, ..]) if error.kind() == ErrorKind::Input => {
            let (first, second) = texts.split_at(texts.len() / 2);
            let mut both = embed(endpoint, model, first)?;
            both.vectors.extend(embed(endpoint, model, second)?.vectors);
            Ok(both)
        }
        (Err(error), _) => Err(error),
    }
}

fn read(reply: &[u8], asked_model: Option<&str>) -> Result<Embeddings> {
    let Reply { mut data, model } = serde_json::from_slice(reply).map_err(|error| {
        Error::new(ErrorKind::Io, format_args!("its reply is not that of an OpenAI-style endpoint: {error}"))
            .with_hint("the URL usually ends in /v1/embeddings")
    })?;
    data.sort_by_key(|item| item.index);
    if data.iter().enumerate().any(|(place, item)| item.index.is_some_and(|index| index != place)) {
        return Err(Error::new(ErrorKind::Io, "its reply skips or repeats a text"));
    }
    let model = model.filter(|name| !name.is_empty());
    if let Some((asked, answered)) = asked_model.zip(model.as_deref())
        && !is_same_model(asked, answered)
    {
        let cause = format!("it runs the model {answered:?}, whose vectors cannot be compared with those of {asked:?}");
        return Err(Error::new(ErrorKind::Io, cause));
    }
    Ok(Embeddings { vectors: data.into_iter().map(|item| item.embedding).collect(), model })
}

/// A server may answer with the model's publisher before its name, or with a tag or a revision after it.
fn is_same_model(asked: &str, answered: &str) -> bool {
    let plain = |name: &str| name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let (asked, answered) = (plain(asked), plain(answered));
    let is_revision = |rest: &str| rest.strip_prefix("-v").is_some_and(|number| number.parse::<u32>().is_ok());
    let ending = answered.strip_prefix(&asked);
    ending.is_some_and(|rest| rest.is_empty() || rest == ":latest" || is_revision(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_is_the_same_under_its_publisher_or_revision() {
        assert!(is_same_model("all-MiniLM-L6-v2", "sentence-transformers/all-minilm-l6-v2"));
        assert!(is_same_model("text-embedding-ada-002", "text-embedding-ada-002-v2"));
        assert!(is_same_model("nomic-embed-text", "nomic-embed-text:latest"));
        assert!(!is_same_model("all-MiniLM-L6-v2", "all-MiniLM-L12-v2"));
        assert!(!is_same_model("e5", "e5-large"));
    }

    #[test]
    fn items_are_put_in_the_order_of_their_texts() {
        let reply = br#"{"data": [{"index": 1, "embedding": [2]}, {"index": 0, "embedding": [1]}]}"#;
        assert_eq!(read(reply, None).unwrap().vectors, [[1.0], [2.0]]);
        let repeated = br#"{"data": [{"index": 0, "embedding": [2]}, {"index": 0, "embedding": [1]}]}"#;
        assert_eq!(read(repeated, None).unwrap_err().message(), "its reply skips or repeats a text");
    }
}
