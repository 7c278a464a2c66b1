//! How Python spells the options and actions that the library's messages mention.

use tatami::{Action, ActionMention, Argument, OptionMention, Wording};

/// The library's options for which the package has no keyword.
const MISSING_OPTIONS: [&str; 2] = ["output", "unsafe"];

/// Keyword arguments and calls.
pub struct PythonWording;

impl Wording for PythonWording {
    fn option(&self, option: &OptionMention) -> Option<String> {
        if MISSING_OPTIONS.contains(&option.name) {
            return None;
        }
        let value = match (&option.column, &option.value) {
            (_, None) => String::new(),
            (None, Some(value)) if option.name == "null" => format!("[{}]", literal(value)),
            (None, Some(value)) => literal(value),
            (Some(column), Some(value)) => format!("{{{}: {}}}", quoted(column), literal(value)),
        };
        // `in` is a keyword of the language.
        let name = if option.name == "in" { "in_" } else { option.name };
        Some(format!("{name}={value}"))
    }

    fn action(&self, mention: &ActionMention) -> Option<String> {
        let mut arguments: Vec<String> = mention.operands.iter().map(literal).collect();
        // A collection is the first operand, and the receiver of the call.
        let mut method = |name: &str| {
            if arguments.is_empty() {
                return format!("Collection.{name}");
            }
            format!("tatami.Collection({}).{name}", arguments.remove(0))
        };
        let function = match mention.action {
            Action::Convert => "tatami.convert".to_owned(),
            Action::Index => "tatami.index".to_owned(),
            Action::Sql => "tatami.sql".to_owned(),
            Action::Collection => "tatami.Collection".to_owned(),
            Action::CollectionAdd => method("add"),
            Action::CollectionBlocked => method("blocked"),
            Action::CollectionLog => method("log"),
            Action::CollectionMerge => method("merge"),
            Action::CollectionTags => method("tags"),
            Action::CollectionVacuum => method("vacuum"),
            Action::Sdb | Action::SdbCreate | Action::SdbSync => return None,
        };
        for option in &mention.options {
            arguments.push(self.option(option)?);
        }
        Some(format!("`{function}({})`", arguments.join(", ")))
    }
}

fn literal(value: &Argument) -> String {
    match value {
        Argument::Switch(true) => "True".to_owned(),
        Argument::Switch(false) => "False".to_owned(),
        Argument::Number(number) => number.to_string(),
        Argument::Word(text) | Argument::Text(text) | Argument::Escaped(text) => quoted(text),
    }
}

/// A string in JSON is one in Python too.
fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}
