//! The tool `search`: the best rows for a query, each with a passage of plain text.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tatami::internal::SNIPPET_COLUMN;
use tatami::{Dataset, Embedder, Error, Facet, Filter, Hit, NamedOptions, Result, SearchRequest, SearchResponse};

use super::{distinct_names, is_zero, parse_arguments, row_with_id};
use crate::Options;
use crate::budget::{FRAME_BYTES, Room, shortened, to_json};
use crate::values::{JsonValue, as_object, row_of};

const DEFAULT_K: usize = 10;
const MAX_K: usize = 100;
const MAX_OFFSET: usize = 10_000;
const DEFAULT_PASSAGE_CHARS: usize = 400;
/// A longer value is cut, since `fetch` reads it. Most addresses are shorter.
const MAX_VALUE_BYTES: usize = 300;
/// Rows are read this many at a time, so that few are read for which there is no room.
const ROWS_AT_ONCE: usize = 10;
/// A hit's passage, its columns and the facets may each take one part in so many of the budget, and a suggestion half
/// a part. So the first hit always fits.
const PARTS: usize = 4;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Arguments {
    query: String,
    k: Option<usize>,
    offset: usize,
    r#where: Option<String>,
    columns: Option<Vec<String>>,
    sort: Option<String>,
    distinct: Option<String>,
    facet: Vec<String>,
    like: Option<String>,
    fuzzy: bool,
    retrieval: Option<String>,
    snippet: Option<usize>,
}

#[derive(Serialize)]
struct Answer {
    total: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestion: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    facets: Vec<FacetValue>,
    #[serde(skip_serializing_if = "is_zero")]
    omitted_facets: usize,
    hits: Vec<ListedHit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_offset: Option<usize>,
}

#[derive(Serialize)]
struct FacetValue {
    column: String,
    value: JsonValue,
    count: u64,
}

#[derive(Serialize)]
struct ListedHit {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    score: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    passage: Option<String>,
    #[serde(serialize_with = "as_object")]
    row: Vec<(String, JsonValue)>,
    #[serde(skip_serializing_if = "is_zero")]
    omitted_columns: usize,
}

pub fn answer(dataset: &Dataset, arguments: &Value, options: &Options) -> Result<String> {
    let budget = options.budget;
    let arguments: Arguments = parse_arguments(arguments)?;
    let k = arguments.k.unwrap_or(DEFAULT_K).min(MAX_K);
    let columns = match &arguments.columns {
        Some(names) => distinct_names(names),
        None => short_columns(dataset)?,
    };
    // A misspelt column is an error even if nothing matches.
    dataset.projection(Some(&columns))?;
    // One more hit than is listed shows whether there is a next page.
    let mut request = request(dataset, arguments, k + 1, budget)?;
    if let Some(embedder) = &options.embedder
        && Embedder::is_of_use(dataset, &request)?
    {
        embedder.complete(dataset, &mut request)?;
    }
    if is_ranked(&request) && !dataset.has_index()? && dataset.searcher(request.clone()).needs_text_index()? {
        return Err(Error::usage("these rows have no search index").with_hint("leave the query out, and use where"));
    }
    let found = run(dataset, &request)?;

    let part = budget / PARTS;
    let facets = facet_values(&found.facets)?;
    let facet_count = facets.len();
    let facets = Room(part).fill(facets)?;
    let mut answer = Answer {
        total: found.total,
        suggestion: found.suggestion.map(|suggestion| shortened(&suggestion, part / 2)),
        omitted_facets: facet_count - facets.len(),
        facets,
        hits: Vec::new(),
        next_offset: None,
    };
    let mut room = Room(budget - to_json(&answer)?.len() - FRAME_BYTES / 4);
    for hits in found.hits[..k.min(found.hits.len())].chunks(ROWS_AT_ONCE) {
        let listed = room.fill(list(dataset, &request, hits, &columns, part)?)?;
        let is_full = listed.len() < hits.len();
        answer.hits.extend(listed);
        if is_full {
            break;
        }
    }
    if k > 0 && answer.hits.len() < found.hits.len() {
        answer.next_offset = Some(request.offset + answer.hits.len());
    }
    to_json(&answer)
}

fn short_columns(dataset: &Dataset) -> Result<Vec<String>> {
    let blobs = dataset.long_columns()?;
    let names = dataset.schema().fields().iter().map(|field| field.name().clone());
    Ok(names.filter(|name| !blobs.contains(name)).collect())
}

fn request(dataset: &Dataset, arguments: Arguments, k: usize, budget: usize) -> Result<SearchRequest> {
    if arguments.offset > MAX_OFFSET {
        let error = Error::limit(format_args!("offset is more than {MAX_OFFSET}"));
        return Err(error.with_hint("narrow the rows with where"));
    }
    let mut request = SearchRequest {
        k,
        offset: arguments.offset,
        filter: arguments.r#where.as_deref().map(Filter::parse_basic).transpose()?,
        columns: Some(vec![SNIPPET_COLUMN.to_owned()]),
        count: true,
        distinct: arguments.distinct,
        facet: distinct_names(&arguments.facet),
        like_row: arguments.like.map(|id| row_with_id(dataset, &id)).transpose()?,
        fuzzy: arguments.fuzzy,
        snippet: arguments.snippet.unwrap_or(DEFAULT_PASSAGE_CHARS).min(budget / PARTS),
        plain: true,
        suggest: true,
        ..SearchRequest::new(arguments.query.trim())
    };
    if let Some(sort) = arguments.sort {
        request.set("sort", sort)?;
    }
    if let Some(retrieval) = arguments.retrieval {
        request.set("retrieval", retrieval)?;
    }
    Ok(request)
}

fn is_ranked(request: &SearchRequest) -> bool {
    !request.query.is_empty() || request.like_row.is_some()
}

/// With nothing to rank, order or count by, it lists the rows that pass the filter.
fn run(dataset: &Dataset, request: &SearchRequest) -> Result<SearchResponse> {
    if is_ranked(request) || request.sort.is_some() || request.distinct.is_some() || !request.facet.is_empty() {
        return dataset.searcher(request.clone()).run();
    }
    let (rows, total) = dataset.page(request.filter.as_ref(), request.offset, request.k)?;
    let hits = rows.into_iter().map(|row| Hit { row, score: 0.0 }).collect();
    Ok(SearchResponse { hits, total: Some(total), ..SearchResponse::default() })
}

fn facet_values(facets: &[Facet]) -> Result<Vec<FacetValue>> {
    let mut values = Vec::new();
    for facet in facets {
        let batch = facet.to_batch()?;
        let field = batch.schema_ref().field_with_name("value")?;
        for (place, &count) in facet.counts.iter().enumerate() {
            let value = short(JsonValue::of_column(field, &batch["value"], place)?)?;
            values.push(FacetValue { column: facet.column.clone(), value, count });
        }
    }
    Ok(values)
}

/// A hit's passage and its columns each take at most `part` bytes.
fn list(
    dataset: &Dataset,
    request: &SearchRequest,
    hits: &[Hit],
    columns: &[String],
    part: usize,
) -> Result<Vec<ListedHit>> {
    let rows: Vec<u64> = hits.iter().map(|hit| hit.row).collect();
    let batch = dataset.take_columns(&rows, &dataset.projection(Some(columns))?)?;
    let has_snippets = is_ranked(request) && dataset.has_index()?;
    let snippets = has_snippets.then(|| dataset.searcher(request.clone()).rows(hits)).transpose()?;

    let mut listed = Vec::new();
    for (place, hit) in hits.iter().enumerate() {
        let mut passage = None;
        if let Some(snippets) = &snippets {
            let field = snippets.schema_ref().field_with_name(SNIPPET_COLUMN)?;
            passage = Some(shortened(&JsonValue::of_column(field, &snippets[SNIPPET_COLUMN], place)?.text(), part));
        }
        let values = row_of(&batch, place)?.into_iter().map(|(name, value)| Ok((name, short(value)?)));
        let row = Room(part).fill(values.collect::<Result<Vec<_>>>()?)?;
        listed.push(ListedHit {
            id: dataset.row_id(hit.row)?.to_string(),
            score: is_ranked(request).then_some(hit.score),
            passage,
            omitted_columns: batch.num_columns() - row.len(),
            row,
        });
    }
    Ok(listed)
}

fn short(value: JsonValue) -> Result<JsonValue> {
    if value.bytes() <= MAX_VALUE_BYTES {
        return Ok(value);
    }
    JsonValue::of_text(&shortened(&value.text(), MAX_VALUE_BYTES))
}
