//! Many queries in one run, answered as text: a JSON line for each, or a TREC run file.

use std::collections::HashSet;
use std::io::{self, Write};
use std::time::Instant;

use arrow::util::display::{ArrayFormatter, FormatOptions};
use serde_json::json;
use tatami_formats::JsonRows;
use tatami_runtime::Place;

use crate::lists::{ListedQuery, read_queries};
use crate::{BatchQuery, Dataset, Embedder, Error, ErrorKind, Hit, Result, SearchRequest, Searcher};

/// How the answers of a [`QueryRun`] are written.
#[derive(Clone, Debug)]
pub enum RunFormat {
    /// A JSON object for each query. If the request asks for the count, it has `total` in place of `hits`, and for
    /// facets, `facets`.
    Jsonl,
    /// A line for each hit, as `trec_eval` reads it.
    Trec {
        /// The column that names a row.
        id_column: String,
    },
}

/// One request, to be answered for many queries.
#[derive(Clone, Debug)]
pub struct QueryRun {
    request: SearchRequest,
    embedder: Option<Embedder>,
    format: RunFormat,
}

/// One query of a run.
#[derive(Clone, Debug)]
pub struct RunQuery {
    /// Its number among the queries, from 1. A TREC run names it so if it has no id.
    pub ordinal: u64,
    /// The name that it was given.
    pub id: Option<String>,
    /// What to search for.
    pub text: String,
}

/// The answer to one query.
#[derive(Debug, Default)]
pub struct RunAnswer {
    /// Whole lines of text.
    pub lines: Vec<u8>,
    /// The hits that they hold, or the matches that they count.
    pub rows: u64,
}

impl QueryRun {
    /// Fails if the format has no place for something that the request asks for.
    pub fn new(request: SearchRequest, format: RunFormat) -> Result<Self> {
        request.validate()?;
        Self::checked(request, format, None)
    }

    /// The same, for queries that are also ranked by the vectors that `embedder` makes of them.
    pub fn embedded(request: SearchRequest, format: RunFormat, embedder: Embedder) -> Result<Self> {
        if !Embedder::applies_to(&request) {
            return Self::new(request, format);
        }
        request.validate_as_near()?;
        Self::checked(request, format, Some(embedder))
    }

    fn checked(request: SearchRequest, format: RunFormat, embedder: Option<Embedder>) -> Result<Self> {
        if !request.histogram.is_empty() {
            return Err(Error::usage("a run of queries has no place for a histogram"));
        }
        if matches!(format, RunFormat::Trec { .. }) && (request.count || request.explain || !request.facet.is_empty()) {
            return Err(Error::usage("a TREC run has no place for a count, a facet or an explanation"));
        }
        Ok(Self { request, embedder, format })
    }

    /// The request for each of `queries`. Their vectors are asked for together.
    fn requests_for(&self, dataset: &Dataset, queries: &[&str]) -> Result<Vec<SearchRequest>> {
        let Some(embedder) = &self.embedder else {
            return Ok(queries.iter().map(|text| self.request.for_query(text.into())).collect());
        };
        let mut shared = self.request.clone();
        let vectors = embedder.embed_queries(dataset, &mut shared, queries)?;
        let queries = BatchQuery::pair(queries.iter().map(|&text| text.to_owned()).collect(), vectors)?;
        Ok(queries.into_iter().map(|query| shared.for_query(query)).collect())
    }

    /// Answers each query of `file`: one a line, perhaps after an id and a tab, or a table with a column `query`.
    /// `print` is given the answers in order. Returns the sum of their [rows](RunAnswer::rows).
    ///
    /// A query that is past a limit gets an error for an answer, and the run goes on.
    ///
    /// The file `-` is stdin. A program that writes a query there may wait for the answer before it writes the next, so
    /// those are answered one at a time.
    pub fn answer_file(
        &self,
        dataset: &Dataset,
        file: &str,
        mut print: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> Result<u64> {
        let mut listed = (1..).zip(read_queries(file, dataset.resources())?).map(|(ordinal, query)| {
            let ListedQuery { place, id, text } = query?;
            Ok((place, RunQuery { ordinal, id, text }))
        });
        let at_once = self.embedder.as_ref().filter(|_| file != "-").map_or(1, Embedder::texts_at_once);
        let mut next_queries = || -> Result<Vec<_>> {
            let queries: Vec<(Place, RunQuery)> = listed.by_ref().take(at_once).collect::<Result<_>>()?;
            let texts: Vec<&str> = queries.iter().map(|(_, query)| query.text.as_str()).collect();
            let requests = self.requests_for(dataset, &texts)?;
            Ok(queries.into_iter().zip(requests).map(Ok).collect())
        };
        let groups = std::iter::from_fn(|| Some(next_queries().unwrap_or_else(|error| vec![Err(error)])));
        let queries = groups.take_while(|group| !group.is_empty()).flatten();
        let run = self.clone();
        let name = file.to_owned();
        let resources = dataset.resources().clone();
        let answer = move |dataset: &Dataset, ((place, query), request): ((Place, RunQuery), SearchRequest)| {
            let places = || [Place::file(&name), place.clone()];
            match run.answer_with(dataset, &query, request) {
                Err(error) if error.kind() == ErrorKind::Limit && run.is_unreadable(dataset, &query) => {
                    let cause = error.cause().spell(resources.wording());
                    let skipped = Error::limit(format_args!("this query is skipped: {cause}"));
                    resources.note(skipped.at_all(places()).summary());
                    run.refusal(&query, &cause)
                }
                answer => answer.map_err(|error| error.at_all(places())),
            }
        };
        let mut rows = 0;
        if file == "-" {
            for query in queries {
                dataset.resources().cancel.check()?;
                let answer = answer(dataset, query?)?;
                print(&answer.lines)?;
                rows += answer.rows;
            }
            return Ok(rows);
        }
        for answers in dataset.answer_each(queries, answer) {
            let mut lines = Vec::new();
            for answer in answers? {
                lines.extend_from_slice(&answer.lines);
                rows += answer.rows;
            }
            print(&lines)?;
        }
        Ok(rows)
    }

    /// Whether the query itself is at fault, and not something that would fail the others too.
    fn is_unreadable(&self, dataset: &Dataset, query: &RunQuery) -> bool {
        dataset.searcher(self.request.for_query(query.text.as_str().into())).query().is_err()
    }

    /// What stands in place of an answer. A TREC run has no place for it.
    fn refusal(&self, query: &RunQuery, cause: &str) -> Result<RunAnswer> {
        let RunFormat::Jsonl = self.format else { return Ok(RunAnswer::default()) };
        let mut lines = start_json_line(query, Instant::now())?;
        writeln!(lines, "\"error\":{}}}", json!(cause))?;
        Ok(RunAnswer { lines, rows: 0 })
    }

    /// Answers one query.
    pub fn answer(&self, dataset: &Dataset, query: &RunQuery) -> Result<RunAnswer> {
        self.answer_with(dataset, query, self.requests_for(dataset, &[&query.text])?.swap_remove(0))
    }

    fn answer_with(&self, dataset: &Dataset, query: &RunQuery, mut request: SearchRequest) -> Result<RunAnswer> {
        let started = Instant::now();
        // A run is often long, so it has no snippets or columns unless they are asked for.
        if request.explain {
            request.columns.get_or_insert_default();
        }
        let searcher = dataset.searcher(request);
        match &self.format {
            RunFormat::Jsonl => json_line(&searcher, query, started),
            RunFormat::Trec { id_column } => trec_lines(dataset, &searcher, query, id_column),
        }
    }
}

fn json_line(searcher: &Searcher<'_>, query: &RunQuery, started: Instant) -> Result<RunAnswer> {
    let request = searcher.request();
    if request.count {
        let total = searcher.count()?;
        let mut line = start_json_line(query, started)?;
        writeln!(line, "\"total\":{total}}}")?;
        return Ok(RunAnswer { lines: line, rows: total });
    }
    if !request.facet.is_empty() {
        return facet_line(searcher, query, started);
    }
    let hits = searcher.hits(request.k)?;
    let batch = if request.columns.is_some() { Some(searcher.rows(&hits)?) } else { None };

    let mut line = start_json_line(query, started)?;
    line.extend(b"\"hits\":[");
    let rows = batch.as_ref().map(JsonRows::new).transpose()?;
    for (index, Hit { row, score }) in hits.iter().enumerate() {
        if index > 0 {
            line.push(b',');
        }
        match &rows {
            Some(rows) => rows.write_row(index, &mut line),
            None => write!(line, "{{\"_row\":{row},\"_score\":{score:?}}}")?,
        }
    }
    line.extend(b"]}\n");
    Ok(RunAnswer { lines: line, rows: hits.len() as u64 })
}

fn facet_line(searcher: &Searcher<'_>, query: &RunQuery, started: Instant) -> Result<RunAnswer> {
    let facets = searcher.run()?.facets;
    let mut answer = RunAnswer { lines: start_json_line(query, started)?, rows: 0 };
    answer.lines.extend(b"\"facets\":[");
    for facet in facets {
        let batch = facet.to_batch()?;
        let rows = JsonRows::new(&batch)?;
        for row in 0..batch.num_rows() {
            answer.lines.extend((answer.rows > 0).then_some(b','));
            rows.write_row(row, &mut answer.lines);
            answer.rows += 1;
        }
    }
    answer.lines.extend(b"]}\n");
    Ok(answer)
}

/// The fields that every line has. The time ends here, so it leaves the printing out.
fn start_json_line(query: &RunQuery, started: Instant) -> Result<Vec<u8>> {
    let took_us = started.elapsed().as_nanos() as f64 / 1e3;
    // Room for the usual ten hits.
    let mut line = Vec::with_capacity(512);
    line.push(b'{');
    if let Some(id) = &query.id {
        write!(line, "\"id\":{},", json!(id))?;
    }
    write!(line, "\"query\":{},\"took_us\":{took_us:?},", json!(query.text))?;
    Ok(line)
}

fn trec_lines(dataset: &Dataset, searcher: &Searcher<'_>, query: &RunQuery, id_column: &str) -> Result<RunAnswer> {
    let request = searcher.request();
    let hits = searcher.hits(request.k)?;
    let rows: Vec<u64> = hits.iter().map(|hit| hit.row).collect();
    let row_ids = dataset.take_columns(&rows, &dataset.projection(Some(&[id_column]))?)?;
    let row_ids = ArrayFormatter::try_new(row_ids.column(0), &FormatOptions::default())?;
    let query_id = query.id.clone().unwrap_or_else(|| query.ordinal.to_string());
    let mut lines = Vec::new();
    let mut seen = HashSet::new();
    for (index, hit) in hits.iter().enumerate() {
        let row_id = row_ids.value(index).try_to_string()?;
        check_trec_id(&query_id)?;
        check_trec_id(&row_id)?;
        // `trec_eval` refuses a run that names a document twice, as the chunks of one text would.
        if seen.insert(row_id.clone()) {
            writeln!(lines, "{query_id} Q0 {row_id} {} {} tatami", request.offset + seen.len(), hit.score)?;
        }
    }
    if seen.len() < hits.len()
        && request.is_by_score_alone()
        && !searcher.is_by_vector()?
        && dataset.blob_columns()?.iter().all(|name| name != id_column)
    {
        // Other documents take the places of the repeats.
        let distinct = SearchRequest { distinct: Some(id_column.to_owned()), ..request.clone() };
        return trec_lines(dataset, &dataset.searcher(distinct), query, id_column);
    }
    Ok(RunAnswer { lines, rows: seen.len() as u64 })
}

fn check_trec_id(id: &str) -> Result<()> {
    if id.is_empty() || id.contains(char::is_whitespace) {
        return Err(Error::input(format_args!(
            "the id {id:?} cannot stand in a TREC run, whose fields are split at spaces"
        )));
    }
    Ok(())
}
