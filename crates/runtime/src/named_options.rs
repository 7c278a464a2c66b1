//! Options that users give by name: as flags, keyword arguments, URL parameters, SQL arguments or JSON keys.
//!
//! An interface only turns its own values into [`OptionValue`]s. What each name means, and which values it takes, is
//! decided once, by the type that implements [`NamedOptions`].

use std::num::NonZero;
use std::str::FromStr;

use crate::{Error, Result, message, names, option};

/// A struct whose fields can be set by name.
pub trait NamedOptions {
    /// The names of the options, with `_` between words.
    const NAMES: &[&str];

    /// Stores the value of the option `name`, which is one of [`Self::NAMES`]. Callers use [`Self::set`].
    fn store(&mut self, name: &str, value: OptionValue) -> Result<()>;

    /// Whether there is an option of this name.
    fn takes(name: &str) -> bool {
        Self::NAMES.contains(&name)
    }

    /// Sets one option. An error names it.
    fn set(&mut self, name: &str, value: impl Into<OptionValue>) -> Result<()> {
        let Some(name) = Self::NAMES.iter().find(|known| **known == name) else {
            return Err(unknown_option(name, Self::NAMES));
        };
        self.store(name, value.into()).map_err(|error| wrong_value(name, &error))
    }
}

/// The error for a name that is not among the `known` options.
pub fn unknown_option(name: &str, known: &[&str]) -> Error {
    Error::usage(format_args!("there is no option {name:?}"))
        .with_hint(format_args!("the options are {}", known.join(", ")))
}

/// Says which option's value was refused with `error`.
pub fn wrong_value(name: &'static str, error: &Error) -> Error {
    let named = Error::new(error.kind(), message![option(name), " has a wrong value: ", error.summary()]);
    match error.advice() {
        Some(hint) => named.with_hint(hint.clone()),
        None => named,
    }
}

/// Spells the options in `error` by their names alone, as SQL and JSON have them whichever front end shows the error.
pub fn with_bare_names(error: Error) -> Error {
    error.spell_options(|option| Some(option.name.to_owned()))
}

/// An option's value before it is understood. Numbers and booleans are text, as they are on a command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptionValue {
    /// One value.
    Text(String),
    /// Several, from an interface that has lists.
    List(Vec<String>),
    /// Names with a value each, from an interface that has maps.
    Pairs(Vec<(String, String)>),
}

impl OptionValue {
    /// The value, which must be a single one.
    pub fn text(self) -> Result<String> {
        match self {
            Self::Text(text) => Ok(text),
            Self::List(_) | Self::Pairs(_) => Err(Error::usage("it takes one value, not several")),
        }
    }

    /// The value as any type that is read from text.
    pub fn parse<T: FromStr<Err = Error>>(self) -> Result<T> {
        self.text()?.parse()
    }

    /// `true` or `false` in any case, or `1` or `0`.
    pub fn flag(self) -> Result<bool> {
        let text = self.text()?;
        match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Ok(true),
            "false" | "0" => Ok(false),
            _ => Err(Error::usage(format_args!("{text:?} is not true or false"))),
        }
    }

    /// A number, which may have a fraction.
    pub fn number(self) -> Result<f32> {
        self.parse_as("a number")
    }

    /// A whole number, 0 or more.
    pub fn whole_number(self) -> Result<usize> {
        self.parse_as("a whole number, 0 or more")
    }

    /// A whole number, 1 or more.
    pub fn positive_number(self) -> Result<usize> {
        self.parse_as("a whole number, 1 or more").map(NonZero::get)
    }

    /// Column names: a list, or text with commas between them.
    pub fn names(self) -> Result<Vec<String>> {
        match self {
            Self::Text(text) if text.is_empty() => Ok(Vec::new()),
            Self::Text(text) => Ok(names::split(&text).map(names::unquote).collect()),
            other => other.list(),
        }
    }

    /// A list, or a single value as a list of one.
    pub fn list(self) -> Result<Vec<String>> {
        match self {
            Self::Text(text) => Ok(vec![text]),
            Self::List(items) => Ok(items),
            Self::Pairs(_) => Err(Error::usage("it takes a list, not a map")),
        }
    }

    fn parse_as<T: FromStr>(self, expected: &str) -> Result<T> {
        let text = self.text()?;
        text.parse().map_err(|_| Error::usage(format_args!("{text:?} is not {expected}")))
    }
}

impl From<&str> for OptionValue {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for OptionValue {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}
