//! Files of keys and of queries: one on each line, or a table with a column of them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use arrow::array::RecordBatch;
use tatami_formats::{InputFormat, ReadOptions, TextValues, decompressed, is_pipe, text_reader, without_bom};
use tatami_runtime::{Action, Place, action, message, names};

use crate::typed::split_names;
use crate::{Dataset, Error, Format, Location, Resources, Result, Selection, Table};

const MAX_LINE_BYTES: u64 = 16 << 20;
/// What query sets call a query's text and its id, the likeliest first.
const TEXT_NAMES: [&str; 3] = ["query", "text", "question"];
const ID_NAMES: [&str; 4] = ["id", "_id", "qid", "query_id"];
const DELIMITERS: [char; 3] = [',', ';', '\t'];

type Items<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// A query, and where in its file it stands.
pub struct ListedQuery {
    pub place: Place,
    pub id: Option<String>,
    pub text: String,
}

/// The keys in a file, a pipe or stdin (`-`), as people type them. They are those of the column `by`, or else of the
/// dataset's key.
pub fn read_keys(name: &str, dataset: &Dataset, by: Option<&str>) -> Result<Items<String>> {
    let key = by.or(dataset.key()).unwrap_or_default();
    let columns = if dataset.schema().index_of(key).is_ok() { vec![key.to_owned()] } else { split_names(key) };
    let is_header = |cells: &[String]| columns.iter().any(|column| find_name(cells, column).is_some());
    let Some((mut table, found)) = open_table(name, &columns, is_header, dataset.resources())? else {
        let hint = format!("the first line must name the columns, with {key:?} among them");
        // The values of a key of several columns are split as those of CSV are.
        let is_compound = columns.len() > 1;
        let is_csv = is_csv(name);
        return map_lines(name, move |_, line| match (is_compound, is_csv) {
            (true, _) => Ok(line.to_owned()),
            (false, true) => only_cell(line).map_err(|error| error.with_hint(hint.clone())),
            (false, false) => Ok(without_doubled_quotes(line)),
        });
    };
    let columns = columns.iter().map(|column| find_name(&found, column).unwrap_or(column).clone()).collect();
    map_records(name, &mut table, columns, |_, cells| {
        let values: Vec<String> =
            cells.into_iter().collect::<Option<_>>().ok_or_else(|| Error::input("a value of the key is missing"))?;
        Ok(match &values[..] {
            [value] => value.clone(),
            several => several.iter().map(|value| names::quote(value)).collect::<Vec<_>>().join(","),
        })
    })
}

/// The queries in a file, a pipe or stdin (`-`). A line may start with an id and a tab.
pub fn read_queries(name: &str, resources: &Resources) -> Result<Items<ListedQuery>> {
    let is_csv = is_csv(name);
    let is_header = |cells: &[String]| {
        let has = |cells: &[String], names: &[&str]| names.iter().any(|name| find_name(cells, name).is_some());
        // Before a tab, a query that is just the word "text" has an id of its own.
        has(cells, &TEXT_NAMES) && (is_csv || cells.len() != 2 || has(cells, &ID_NAMES))
    };
    let known: Vec<String> = TEXT_NAMES.iter().chain(&ID_NAMES).map(ToString::to_string).collect();
    let Some((mut table, found)) = open_table(name, &known, is_header, resources)? else {
        return map_lines(name, move |place, line| {
            if is_csv {
                let hint = "the first line must name the columns, such as id,query";
                let text = only_cell(line).map_err(|error| error.with_hint(hint))?;
                return Ok(ListedQuery { place, id: None, text });
            }
            let Some((id, text)) = line.split_once('\t') else {
                return Ok(ListedQuery { place, id: None, text: without_doubled_quotes(line) });
            };
            let text = text.trim_end_matches('\t');
            // A program that quotes the id quotes every cell.
            let (id, text) = (enclosed(id).zip(enclosed(text)))
                .unwrap_or_else(|| (id.trim().to_owned(), without_doubled_quotes(text)));
            Ok(ListedQuery { place, id: Some(id), text })
        });
    };
    let among = |names: &[&str]| names.iter().filter_map(|name| find_name(&found, name).cloned()).collect::<Vec<_>>();
    let no_text = || Error::input(format_args!("there is no text under any of the names {}", TEXT_NAMES.join(", ")));
    let texts = among(&TEXT_NAMES);
    let text_columns = texts.len();
    if texts.is_empty() {
        return Err(no_text().at(name));
    }
    map_records(name, &mut table, [texts, among(&ID_NAMES)].concat(), move |place, mut cells| {
        let id = cells.drain(text_columns..).flatten().next();
        Ok(ListedQuery { place, id, text: cells.into_iter().flatten().next().ok_or_else(no_text)? })
    })
}

fn is_csv(name: &str) -> bool {
    InputFormat::from_name(name) == Some(InputFormat::Csv)
}

/// People start a column's name with a capital, or not.
fn find_name<'a>(names: &'a [String], wanted: &str) -> Option<&'a String> {
    let exact = names.iter().find(|name| *name == wanted);
    exact.or_else(|| names.iter().find(|name| name.eq_ignore_ascii_case(wanted)))
}

/// The file as a table, and the names of its columns, if its name says that it is one. CSV and TSV need a header too.
/// The columns `wanted` keep their spelling.
fn open_table(
    name: &str,
    wanted: &[String],
    is_header: impl Fn(&[String]) -> bool,
    resources: &Resources,
) -> Result<Option<(Table, Vec<String>)>> {
    let mut options = ReadOptions { keys: wanted.to_vec(), ..ReadOptions::default() };
    match InputFormat::from_name(name) {
        _ if is_pipe(name) => return Ok(None),
        Some(InputFormat::Csv | InputFormat::Tsv) => {
            let mut lines = read_lines(name)?.map(|line| line.map(|(_, text)| text));
            let first = lines.find(|line| !line.as_ref().is_ok_and(|text| text.starts_with("sep="))).transpose()?;
            let cells = first.iter().flat_map(|line| line.split(DELIMITERS));
            let header: Vec<String> =
                cells.map(|cell| names::unquote(cell.trim())).filter(|cell| !cell.is_empty()).collect();
            if !is_header(&header) {
                return Ok(None);
            }
            options.csv.header = Some(true);
            // Every column is taken as text, so that one of no interest cannot stop the read.
            options.keys = header;
        }
        // As a table, an empty file would be an error.
        Some(InputFormat::Json) if read_lines(name)?.next().is_none() => return Ok(None),
        Some(InputFormat::Json | InputFormat::Parquet | InputFormat::Arrow) => {}
        _ if Format::from_name(name) == Some(Format::Tatami) => {}
        _ => return Ok(None),
    }
    let resources = Resources { progress: None, ..resources.share(Table::MEMORY_SHARE) };
    let mut table = Table::open(&[name.to_owned()], &options, None, &resources).map_err(without_read_options)?;
    let schema = table.schema().map_err(without_read_options)?;
    Ok(Some((table, schema.fields().iter().map(|field| field.name().clone()).collect())))
}

/// The readers of tables advise options that the commands which read lists do not have.
fn without_read_options(error: Error) -> Error {
    if !error.advice().is_some_and(|hint| hint.mentions_option()) {
        return error;
    }
    error.with_hint(message![
        "mend the file and save it as UTF-8, or give what ",
        action(Action::Convert),
        " makes of it"
    ])
}

/// Calls `item` with the `columns` of each record, as text. A spreadsheet's empty rows are skipped.
fn map_records<T: Send + 'static>(
    name: &str,
    table: &mut Table,
    columns: Vec<String>,
    item: impl Fn(Place, Vec<Option<String>>) -> Result<T> + Send + 'static,
) -> Result<Items<T>> {
    let is_sheet = matches!(InputFormat::from_name(name), Some(InputFormat::Csv | InputFormat::Tsv));
    let rows =
        table.rows(&Selection { columns: Some(columns), ..Selection::default() }).map_err(|error| error.at(name))?;
    let records = rows.flat_map(|batch| match batch.and_then(|batch| cells_of(&batch)) {
        Ok(records) => records.into_iter().map(Ok).collect(),
        Err(error) => vec![Err(without_read_options(error))],
    });
    let name = name.to_owned();
    Ok(Box::new((1..).zip(records).filter_map(move |(number, cells)| match cells {
        Ok(cells) if is_sheet && cells.iter().all(Option::is_none) => None,
        Ok(cells) => {
            let item = item(Place::Record(number), cells);
            Some(item.map_err(|error| error.at_all([Place::file(&name), Place::Record(number)])))
        }
        Err(error) if error.file().is_none() => Some(Err(error.at(&name))),
        Err(error) => Some(Err(error)),
    })))
}

fn cells_of(batch: &RecordBatch) -> Result<Vec<Vec<Option<String>>>> {
    let mut records = vec![Vec::new(); batch.num_rows()];
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        if field.data_type().is_nested() {
            return Err(Error::input(format_args!("column {:?} holds lists or objects, not text", field.name())));
        }
        let values = TextValues::of_field(field, column)?;
        let nulls = column.logical_nulls();
        for (row, cells) in records.iter_mut().enumerate() {
            cells.push(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)).then(|| values.get(row)));
        }
    }
    Ok(records)
}

/// The value in a line of CSV that has no header, and so must have just one cell.
fn only_cell(line: &str) -> Result<String> {
    match enclosed(line) {
        Some(text) => Ok(text),
        None if line.contains(DELIMITERS) => Err(Error::input(format_args!("{line:.80} may be several cells"))),
        None if line.matches('"').count() % 2 == 1 => {
            Err(Error::input(format_args!("{line:.80} may be a part of a cell of several lines")))
        }
        None => Ok(line.to_owned()),
    }
}

/// A spreadsheet saves `"a b"` as `"""a b"""`. Quotes that enclose no doubled one stay, since they make a phrase.
fn without_doubled_quotes(cell: &str) -> String {
    enclosed(cell).filter(|text| text.contains('"')).unwrap_or_else(|| cell.to_owned())
}

/// The text of a cell that stands in quotes, with every quote within it doubled.
fn enclosed(cell: &str) -> Option<String> {
    let inside = cell.strip_prefix('"')?.strip_suffix('"')?;
    inside.split("\"\"").all(|part| !part.contains('"')).then(|| names::unquote(cell))
}

fn map_lines<T: 'static>(name: &str, item: impl Fn(Place, &str) -> Result<T> + Send + 'static) -> Result<Items<T>> {
    let lines = read_lines(name)?;
    let name = name.to_owned();
    Ok(Box::new(lines.map(move |line| {
        let (number, line) = line?;
        item(Place::Line(number), &line).map_err(|error| error.at_all([Place::file(&name), Place::Line(number)]))
    })))
}

/// The lines that are not blank, each with its number, from 1.
fn read_lines(name: &str) -> Result<Items<(u64, String)>> {
    let bytes: Box<dyn Read + Send> = match name {
        "-" => Box::new(io::stdin()),
        _ if is_pipe(name) => Box::new(File::open(name).map_err(|error| Error::from(error).at(name))?),
        // Not a pipe: its writer may wait for an answer before it sends enough bytes to tell a compression.
        _ => decompressed(Location::parse(name)?.open()?.stream()?).map_err(|error| error.at(name))?,
    };
    let mut text = BufReader::new(text_reader(bytes));
    let name = name.to_owned();
    let pieces = std::iter::from_fn(move || {
        let mut piece = Vec::new();
        Some(match text.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut piece) {
            Ok(0) => return None,
            Ok(bytes) if bytes as u64 == MAX_LINE_BYTES => vec![Err(Error::limit("the line is longer than 16 MiB"))],
            Ok(_) => {
                let end = piece.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |last| last + 1);
                // Some spreadsheets end lines with a bare carriage return.
                piece[..end].split(|&byte| byte == b'\r').map(line_of).collect()
            }
            Err(error) => vec![Err(error.into())],
        })
    });
    let lines = (1..).zip(pieces.flatten()).map(move |(number, line)| {
        line.map(|line| (number, line)).map_err(|error| error.at_all([Place::file(&name), Place::Line(number)]))
    });
    Ok(Box::new(lines.filter(|line| !line.as_ref().is_ok_and(|(_, text)| text.trim().is_empty()))))
}

fn line_of(bytes: &[u8]) -> Result<String> {
    String::from_utf8(without_bom(bytes).to_vec()).map_err(|_| {
        Error::input("the text is not UTF-8").with_hint("save the file as UTF-8, which a spreadsheet calls CSV UTF-8")
    })
}
