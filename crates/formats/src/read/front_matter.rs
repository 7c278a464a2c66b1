//! The YAML or TOML at the top of a Markdown file, as a JSON record. Its columns thus get their types as JSON's do.

use serde_json::{Map, Value};
use serde_saphyr::options::{DuplicateKeyPolicy, NonFiniteFloatPolicy};

use crate::text::lines_with_ends;

/// A longer block is taken for text between two rules.
pub(super) const MAX_BYTES: usize = 1 << 20;

/// The document's own columns, from which a field of the same name is told by [`PREFIX`].
const TAKEN_NAMES: [&str; 2] = ["path", "text"];
const PREFIX: &str = "front_matter_";

/// A block between two lines of `---` or of `+++`, at the start of a text.
pub(super) struct FrontMatter<'a> {
    source: &'a str,
    is_toml: bool,
    /// The text after it.
    pub body: &'a str,
}

#[derive(Default)]
pub(super) struct Fields {
    pub title: Option<String>,
    pub others: Map<String, Value>,
}

impl<'a> FrontMatter<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        let mut lines = lines_with_ends(text);
        let first = lines.next()?;
        let fence = Some(first.trim_end()).filter(|fence| matches!(*fence, "---" | "+++"))?;
        let mut end = first.len();
        for line in lines {
            if end + line.len() > MAX_BYTES {
                break;
            }
            if line.trim_end() == fence || (fence == "---" && line.trim_end() == "...") {
                let body = text[end + line.len()..].trim_start_matches(['\r', '\n']);
                return Some(Self { source: &text[first.len()..end], is_toml: fence == "+++", body });
            }
            end += line.len();
        }
        None
    }

    /// `None` if the block is not a valid mapping.
    pub fn fields(&self) -> Option<Fields> {
        let value = if self.is_toml { self.toml()? } else { self.yaml()? };
        let mut others = match value {
            Value::Object(fields) => fields,
            Value::Null => Map::new(),
            _ => return None,
        };
        let title = match others.shift_remove("title") {
            Some(Value::String(title)) => Some(title.trim().to_owned()),
            // As it is written, since `1.10` is not `1.1`.
            Some(Value::Number(_) | Value::Bool(_)) => self.title_line().map(str::to_owned),
            // A title in several languages, say. It is no text, but it is still a field.
            Some(nested @ (Value::Array(_) | Value::Object(_))) => {
                others.entry(format!("{PREFIX}title")).or_insert(nested);
                None
            }
            Some(Value::Null) | None => None,
        };
        for name in TAKEN_NAMES {
            if let Some(value) = others.shift_remove(name) {
                others.entry(format!("{PREFIX}{name}")).or_insert(value);
            }
        }
        Some(Fields { title: title.filter(|title| !title.is_empty()), others })
    }

    /// The rest of the line that starts with `title`, which even an invalid block may have.
    pub fn title_line(&self) -> Option<&'a str> {
        let mut lines = lines_with_ends(self.source);
        let title = lines.find_map(|line| line.strip_prefix("title")?.trim_start().strip_prefix([':', '=']))?;
        Some(title.trim().trim_matches(['"', '\''])).filter(|title| !title.is_empty())
    }

    fn toml(&self) -> Option<Value> {
        // TOML has no bare carriage returns.
        let source = self.source.replace("\r\n", "\n").replace('\r', "\n");
        Some(from_toml(source.parse::<toml::Table>().ok()?.into()))
    }

    fn yaml(&self) -> Option<Value> {
        // Aliases can make a few lines stand for gigabytes.
        let budget = serde_saphyr::budget! {
            max_depth: 32,
            max_nodes: MAX_BYTES / 8,
            max_total_scalar_bytes: 2 * MAX_BYTES,
        };
        let options = serde_saphyr::options! {
            budget: budget,
            duplicate_keys: DuplicateKeyPolicy::LastWins,
            // `no` is Norwegian, and `007` an id.
            strict_booleans: true,
            leading_zero_numbers_as_strings: true,
            non_finite_float_policy: NonFiniteFloatPolicy::AsString,
            with_snippet: false,
        };
        serde_saphyr::from_str_with_options(self.source, options).ok()
    }
}

/// Dates become strings, as they are in YAML.
fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => number.into(),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(truth) => truth.into(),
        toml::Value::Datetime(date) => date.to_string().into(),
        toml::Value::Array(values) => values.into_iter().map(from_toml).collect(),
        toml::Value::Table(table) => table.into_iter().map(|(name, value)| (name, from_toml(value))).collect(),
    }
}
