//! How the command spells the options and actions that the library's messages mention.

use tatami::{Action, ActionMention, Argument, OptionMention, Wording};

/// A wording that a job's threads can share.
pub type SharedWording = &'static (dyn Wording + Sync);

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

/// `sdb` has few flags. It takes a table's options from the keys of its definition.
pub struct SdbWording;

impl Wording for SdbWording {
    fn option(&self, option: &OptionMention) -> Option<String> {
        if matches!(option.name, "unsafe" | "threads" | "memory" | "temp_dir" | "cache_dir") {
            return CommandWording.option(option);
        }
        // Each of a definition's patterns has a format of its own.
        let key = if option.name == "input_format" { "format" } else { option.name };
        if option.name != "input_format" && !tatami::sdb::is_definition_key(key) {
            return None;
        }
        Some(match (&option.column, &option.value) {
            (_, None) => format!("{key:?}"),
            (None, Some(value)) => format!("{key:?}: {}", value.literal()),
            (Some(column), Some(value)) => format!("{key:?}: {{{column:?}: {}}}", value.literal()),
        })
    }

    fn action(&self, mention: &ActionMention) -> Option<String> {
        CommandWording.action(mention)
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
        Action::CollectionMerge => "tatami collection merge",
        Action::CollectionTags => "tatami collection tag",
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
