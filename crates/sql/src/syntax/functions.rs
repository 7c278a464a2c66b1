//! The table functions.

use std::path::Path;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Value};
use tatami_dataset::{Dataset, SearchRequest};
use tatami_formats::splayed;
use tatami_runtime::{Error, NamedOptions, Resources, Result};

use crate::scan::{Ranked, Source};
use crate::{CsvLayout, Files};

const SIGNATURES: [(&str, &str); 4] = [
    ("search", "search('SOURCE', 'query' [, option => value ...])"),
    ("read_csv", "read_csv('FILE' [, 'delimiter' [, 'true' or 'false' for a header]])"),
    ("read_splayed", "read_splayed('FOLDER' [, 'SYMBOL FILE'])"),
    ("read_parted", "read_parted('ROOT', 'table')"),
];

/// `None` if the function is not one of ours. `registered` gives the dataset that has a name in the session.
pub(super) fn call(
    name: &str,
    args: &[FunctionArg],
    registered: &dyn Fn(&str) -> Option<Dataset>,
    files: &dyn Files,
    resources: &Resources,
) -> Result<Option<Arc<dyn Source>>> {
    let Some((_, signature)) = SIGNATURES.iter().find(|(known, _)| *known == name) else { return Ok(None) };
    let misuse = || {
        Error::usage(format_args!("{name}() was given the wrong arguments"))
            .with_hint(format_args!("write {signature}"))
    };
    let is_named = |arg: &FunctionArg| !matches!(arg, FunctionArg::Unnamed(_));
    let (args, named) = args.split_at(args.iter().position(is_named).unwrap_or(args.len()));
    let named: Vec<(String, String)> = named.iter().map(named_literal).collect::<Option<_>>().ok_or_else(misuse)?;
    if name != "search" && !named.is_empty() {
        return Err(misuse());
    }
    let args: Vec<String> = args.iter().map(literal_text).collect::<Option<_>>().ok_or_else(misuse)?;
    Ok(Some(match (name, &args[..]) {
        ("search", [source, query]) => {
            let request = search_request(query, &named)?;
            let dataset = registered(source).map_or_else(|| files.open_for_search(source, resources), Ok)?;
            Arc::new(Ranked::new(dataset, request)?)
        }
        ("read_csv", [file, options @ ..]) if options.len() <= 2 => {
            let delimiter = options.first().map(|text| delimiter(text).ok_or_else(misuse)).transpose()?;
            let header = options.get(1).map(|text| flag(text).ok_or_else(misuse)).transpose()?;
            Arc::new(files.open_csv(file, &CsvLayout { delimiter, header }, resources)?)
        }
        ("read_splayed", [folder, symbols @ ..]) if symbols.len() <= 1 => {
            Arc::new(splayed::Table::splayed(Path::new(folder), symbols.first().map(Path::new))?)
        }
        ("read_parted", [root, table]) => Arc::new(splayed::Table::parted(Path::new(root), table)?),
        _ => return Err(misuse()),
    }))
}

fn search_request(query: &str, options: &[(String, String)]) -> Result<SearchRequest> {
    let mut request = SearchRequest::new(query);
    for (index, (name, value)) in options.iter().enumerate() {
        // The hits that it skipped would depend on which conditions the planner had pushed down.
        if name == "offset" {
            return Err(Error::usage("search() has no offset").with_hint("write OFFSET after LIMIT"));
        }
        if options[..index].iter().any(|(earlier, _)| earlier == name) {
            return Err(Error::usage(format_args!("search() was given {name} twice")));
        }
        request.set(name, value.as_str())?;
    }
    request.validate()?;
    Ok(request)
}

/// The two sides of `name => literal`.
fn named_literal(arg: &FunctionArg) -> Option<(String, String)> {
    let (name, value) = match arg {
        FunctionArg::Named { name, arg, .. } | FunctionArg::ExprNamed { name: Expr::Identifier(name), arg, .. } => {
            (name, arg)
        }
        _ => return None,
    };
    let FunctionArgExpr::Expr(value) = value else { return None };
    let text = match value {
        Expr::Value(literal) => literal.value.clone().into_string().unwrap_or_else(|| literal.to_string()),
        // A number with a sign.
        Expr::UnaryOp { .. } => value.to_string(),
        _ => return None,
    };
    Some((name.value.to_lowercase(), text))
}

pub(super) fn literal_text(arg: &FunctionArg) -> Option<String> {
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(value))) = arg else { return None };
    match &value.value {
        Value::Boolean(flag) => Some(flag.to_string()),
        other => other.clone().into_string(),
    }
}

fn delimiter(text: &str) -> Option<char> {
    match text {
        "" => Some(','),
        "\\t" => Some('\t'),
        _ => text.parse().ok(),
    }
}

fn flag(text: &str) -> Option<bool> {
    match &*text.to_lowercase() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}
