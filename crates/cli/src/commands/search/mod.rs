//! `tatami search`.

mod listing;
mod output;

use std::ffi::OsString;
use std::path::Path;

use clap::Args;
use clap::builder::RangedU64ValueParser;
use tatami::internal::{ROW_COLUMN, open_for_counts, open_for_request};
use tatami::{
    Dataset, Embedder, Error, Facet, Filter, IndexSpec, MatchMode, QueryRun, RankingMode, Resources, Result, Retrieval,
    RunQuery, SearchRequest, Searcher, SortBy, Stats,
};

use crate::options::{EmbedderArgs, Names, SourceArgs, print_stats};
use crate::{mistakes, terminal};
use output::{Destination, HitFormat};

#[derive(Args)]
pub struct SearchCommand {
    #[command(flatten)]
    source: SourceArgs,
    /// Words, "phrases", +required, -excluded, field:word, prefix*, typo~, "near words"~3, word^2, AND, OR, NOT and (groups)
    #[arg(required_unless_present_any = ["queries", "near", "like", "like_row", "facet", "histogram", "sort", "distinct"], conflicts_with = "queries", allow_hyphen_values = true)]
    query: Option<String>,
    /// More words of the query, which need no quotes around them all
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// A file with one query a line, each perhaps after an id and a tab, or a table with a column query; - for stdin
    #[arg(long, value_name = "FILE")]
    queries: Option<String>,
    /// How many hits to give, or values of each facet
    #[arg(short, value_name = "N", default_value_t = SearchRequest::default().k)]
    k: usize,
    /// Skip this many of the best hits
    #[arg(long, value_name = "N", default_value_t = 0)]
    offset: usize,
    /// Give the exact number of matches in place of hits
    #[arg(long, conflicts_with = "explain")]
    count: bool,
    /// In place of hits, give the most frequent values of these columns among the matches
    #[arg(long, value_name = "COL,...", conflicts_with_all = ["count", "explain", "sort", "distinct", "columns", "offset"])]
    facet: Option<Names>,
    /// In place of hits, count the matches between round numbers or dates of this column
    #[arg(long, value_name = "COL", conflicts_with_all = ["facet", "queries", "count", "explain", "sort", "distinct", "columns", "offset"])]
    histogram: Option<String>,
    /// Order the hits by this column, and then by score
    #[arg(long, value_name = "COL[:desc]")]
    sort: Option<SortBy>,
    /// Keep only the best hit for each value of this column
    #[arg(long, value_name = "COL", conflicts_with = "count")]
    distinct: Option<String>,
    /// Find rows like the one with this key, or with this _row if there is no key
    #[arg(long, value_name = "KEY", allow_hyphen_values = true)]
    like: Option<String>,
    /// Find rows like the one with this _row
    #[arg(long, value_name = "N", conflicts_with = "like")]
    like_row: Option<u64>,
    /// Rank by nearness to this vector; with a QUERY too, fuse both rankings
    #[arg(long, value_name = "JSON_ARRAY", value_parser = parse_vector, conflicts_with_all = ["like", "like_row", "queries"])]
    near: Option<Vector>,
    #[command(flatten)]
    embedder: EmbedderArgs,
    /// Rank by the words, by the vector, or by both [default: all that is given]
    #[arg(long, value_name = "text|vector|hybrid")]
    retrieval: Option<Retrieval>,
    /// The column of vectors to search [default: the only one]
    #[arg(long, value_name = "COL[:cosine|dot|l2]")]
    vector: Option<String>,
    /// Compare every vector, in place of using the index
    #[arg(long, conflicts_with = "recall")]
    exact: bool,
    /// The share of the truly nearest rows to find on average [default: 0.95]
    #[arg(long, value_name = "R")]
    recall: Option<f32>,
    /// Forgive slips in each word that finds nothing
    #[arg(long)]
    fuzzy: bool,
    /// Search only the rows that pass this SQL filter
    #[arg(long = "where", value_name = "EXPR", value_parser = Filter::parse, allow_hyphen_values = true)]
    filter: Option<Filter>,
    /// The columns to give after _score and _row [default: _snippet and the short columns]
    #[arg(long, value_name = "COL,...")]
    columns: Option<Names>,
    /// Turn operators off, and match any of the words, all of them, or their sequence
    #[arg(long = "match", value_name = "any|all|phrase")]
    mode: Option<MatchMode>,
    /// The most characters of a snippet
    #[arg(long, value_name = "CHARS", value_parser = RangedU64ValueParser::<usize>::new().range(1..), default_value_t = SearchRequest::default().snippet)]
    snippet: usize,
    /// Give snippets as plain text, with no marks
    #[arg(long)]
    plain: bool,
    /// Give indexed fields other weights for this search
    #[arg(long, value_name = "COL[^WEIGHT],...", value_parser = IndexSpec::parse)]
    weights: Option<IndexSpec>,
    /// With bm25f, exact titles and exact spellings do not rank first
    #[arg(long, value_name = "default|bm25f")]
    ranking: Option<RankingMode>,
    /// How slowly repeats of a word stop adding to the score
    #[arg(long, value_name = "X", default_value_t = SearchRequest::default().k1)]
    k1: f32,
    /// How much a field's length counts, from 0 to 1
    #[arg(long, value_name = "X", default_value_t = SearchRequest::default().b)]
    b: f32,
    /// trec, jsonl, json, csv, tsv, table, parquet, arrow, arrows, xlsx or tatami [default: by -o; else table on a terminal, jsonl in a pipe]
    #[arg(long, value_name = "NAME")]
    format: Option<HitFormat>,
    /// Write to this file, in the format that its name ends in, such as .jsonl.zst
    #[arg(short, long, value_name = "OUT")]
    output: Option<String>,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
    /// The column that names rows in a TREC run [default: _row]
    #[arg(long, value_name = "COL")]
    id_column: Option<String>,
    /// Show the parsed query, and each hit's score word by word
    #[arg(long)]
    explain: bool,
    /// End stderr with a JSON line that says what was read and skipped
    #[arg(long)]
    stats: bool,
}

/// One value of a flag. Spelt as a `Vec`, it would be taken for a flag that repeats.
type Vector = Vec<f32>;

fn parse_vector(text: &str) -> Result<Vector> {
    SearchRequest::parse_vector(text.into())
}

/// Writes `-k5` as `-k 5`. A query may start with `-`, so clap would search for it.
pub fn split_attached_k(args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut split: Vec<OsString> = Vec::new();
    let mut is_search = false;
    let mut are_flags_over = false;
    for arg in args {
        is_search |= arg == "search";
        are_flags_over |= arg == "--";
        let is_value = split.last().is_some_and(|flag| flag == "--like" || flag == "--where");
        let number = arg.to_str().and_then(|arg| arg.strip_prefix("-k=").or(arg.strip_prefix("-k")));
        match number.filter(|number| number.parse::<usize>().is_ok()) {
            Some(number) if is_search && !are_flags_over && !is_value => split.extend(["-k".into(), number.into()]),
            _ => split.push(arg),
        }
    }
    split
}

impl SearchCommand {
    pub fn run(&self, resources: &Resources) -> Result<()> {
        self.refuse_mistyped_flag()?;
        self.refuse_unquoted_glob()?;
        if self.id_column.is_some() && self.format != Some(HitFormat::Trec) {
            return Err(Error::usage("--id-column needs --format trec").with_hint("--columns gives hits other columns"));
        }
        let mut request = self.request();
        let mut embedder = self.embedder.open()?.filter(|_| self.wants_embedder(&request));
        if embedder.is_none() {
            request.validate()?;
        }
        let destination = Destination::new(self.output.as_deref(), self.format, self.force)?;
        let version = self.source.version(resources)?;
        let source = &self.source.source;
        let dataset = if self.counts_all_rows(&request) {
            open_for_counts(source, version, resources)?
        } else {
            open_for_request(source, version, &request, embedder.is_some(), resources)?
        };
        if embedder.is_some() && !self.embedder.is_explicit() && !Embedder::is_of_use(&dataset, &request)? {
            embedder = None;
        }
        if embedder.is_none() && dataset.searcher(request.clone()).needs_text_index()? {
            dataset.index_spec()?;
        }
        destination.refuse_to_replace(&dataset, self.queries.as_deref())?;
        terminal::end_bar(resources);
        let start_run = || {
            let format = destination.run_format(self.id_column.as_deref().unwrap_or(ROW_COLUMN))?;
            match embedder.clone() {
                Some(embedder) => QueryRun::embedded(request.clone(), format, embedder),
                None => QueryRun::new(request.clone(), format),
            }
        };
        let rows = if let Some(file) = &self.queries {
            let run = start_run()?;
            destination.write_text(resources, |print| run.answer_file(&dataset, file, print))?
        } else if self.format == Some(HitFormat::Trec) {
            let query = RunQuery { ordinal: 1, id: None, text: request.query.clone() };
            let answer = start_run()?.answer(&dataset, &query)?;
            destination.write_text(resources, |print| Ok(print(&answer.lines).map(|()| answer.rows)?))?
        } else {
            embedder.iter().try_for_each(|embedder| embedder.complete(&dataset, &mut request))?;
            answer(&dataset, &dataset.searcher(request), &destination)?
        };
        if self.stats { print_stats(Stats { rows, ..dataset.stats() }, resources) } else { Ok(()) }
    }

    /// Whether it wants only facets or a histogram, and of rows that no word chooses.
    fn counts_all_rows(&self, request: &SearchRequest) -> bool {
        let has_queries = self.queries.is_some() || self.filter.as_ref().is_some_and(|filter| filter.has_match());
        (self.facet.is_some() || self.histogram.is_some()) && request.is_about_all_rows() && !has_queries
    }

    /// An embedder that only the environment names leaves counts and sorted hits as they are: of all the rows with the words.
    fn wants_embedder(&self, request: &SearchRequest) -> bool {
        let has_text = request.has_words() || self.queries.is_some();
        let is_of_all_matches = self.count || self.facet.is_some() || self.histogram.is_some() || self.sort.is_some();
        has_text && Embedder::applies_to(request) && (self.asks_for_vectors() || !is_of_all_matches)
    }

    fn asks_for_vectors(&self) -> bool {
        self.embedder.is_explicit() || self.retrieval.is_some() || self.vector.is_some()
    }

    /// The query may start with `-`, so a mistyped flag would be searched for.
    fn refuse_mistyped_flag(&self) -> Result<()> {
        match &self.query {
            Some(flag) if flag.starts_with("--") && !std::env::args_os().any(|arg| arg == "--") => {
                let error = Error::usage(format_args!("there is no flag {flag}"));
                Err(error.with_hint("to search for it, put -- before it"))
            }
            _ => Ok(()),
        }
    }

    /// The shell turns a glob into several names, of which all but the first would be searched for.
    fn refuse_unquoted_glob(&self) -> Result<()> {
        let extension = Path::new(&self.source.source).extension();
        let is_sibling = |word: &&String| {
            let path = Path::new(word);
            extension.is_some() && path.extension() == extension && path.is_file()
        };
        match self.query.as_ref().filter(is_sibling) {
            Some(file) if !self.words.is_empty() => {
                Err(Error::usage("this is a second source").at(file).with_hint(mistakes::QUOTE_THE_GLOB))
            }
            _ => Ok(()),
        }
    }

    /// Every field is named, so that a new option does not compile until it has a flag.
    fn request(&self) -> SearchRequest {
        SearchRequest {
            query: self.query.iter().chain(&self.words).map(String::as_str).collect::<Vec<_>>().join(" "),
            k: if self.facet.is_some() || self.histogram.is_some() { 0 } else { self.k },
            filter: self.filter.clone(),
            columns: self.columns.clone().map(|names| names.0),
            count: self.count,
            facet: self.facet.clone().map(|names| names.0).unwrap_or_default(),
            facet_k: self.k,
            histogram: Vec::from_iter(self.histogram.clone()),
            suggest: false,
            offset: self.offset,
            mode: self.mode.unwrap_or_default(),
            k1: self.k1,
            b: self.b,
            explain: self.explain,
            sort: self.sort.clone(),
            distinct: self.distinct.clone(),
            like: self.like.clone(),
            like_row: self.like_row,
            near: self.near.clone(),
            vector: self.vector.clone(),
            retrieval: self.retrieval,
            exact: self.exact,
            recall: self.recall,
            fuzzy: self.fuzzy,
            weights: self.weights.clone().map(|weights| weights.fields).unwrap_or_default(),
            ranking: self.ranking.unwrap_or_default(),
            snippet: self.snippet,
            plain: self.plain,
        }
    }
}

/// Writes one query's answer, and returns the number of rows.
fn answer(dataset: &Dataset, searcher: &Searcher<'_>, destination: &Destination) -> Result<u64> {
    let resources = dataset.resources();
    let request = searcher.request();
    let query = if searcher.needs_text_index()? { Some(searcher.query()?) } else { None };
    let unknown_fields = query.iter().flat_map(|query| query.unknown_fields());
    for name in unknown_fields.filter(|name| dataset.schema().index_of(name).is_ok()) {
        resources.note(format_args!(
            "hint: {name} is not indexed, so \"{name}:\" is searched as text; --where filters by it"
        ));
    }
    if request.count {
        let count = searcher.count()?;
        return destination.write_count(count, resources).map(|()| count);
    }
    if !request.facet.is_empty() || !request.histogram.is_empty() {
        let response = searcher.run()?;
        let batches = match response.histograms.first() {
            Some(histogram) => vec![histogram.to_batch()?],
            // JSON lines need not agree in type.
            None if destination.is_json_lines() => {
                response.facets.iter().map(Facet::to_batch).collect::<Result<_>>()?
            }
            None => vec![Facet::to_table(&response.facets)?],
        };
        let rows = batches.iter().map(|batch| batch.num_rows() as u64).sum();
        destination.write_rows(batches[0].schema(), Box::new(batches.into_iter().map(Ok)), resources)?;
        return Ok(rows);
    }
    let hits = searcher.hits(request.k)?;
    if let Some(query) = query.filter(|_| request.explain) {
        resources.note(format_args!("query: {query}"));
    }
    // A misspelt column is an error even when nothing matches.
    let schema = searcher.rows(&[])?.schema();
    if !destination.is_for_a_person() || !hits.is_empty() && request.columns.is_some() && !request.explain {
        destination.write_rows(schema, searcher.batches(&hits)?, resources)?;
    } else if hits.is_empty() {
        resources.note("no row matches");
    } else {
        listing::print(dataset, request, &hits)?;
    }
    // A program that got hits would not read this, and it takes a pass over the vocabulary.
    if (destination.is_for_a_person() || hits.is_empty())
        && let Some(suggestion) = searcher.suggestion()?
    {
        resources.note(format_args!("did you mean: {suggestion}"));
    }
    Ok(hits.len() as u64)
}
