//! A table's definition: where its objects are, and `convert`'s options for them.

use std::fmt;
use std::io::Read;
use std::path::Path;

use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};
use tatami_formats::InputFormat;
use tatami_runtime::{Action, Place, action, message, with_bare_names};

use crate::collection::{AddOptions, Changed};
use crate::{Error, Location, NamedOptions, OptionValue, ReadRequest, Result, WriteRequest, option_from_json};

/// The largest definition: 1 MiB.
pub const MAX_DEFINITION_BYTES: u64 = 1 << 20;

/// The options of an add that a table cannot have. It follows its objects, so a changed one always replaces its rows; each
/// pattern has a format of its own; and one file could not hold the rejects of every sync.
const NOT_FOR_TABLES: [&str; 3] = ["changed", "input_format", "rejects"];

#[derive(Serialize)]
pub(super) struct Definition {
    pub name: String,
    pub input: Vec<InputPattern>,
    /// Every other key, with `_` between its words.
    #[serde(flatten)]
    options: Map<String, Value>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct InputPattern {
    pub pattern: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
}

fn option_names() -> impl Iterator<Item = &'static str> {
    let names = [AddOptions::NAMES, WriteRequest::NAMES, ReadRequest::NAMES].into_iter().flatten();
    names.copied().filter(|name| !NOT_FOR_TABLES.contains(name))
}

/// Whether a table's definition can set the option of this name.
pub fn is_definition_key(name: &str) -> bool {
    option_names().any(|known| known == name)
}

/// Written by hand, since with `flatten` Serde would neither refuse an unknown key nor notice one that is given twice.
impl<'de> Deserialize<'de> for Definition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(DefinitionVisitor)
    }
}

struct DefinitionVisitor;

impl<'de> Visitor<'de> for DefinitionVisitor {
    type Value = Definition;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a name and an input")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Definition, A::Error> {
        let mut name = None;
        let mut input = None;
        let mut options = Map::new();
        while let Some(key) = entries.next_key::<String>()? {
            let is_repeated = match key.replace('-', "_").as_str() {
                "name" => name.replace(entries.next_value()?).is_some(),
                "input" => input.replace(entries.next_value()?).is_some(),
                option if is_definition_key(option) => {
                    options.insert(option.to_owned(), entries.next_value()?).is_some()
                }
                _ => {
                    let known = option_names().collect::<Vec<_>>().join(", ");
                    return Err(de::Error::custom(format_args!(
                        "unknown field `{key}`, expected name, input, {known}"
                    )));
                }
            };
            if is_repeated {
                return Err(de::Error::custom(format_args!("the field `{key}` is given twice")));
            }
        }
        Ok(Definition {
            name: name.ok_or_else(|| de::Error::missing_field("name"))?,
            input: input.ok_or_else(|| de::Error::missing_field("input"))?,
            options,
        })
    }
}

impl Definition {
    /// Reads a user's file. Relative paths become absolute, so that a sync finds the same files from anywhere.
    pub fn read(file: &Location) -> Result<Self> {
        let object = file.open()?;
        if object.size()? > MAX_DEFINITION_BYTES {
            return Err(Error::limit("a definition has at most 1 MiB"));
        }
        let mut text = String::new();
        tatami_formats::text_reader(object.stream()?).read_to_string(&mut text)?;
        let mut definition = Self::from_json(&text)?;
        if definition.input.is_empty() {
            return Err(Error::input("the definition has no input"));
        }
        if let Some(input) =
            definition.input.iter().find(|input| tatami_runtime::redact(&input.pattern) != input.pattern)
        {
            return Err(Error::input("a definition is stored with its table, so its URLs must hold no secrets")
                .at(&input.pattern)
                .with_hint(message![action(Action::CollectionAdd), " takes a signed URL"]));
        }
        for input in definition.input.iter_mut().filter(|input| !input.pattern.contains("://")) {
            input.pattern = std::path::absolute(&input.pattern)?.display().to_string();
        }
        Ok(definition)
    }

    pub fn from_json(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(Error::input)
    }

    pub fn to_json(&self) -> Result<String> {
        serde_json::to_string(self).map_err(Error::internal)
    }

    pub fn options(&self) -> Result<AddOptions> {
        self.parse_options().map_err(with_bare_names)
    }

    fn parse_options(&self) -> Result<AddOptions> {
        let mut read = ReadRequest::default();
        let mut write = WriteRequest::default();
        let mut add = AddOptions { changed: Some(Changed::Replace), ..AddOptions::default() };
        for (name, value) in &self.options {
            let Some(value) = option_from_json(value).map_err(|error| error.at(Place::other(name)))? else { continue };
            match value {
                // Here each item of the list may have a weight: `["title^3", "body"]`.
                OptionValue::List(fields) if name == "index" => write.set(name, fields.join(","))?,
                value if WriteRequest::takes(name) => write.set(name, value)?,
                value if ReadRequest::takes(name) => read.set(name, value)?,
                value => add.set(name, value)?,
            }
        }
        write.for_add(read, add, false)
    }
}

impl InputPattern {
    /// A relative `file://` pattern starts at the root.
    pub fn location(&self, root: &Location) -> Result<Location> {
        match self.pattern.strip_prefix("file://").filter(|path| Path::new(path).is_relative()) {
            Some(path) => Ok(root.join(path)),
            None => Location::parse(&self.pattern),
        }
    }

    /// Compression is recognised by itself, so `json.gz` is just `json`.
    pub fn input_format(&self) -> Result<Option<InputFormat>> {
        let parse = |name: &str| {
            if name == "unsafe-ion" {
                Ok(InputFormat::Ion)
            } else {
                name.trim_end_matches(".gz").trim_end_matches(".zst").parse()
            }
        };
        self.format.as_deref().map(parse).transpose()
    }
}
