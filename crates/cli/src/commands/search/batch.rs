//! Many queries in one run: a JSON line for each, or a TREC run.

use std::io::Write;
use std::time::Instant;

use tatami::arrow::util::display::{ArrayFormatter, FormatOptions};
use tatami::formats::JsonRows;
use tatami::{Dataset, Error, Hit, Resources, Result};

use super::{HitFormat, Search};
use crate::terminal;

/// Answers the numbered `lines` of `file` in order, and returns the number of hits.
pub fn answer(
    search: &Search,
    dataset: &Dataset,
    file: &str,
    lines: impl Iterator<Item = Result<(u64, String)>>,
) -> Result<u64> {
    if search.format == Some(HitFormat::Table) || search.count && search.format == Some(HitFormat::Trec) {
        return Err(Error::usage("--queries writes jsonl, or without --count trec"));
    }
    // A program that writes a query to stdin may wait for its answer before it writes the next.
    let alone = Resources { threads: 1, ..dataset.resources().clone() };
    let (resources, per_task) = if file == "-" { (alone.clone(), 1) } else { dataset.batching() };
    let mut lines = (1..).zip(lines).map(|(ordinal, line)| line.map(|(number, text)| (ordinal, number, text)));
    let tasks = std::iter::from_fn(move || {
        lines
            .by_ref()
            .take(per_task)
            .collect::<Result<Vec<_>>>()
            .map(|task| Some(task).filter(|task| !task.is_empty()))
            .transpose()
    });
    let (search, file) = (search.clone(), file.to_owned());
    let dataset = dataset.with_resources(alone);
    let work = move |task: Vec<(u64, u64, String)>| {
        let (mut out, mut hits) = (Vec::new(), 0);
        for (ordinal, number, line) in task {
            let (id, query) =
                line.split_once('\t').map_or((None, line.as_str()), |(id, query)| (Some(id.trim()), query));
            let written = match search.format {
                Some(HitFormat::Trec) => {
                    write_trec(&mut out, &search, &dataset, id.unwrap_or(&ordinal.to_string()), query)
                }
                _ => write_json(&mut out, &search, &dataset, id, query),
            };
            hits += written.map_err(|error| error.at(format_args!("{file}, line {number}")))?;
        }
        Ok((out, hits))
    };
    let mut total = 0;
    for answers in resources.stream(tasks, work) {
        let (out, hits) = answers?;
        terminal::print(&out)?;
        total += hits;
    }
    Ok(total)
}

fn write_json(out: &mut Vec<u8>, search: &Search, dataset: &Dataset, id: Option<&str>, query: &str) -> Result<u64> {
    let started = Instant::now();
    let searcher = search.searcher(dataset, query);
    let total = search.count.then(|| searcher.count()).transpose()?;
    let hits = if search.count { Vec::new() } else { searcher.hits(search.k)? };
    let rows = (search.columns.is_some() && !search.count).then(|| searcher.rows(&hits)).transpose()?;
    let took_us = started.elapsed().as_nanos() as f64 / 1e3;

    out.push(b'{');
    if let Some(id) = id {
        write!(out, "\"id\":{},", serde_json::json!(id))?;
    }
    write!(out, "\"query\":{},\"took_us\":{took_us:?},", serde_json::json!(query))?;
    if let Some(total) = total {
        writeln!(out, "\"total\":{total}}}")?;
        return Ok(total);
    }
    out.extend(b"\"hits\":[");
    let rows = rows.as_ref().map(JsonRows::new).transpose()?;
    for (place, Hit { row, score }) in hits.iter().enumerate() {
        out.extend((place > 0).then_some(b','));
        match &rows {
            Some(rows) => rows.write_row(place, out),
            None => write!(out, "{{\"_row\":{row},\"_score\":{score:?}}}")?,
        }
    }
    out.extend(b"]}\n");
    Ok(hits.len() as u64)
}

fn write_trec(out: &mut Vec<u8>, search: &Search, dataset: &Dataset, id: &str, query: &str) -> Result<u64> {
    let hits = search.searcher(dataset, query).hits(search.k)?;
    let rows: Vec<u64> = hits.iter().map(|hit| hit.row).collect();
    let names = dataset.take_columns(&rows, &dataset.projection(Some(&[&search.id_column]))?)?;
    let names = ArrayFormatter::try_new(names.column(0), &FormatOptions::default())?;
    for (place, hit) in hits.iter().enumerate() {
        let name = names.value(place).try_to_string()?;
        if let Some(bad) = [id, &name].into_iter().find(|name| name.is_empty() || name.contains(char::is_whitespace)) {
            return Err(Error::input(format_args!(
                "the id {bad:?} cannot stand in a TREC run, whose fields are split at spaces"
            )));
        }
        writeln!(out, "{id} Q0 {name} {} {} tatami", search.offset + place + 1, hit.score)?;
    }
    Ok(hits.len() as u64)
}
