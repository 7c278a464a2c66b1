//! What a user asks of a read or a write, by [name](crate::NamedOptions).
//!
//! The command, Python, Ray, SQL and `sdb` hand their options to these types as they were given. Here each is parsed and
//! checked, once for all of them, and becomes part of a [`ConvertOptions`](crate::ConvertOptions) or an
//! [`AddOptions`](crate::collection::AddOptions).

mod read;
mod write;

use serde_json::Value;

pub use read::ReadRequest;
pub use write::{IndexChoice, WriteRequest};

use crate::{Error, OptionValue, Result};

/// A JSON value as the value of an option. Null stands for an option that is not given.
pub fn option_from_json(value: &Value) -> Result<Option<OptionValue>> {
    let value = match value {
        Value::Null => return Ok(None),
        Value::Array(items) => OptionValue::List(items.iter().map(scalar_text).collect::<Result<_>>()?),
        Value::Object(pairs) => {
            let pairs = pairs.iter().map(|(name, value)| Ok((name.clone(), scalar_text(value)?)));
            OptionValue::Pairs(pairs.collect::<Result<_>>()?)
        }
        scalar => OptionValue::Text(scalar_text(scalar)?),
    };
    Ok(Some(value))
}

fn scalar_text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Bool(_) | Value::Number(_) => Ok(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => {
            Err(Error::usage("a list or an object of an option holds only text and numbers"))
        }
    }
}
