//! A request's parameters, from its address or its body, checked against the limits.

use std::borrow::Cow;

use serde_json::Value;
use tatami::internal::FILE_COLUMN;
use tatami::{Filter, OptionValue, Place};

use crate::failure::HttpError;
use crate::source::Served;
use crate::{App, MAX_FILTER_BYTES, MAX_OFFSET, MAX_TEXT_SEARCH_BYTES, MAX_TEXT_SEARCHES};

/// The parameters that name several columns, and so may be lists in JSON.
const COLUMN_LISTS: [&str; 3] = ["columns", "facet", "histogram"];

type Pair<'a> = (Cow<'a, str>, Cow<'a, str>);

pub struct Parameters<'a> {
    pairs: Vec<Pair<'a>>,
    pub app: &'a App,
    pub served: &'a Served,
}

impl<'a> Parameters<'a> {
    pub fn new(query: &'a str, known: &[&str], app: &'a App, served: &'a Served) -> Result<Self, HttpError> {
        Self::of_pairs(form_urlencoded::parse(query.as_bytes()).collect(), known, app, served)
    }

    /// Each value becomes the text that an address would have for it, so that one set of checks serves both.
    pub fn of_json(object: &'a Value, known: &[&str], app: &'a App, served: &'a Served) -> Result<Self, HttpError> {
        let Value::Object(object) = object else {
            return Err(HttpError::bad_request("a search is a JSON object").with_hint(r#"such as {"q": "block max"}"#));
        };
        let mut pairs = Vec::new();
        for (name, value) in object {
            let text = match value {
                _ if !known.contains(&name.as_str()) => "".into(),
                Value::Null => continue,
                Value::String(text) => text.into(),
                Value::Bool(_) | Value::Number(_) => value.to_string().into(),
                Value::Array(items) if COLUMN_LISTS.contains(&name.as_str()) => joined_names(name, items)?.into(),
                Value::Array(_) if name == "near" => value.to_string().into(),
                Value::Array(_) | Value::Object(_) => {
                    return Err(HttpError::bad_request(format_args!("{name} must be text, a number, true or false")));
                }
            };
            pairs.push((name.into(), text));
        }
        Self::of_pairs(pairs, known, app, served)
    }

    /// An unknown name is refused, since a misspelt `where` would give rows that were not asked for. One that starts
    /// with `_` is a way round a cache, and passes.
    fn of_pairs(pairs: Vec<Pair<'a>>, known: &[&str], app: &'a App, served: &'a Served) -> Result<Self, HttpError> {
        if let Some((name, _)) = pairs.iter().find(|(name, _)| !known.contains(&&**name) && !name.starts_with('_')) {
            return Err(HttpError::bad_request(format_args!("there is no parameter {name:?}"))
                .with_hint(format_args!("this route takes {}", known.join(", "))));
        }
        Ok(Self { pairs, app, served })
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.pairs.iter().filter(move |(given, _)| given == name).map(|(_, value)| &**value)
    }

    pub fn text(&self, name: &str, max_bytes: usize) -> Result<Option<&str>, HttpError> {
        let mut values = self.all(name);
        match (values.next(), values.next()) {
            (_, Some(_)) => Err(HttpError::bad_request(format_args!("{name} is given twice"))),
            (Some(value), _) if value.len() > max_bytes => {
                Err(HttpError::bad_request(format_args!("{name} is longer than {max_bytes} bytes")))
            }
            (value, _) => Ok(value),
        }
    }

    /// A form sends its empty fields too, so an empty value counts as none.
    pub fn optional(&self, name: &str) -> Result<Option<&str>, HttpError> {
        Ok(self.text(name, MAX_FILTER_BYTES)?.filter(|value| !value.trim().is_empty()))
    }

    pub fn number<T: std::str::FromStr>(&self, name: &str) -> Result<Option<T>, HttpError> {
        let wrong = |_| HttpError::bad_request(format_args!("{name} must be a whole number, 0 or more"));
        self.optional(name)?.map(|value| value.parse().map_err(wrong)).transpose()
    }

    pub fn k(&self) -> Result<usize, HttpError> {
        Ok(self.number("k")?.unwrap_or(self.app.options.default_k).min(self.app.options.max_k))
    }

    pub fn offset(&self) -> Result<usize, HttpError> {
        let offset = self.number("offset")?.unwrap_or(0);
        check_offset(offset)?;
        Ok(offset)
    }

    pub fn flag(&self, name: &str) -> Result<bool, HttpError> {
        let Some(value) = self.optional(name)? else { return Ok(false) };
        Ok(OptionValue::from(value).flag().map_err(|error| error.at(Place::other(name)))?)
    }

    pub fn filter(&self) -> Result<Option<Filter>, HttpError> {
        let filter = self.optional("where")?.map(Filter::parse_basic).transpose()?;
        filter.iter().flat_map(Filter::columns).try_for_each(|name| self.check_column(name))?;
        let texts = filter.as_ref().map(Filter::text_searches).unwrap_or_default();
        if texts.len() > MAX_TEXT_SEARCHES || texts.iter().any(|text| text.len() > MAX_TEXT_SEARCH_BYTES) {
            return Err(HttpError::bad_request(format_args!(
                "where may use LIKE and match() {MAX_TEXT_SEARCHES} times, each with {MAX_TEXT_SEARCH_BYTES} bytes"
            )));
        }
        Ok(filter)
    }

    pub fn columns(&self) -> Result<Option<Vec<String>>, HttpError> {
        self.column_names("columns")
    }

    /// The columns that `parameter` lists.
    pub fn column_names(&self, parameter: &str) -> Result<Option<Vec<String>>, HttpError> {
        let Some(names) = self.optional(parameter)?.map(tatami::internal::split_names) else { return Ok(None) };
        let mut seen = std::collections::HashSet::new();
        for name in &names {
            self.check_column(name)?;
            // A large column named thousands of times would be read as often.
            if !seen.insert(name) {
                return Err(HttpError::bad_request(format_args!("{parameter} names {name:?} twice")));
            }
        }
        Ok(Some(names))
    }

    pub fn check_column(&self, name: &str) -> Result<(), HttpError> {
        // A filter finds a column in any case.
        if self.app.options.public
            && name.to_lowercase() == FILE_COLUMN
            && self.served.dataset.schema().fields().find(name).is_none()
        {
            return Err(HttpError::bad_request("a public server does not say where its files are"));
        }
        Ok(())
    }
}

/// A JSON list of names, as an address spells it.
fn joined_names(parameter: &str, items: &[Value]) -> Result<String, HttpError> {
    let quoted = |item: &Value| match item {
        Value::String(name) => Ok(format!("\"{}\"", name.replace('"', "\"\""))),
        _ => Err(HttpError::bad_request(format_args!("{parameter} must list the names of columns"))),
    };
    Ok(items.iter().map(quoted).collect::<Result<Vec<_>, _>>()?.join(","))
}

pub fn check_offset(offset: usize) -> Result<(), HttpError> {
    if offset > MAX_OFFSET {
        let failure = HttpError::bad_request(format_args!("offset is more than {MAX_OFFSET}"));
        return Err(failure.with_hint("narrow the rows with where"));
    }
    Ok(())
}
