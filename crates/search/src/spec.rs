//! What an index covers: its fields, their weights and the stemmer.

use std::fmt::{self, Display};
use std::str::FromStr;

use frostem::Algorithm;
use serde::{Deserialize, Serialize};
use tatami_runtime::{Error, OptionValue, Result, names};

use crate::Analyser;

/// The most fields that one index covers.
pub const MAX_FIELDS: usize = 64;

/// The weights that a field may have. Beyond them, scores would lose their precision.
pub(crate) const WEIGHTS: std::ops::RangeInclusive<f32> = 0.001..=1000.0;

/// The fields of an index, and how their words are stemmed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexSpec {
    /// The indexed fields. Elsewhere a field is known by its index in this list.
    pub fields: Vec<Field>,
    /// The language to stem words in.
    pub stem: Option<Language>,
    /// The rules that turn text into terms.
    #[serde(default = "first_analyser", skip_serializing_if = "is_first_analyser")]
    pub analyser: Analyser,
}

/// Collections of format version 1 name no analyser.
fn first_analyser() -> Analyser {
    Analyser::V1
}

fn is_first_analyser(analyser: &Analyser) -> bool {
    *analyser == Analyser::V1
}

/// One indexed column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    /// The column's name.
    pub name: String,
    /// How many times a word in this field counts.
    pub weight: f32,
}

impl IndexSpec {
    /// These fields, with the newest analyser and no stemmer.
    pub fn new(fields: Vec<Field>) -> Self {
        Self { fields, stem: None, analyser: Analyser::V2 }
    }

    /// Reads a list such as `title^3,body`. It has no stemmer.
    pub fn parse(text: &str) -> Result<Self> {
        let spec = Self::new(names::split(text).map(Field::parse).collect::<Result<_>>()?);
        spec.validate()?;
        Ok(spec)
    }

    /// Checks that there are 1 to [`MAX_FIELDS`] fields, each named once, with weights from 0.001 to 1000.
    pub fn validate(&self) -> Result<()> {
        let count = self.fields.len();
        if !(1..=MAX_FIELDS).contains(&count) {
            return Err(Error::usage(format_args!("an index covers 1 to {MAX_FIELDS} columns, not {count}")));
        }
        for (index, Field { name, weight }) in self.fields.iter().enumerate() {
            if self.field(name) != Some(index) {
                return Err(Error::usage(format_args!("column {name:?} is indexed twice")));
            }
            if !WEIGHTS.contains(weight) {
                let (low, high) = WEIGHTS.into_inner();
                return Err(Error::usage(format_args!("the weight of {name:?} is {weight}, not from {low} to {high}")));
            }
        }
        Ok(())
    }

    /// The index of the field with this name.
    pub fn field(&self, name: &str) -> Option<usize> {
        self.fields.iter().position(|field| field.name == name)
    }

    /// Whether indexes of the two can be searched as one. Each analyser has the words of those before it, so the older
    /// one reads the query.
    pub fn ranks_like(&self, other: &Self) -> bool {
        self.fields == other.fields && self.stem == other.stem
    }

    /// The field whose whole values have terms of their own: the first that is named `title`.
    pub fn title_field(&self) -> Option<usize> {
        let is_title =
            |field: &Field| field.name.rsplit('.').next().is_some_and(|name| name.eq_ignore_ascii_case("title"));
        self.fields.iter().position(is_title).filter(|_| self.analyser > Analyser::V1)
    }
}

/// Shows the fields as [`IndexSpec::parse`] reads them, without the stemmer.
impl Display for IndexSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Field { name, weight }) in self.fields.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "," }, names::quote(name))?;
            if *weight != 1.0 || name.contains('^') {
                write!(f, "^{weight}")?;
            }
        }
        Ok(())
    }
}

impl Field {
    /// Reads `title^3,body`, a list of columns, or a map of columns to weights.
    pub fn list(value: OptionValue) -> Result<Vec<Self>> {
        let spec = IndexSpec::new(match value {
            OptionValue::Text(text) => IndexSpec::parse(&text)?.fields,
            OptionValue::List(names) => names.into_iter().map(|name| Self { name, weight: 1.0 }).collect(),
            OptionValue::Pairs(pairs) => {
                let field = |(name, weight)| Ok(Self { name, weight: OptionValue::Text(weight).number()? });
                pairs.into_iter().map(field).collect::<Result<_>>()?
            }
        });
        spec.validate()?;
        Ok(spec.fields)
    }

    fn parse(text: &str) -> Result<Self> {
        let (name, weight) = text.rsplit_once('^').filter(|_| !text.ends_with('"')).unwrap_or((text, "1"));
        match (name.trim(), weight.trim().parse()) {
            (name, Ok(weight)) if !name.is_empty() => Ok(Self { name: names::unquote(name), weight }),
            _ => Err(Error::usage(format_args!("{text:?} is not a column with an optional weight"))
                .with_hint("write the columns to index as title^3,body")),
        }
    }
}

/// A language that has a Snowball stemmer. It parses from an English name or an ISO 639 code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Language(pub(crate) Algorithm);

impl FromStr for Language {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Algorithm::from_name(name).map(Self).map_err(|_| {
            let known: Vec<&str> = Algorithm::all().iter().map(|algorithm| algorithm.name()).collect();
            Error::usage(format_args!("there is no stemmer for {name:?}"))
                .with_hint(format_args!("the stemmers are {}", known.join(", ")))
        })
    }
}

impl Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.name())
    }
}

impl TryFrom<String> for Language {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Language> for String {
    fn from(language: Language) -> Self {
        language.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spec_prints_as_it_parses() {
        let spec = IndexSpec::parse("title^3, url^1.5,body,a^b^1").unwrap();
        assert_eq!(spec.fields[1], Field { name: "url".into(), weight: 1.5 });
        assert_eq!(spec.to_string(), "title^3,url^1.5,body,a^b^1");
        let quoted = IndexSpec::parse(r#""a,b"^2, " c","d^e""#).unwrap();
        assert_eq!(quoted.fields.iter().map(|field| &field.name).collect::<Vec<_>>(), ["a,b", " c", "d^e"]);
        assert_eq!(quoted.to_string(), r#""a,b"^2," c",d^e^1"#);
    }

    #[test]
    fn bad_specs_are_refused() {
        for text in ["", "a,", "^2", "a^", "a^x", "a^0", "a^-1", "a^nan", "a^inf", "a,a^2"] {
            assert!(IndexSpec::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_language_has_a_name_and_a_code() {
        assert_eq!("de".parse::<Language>().unwrap().to_string(), "german");
        assert!("klingon".parse::<Language>().unwrap_err().hint().unwrap().contains("english"));
    }
}
