//! The table functions.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use datafusion::sql::sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, Value};
use tatami_dataset::{Dataset, Embedder, SearchRequest};
use tatami_formats::splayed;
use tatami_runtime::{Error, NamedOptions, Resources, Result, with_bare_names};

use crate::Files;
use crate::scan::{Ranked, TableSource};

const SIGNATURES: [(&str, &str); 4] = [
    ("search", "search('SOURCE', 'query' [, option => value ...])"),
    ("read_csv", "read_csv('FILE' [, 'delimiter' [, 'true' or 'false' for a header]] [, option => value ...])"),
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
) -> Result<Option<Arc<dyn TableSource>>> {
    let Some((_, signature)) = SIGNATURES.iter().find(|(known, _)| *known == name) else { return Ok(None) };
    let misuse = || {
        Error::usage(format_args!("{name}() was given the wrong arguments"))
            .with_hint(format_args!("write {signature}"))
    };
    let is_named = |arg: &FunctionArg| !matches!(arg, FunctionArg::Unnamed(_));
    let (args, named) = args.split_at(args.iter().position(is_named).unwrap_or(args.len()));
    let named: Vec<(String, String)> = named.iter().map(named_literal).collect::<Option<_>>().ok_or_else(misuse)?;
    if !matches!(name, "search" | "read_csv") && !named.is_empty() {
        return Err(misuse());
    }
    let args: Vec<String> = args.iter().map(literal_text).collect::<Option<_>>().ok_or_else(misuse)?;
    Ok(Some(match (name, &args[..]) {
        ("search", [source, query @ ..]) if query.len() == 1 || query.is_empty() && !named.is_empty() => {
            let query = query.first().map_or("", String::as_str);
            let (mut request, embedder) = search_request(query, &named).map_err(with_bare_names)?;
            let open = || files.open_for_search(source, &request, embedder.is_some(), resources);
            let dataset = registered(source).map_or_else(open, Ok)?;
            if let Some(embedder) = embedder {
                embedder.complete(&dataset, &mut request).map_err(with_bare_names)?;
            }
            request.validate().map_err(with_bare_names)?;
            Arc::new(Ranked::new(dataset, request)?)
        }
        ("read_csv", [file, positional @ ..]) if positional.len() <= 2 => {
            let mut options = Vec::new();
            if let Some(delimiter) = positional.first() {
                let delimiter = if delimiter.is_empty() { "," } else { delimiter };
                options.push(("delimiter".to_owned(), delimiter.to_owned()));
            }
            if let Some(header) = positional.get(1) {
                options.push(("header".to_owned(), flag(header).ok_or_else(misuse)?.to_string()));
            }
            options.extend(named);
            refuse_repeats(name, &options)?;
            Arc::new(files.open_csv(file, &options, resources)?)
        }
        ("read_splayed", [folder, symbols @ ..]) if symbols.len() <= 1 => {
            Arc::new(splayed::SplayedTable::splayed(Path::new(folder), symbols.first().map(Path::new))?)
        }
        ("read_parted", [root, table]) => Arc::new(splayed::SplayedTable::parted(Path::new(root), table)?),
        _ => return Err(misuse()),
    }))
}

fn search_request(query: &str, options: &[(String, String)]) -> Result<(SearchRequest, Option<Embedder>)> {
    let mut request = SearchRequest::new(query);
    let mut embedder = None;
    let mut model = None;
    refuse_repeats("search", options)?;
    for (name, value) in options {
        match name.as_str() {
            // The hits that it skipped would depend on which conditions the planner had pushed down.
            "offset" => return Err(Error::usage("search() has no offset").with_hint("write OFFSET after LIMIT")),
            "embedder" => embedder = Some(Embedder::at(value)?),
            "model" => model = Some(value.clone()),
            _ => request.set(name, value.as_str())?,
        }
    }
    if embedder.is_none() && model.is_some() {
        return Err(Error::usage("model needs embedder"));
    }
    Ok((request, embedder.map(|embedder| embedder.model(model))))
}

fn refuse_repeats(function: &str, options: &[(String, String)]) -> Result<()> {
    let mut seen = HashSet::new();
    match options.iter().find(|(name, _)| !seen.insert(name)) {
        Some((name, _)) => Err(Error::usage(format_args!("{function}() was given {name} twice"))),
        None => Ok(()),
    }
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
    Some((name.value.to_lowercase(), option_text(value)?))
}

fn option_text(value: &Expr) -> Option<String> {
    Some(match value {
        Expr::Value(literal) if literal.value == Value::Null => return None,
        Expr::Value(literal) => literal.value.clone().into_string().unwrap_or_else(|| literal.to_string()),
        // A number with a sign, which as a parameter is in parentheses.
        Expr::UnaryOp { .. } => value.to_string(),
        Expr::Nested(inner) => option_text(inner)?,
        // A vector. SQL allows numbers, such as `.5`, that JSON does not.
        Expr::Array(list) => {
            let numbers = list.elem.iter().map(|item| option_text(item)?.parse::<f32>().ok());
            format!("{:?}", numbers.collect::<Option<Vec<f32>>>()?)
        }
        _ => return None,
    })
}

pub(crate) fn literal_text(arg: &FunctionArg) -> Option<String> {
    let FunctionArg::Unnamed(FunctionArgExpr::Expr(Expr::Value(value))) = arg else { return None };
    match &value.value {
        Value::Boolean(flag) => Some(flag.to_string()),
        other => other.clone().into_string(),
    }
}

fn flag(text: &str) -> Option<bool> {
    match &*text.to_lowercase() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}
