//! How the command spells the options and actions that the library's messages mention.

use tatami::{Action, ActionMention, Argument, OptionMention, Wording};

/// Flags and command lines, quoted so that they can be pasted into a shell.
pub struct CommandWording;

impl Wording for CommandWording {
    fn option(&self, option: &OptionMention) -> Option<String> {
        Some(flag_with_value(option))
    }

    fn action(&self, mention: &ActionMention) -> Option<String> {
        let mut words = vec![command(mention.action).to_owned()];
        words.extend(mention.operands.iter().map(|operand| shell_word("", operand)));
        words.extend(mention.options.iter().map(flag_with_value));
        Some(format!("`{}`", words.join(" ")))
    }
}

fn command(action: Action) -> &'static str {
    match action {
        Action::Convert => "tatami convert",
        Action::Index => "tatami index",
        Action::Sql => "tatami sql",
        Action::Collection => "tatami collection",
        Action::CollectionAdd => "tatami collection add",
        Action::CollectionBlocked => "tatami collection blocked",
        Action::CollectionLog => "tatami collection log",
        Action::CollectionVacuum => "tatami collection vacuum",
        Action::Sdb => "sdb",
        Action::SdbCreate => "sdb create",
        Action::SdbSync => "sdb sync",
    }
}

fn flag_with_value(option: &OptionMention) -> String {
    let name = option.name.replace('_', "-");
    let flag = match option.name {
        "output" => "-o".to_owned(),
        "unsafe" => "-unsafe".to_owned(),
        _ => format!("--{name}"),
    };
    match (&option.value, &option.column) {
        (None | Some(Argument::Switch(true)), _) => flag,
        (Some(Argument::Switch(false)), _) => format!("--no-{name}"),
        (Some(value), None) => format!("{flag} {}", shell_word("", value)),
        (Some(value), Some(column)) => format!("{flag} {}", shell_word(&format!("{column}:"), value)),
    }
}

fn shell_word(prefix: &str, value: &Argument) -> String {
    match value {
        Argument::Switch(_) | Argument::Number(_) => format!("{prefix}{}", value.literal()),
        Argument::Word(word) => format!("{prefix}{word}"),
        Argument::Text(text) => format!("'{}'", format!("{prefix}{text}").replace('\'', r"'\''")),
        Argument::Escaped(text) => format!("{:?}", format!("{prefix}{text}")),
    }
}
