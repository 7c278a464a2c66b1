//! The options and actions that a message can mention, and the trait by which a front end spells them.

use std::fmt::Display;

use super::redacted;

/// How one front end spells options and actions: `--sort-key` in a terminal, `sort_key=` in Python.
///
/// `None` means that its users have no such thing. Advice that needs it is then left out.
pub trait Wording {
    /// The option as a user would write it.
    fn option(&self, option: &OptionMention) -> Option<String>;

    /// The action as a user would start it.
    fn action(&self, action: &ActionMention) -> Option<String>;

    /// Whether its users may learn the names of files. A server's clients may not.
    fn shows_files(&self) -> bool {
        true
    }
}

/// An option, and perhaps a value for it. [`option`] makes one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OptionMention {
    /// Its name in snake case, such as `sort_key`.
    pub name: &'static str,
    /// The value to give it.
    pub value: Option<Argument>,
    /// The column that the value is for, if the option takes one value for each column.
    pub column: Option<String>,
}

/// A value for an option, or an operand of an action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// On or off.
    Switch(bool),
    /// A count.
    Number(u64),
    /// A choice or a placeholder, which a command line shows bare.
    Word(String),
    /// Any text, which a command line quotes for the shell.
    Text(String),
    /// Text as it would stand in an input, which is shown with its odd characters escaped.
    Escaped(String),
}

impl Argument {
    /// An [`Argument::Word`].
    pub fn word(word: impl Display) -> Self {
        Self::Word(redacted(word))
    }

    /// An [`Argument::Text`].
    pub fn text(text: impl Display) -> Self {
        Self::Text(redacted(text))
    }

    /// An [`Argument::Escaped`].
    pub fn escaped(text: impl Display) -> Self {
        Self::Escaped(redacted(text))
    }

    /// As Rust and JSON write it.
    pub fn literal(&self) -> String {
        match self {
            Self::Switch(is_on) => is_on.to_string(),
            Self::Number(number) => number.to_string(),
            Self::Word(text) | Self::Text(text) | Self::Escaped(text) => format!("{text:?}"),
        }
    }
}

/// Mentions the option of that name, which is in snake case.
pub fn option(name: &'static str) -> OptionMention {
    OptionMention { name, value: None, column: None }
}

impl OptionMention {
    /// The option with a value.
    #[must_use]
    pub fn set(self, value: Argument) -> Self {
        Self { value: Some(value), ..self }
    }

    /// The switch, turned on.
    #[must_use]
    pub fn on(self) -> Self {
        self.set(Argument::Switch(true))
    }

    /// The switch, turned off.
    #[must_use]
    pub fn off(self) -> Self {
        self.set(Argument::Switch(false))
    }

    /// The option with one of its choices.
    #[must_use]
    pub fn choose(self, choice: impl Display) -> Self {
        self.set(Argument::word(choice))
    }

    /// The option with its value for one column.
    #[must_use]
    pub fn for_column(self, column: &str) -> Self {
        Self { column: Some(redacted(column)), ..self }
    }
}

/// Something that a user can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Converts inputs to a file. Its operands are the input and the output.
    Convert,
    /// Builds the index of its operand.
    Index,
    /// Runs SQL.
    Sql,
    /// Any change to a collection.
    Collection,
    /// Adds to a collection. Its operands are the collection and the input.
    CollectionAdd,
    /// Lists a collection's rules for blocking rows.
    CollectionBlocked,
    /// Lists a collection's versions.
    CollectionLog,
    /// Adds or overwrites columns of a collection. Its operands are the collection and the input.
    CollectionMerge,
    /// Lists a collection's tags.
    CollectionTags,
    /// Removes the files of a collection that no version needs.
    CollectionVacuum,
    /// Any use of a database of signed tables.
    Sdb,
    /// Makes a signed table. Its operands are the root, the database and the definition.
    SdbCreate,
    /// Brings a database's tables up to date.
    SdbSync,
}

/// An action, with as much of its operands and options as the user needs to be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActionMention {
    /// What to run.
    pub action: Action,
    /// What to run it on.
    pub operands: Vec<Argument>,
    /// The options to give it.
    pub options: Vec<OptionMention>,
}

/// Mentions an action.
pub fn action(action: Action) -> ActionMention {
    ActionMention { action, operands: Vec::new(), options: Vec::new() }
}

impl ActionMention {
    /// The action with one more operand, which is shown bare.
    #[must_use]
    pub fn on(mut self, operand: impl Display) -> Self {
        self.operands.push(Argument::word(operand));
        self
    }

    /// The action with one more operand, which is shown in quotes.
    #[must_use]
    pub fn on_quoted(mut self, operand: impl Display) -> Self {
        self.operands.push(Argument::text(operand));
        self
    }

    /// The action with one more option.
    #[must_use]
    pub fn with(mut self, option: OptionMention) -> Self {
        self.options.push(option);
        self
    }
}

/// The wording for programs in Rust, which `Display` uses.
#[derive(Clone, Copy, Debug)]
pub struct RustWording;

impl RustWording {
    pub(super) fn field(option: &OptionMention) -> String {
        let name = match option.name {
            "at" => "version",
            "force" => "replace",
            "where" => "filter",
            name => name,
        };
        match (&option.column, &option.value) {
            (_, None) => format!("`{name}`"),
            (None, Some(value)) => format!("`{name}: {}`", value.literal()),
            (Some(column), Some(value)) => format!("`{name}: [({column:?}, {})]`", value.literal()),
        }
    }

    pub(super) fn item(action: Action) -> &'static str {
        match action {
            Action::Convert => "`tatami::convert`",
            Action::Index => "`tatami::index`",
            Action::Sql => "`tatami::Context`",
            Action::Collection => "`tatami::collection`",
            Action::CollectionAdd => "`tatami::collection::add`",
            Action::CollectionBlocked => "`Snapshot::blocked`",
            Action::CollectionLog => "`Collection::log`",
            Action::CollectionMerge => "`tatami::collection::merge`",
            Action::CollectionTags => "`Snapshot::tags`",
            Action::CollectionVacuum => "`Collection::vacuum`",
            Action::Sdb => "`sdb::Database`",
            Action::SdbCreate => "`Database::create`",
            Action::SdbSync => "`Database::sync`",
        }
    }
}

impl Wording for RustWording {
    fn option(&self, option: &OptionMention) -> Option<String> {
        Some(Self::field(option))
    }

    fn action(&self, mention: &ActionMention) -> Option<String> {
        let item = Self::item(mention.action);
        if mention.options.is_empty() {
            return Some(item.to_owned());
        }
        let options: Vec<String> = mention.options.iter().map(Self::field).collect();
        Some(format!("{item} with {}", options.join(" and ")))
    }
}
