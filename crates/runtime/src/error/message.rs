//! Text for users, in which options, actions and files stay data until a front end spells them.

use std::fmt::Display;

use super::{ActionMention, OptionMention, RustWording, Wording, redacted};

/// Joins text, [options](crate::option), [actions](crate::action) and other messages into a [`Message`].
///
/// ```
/// use tatami_runtime::{RustWording, message, option};
///
/// let hint = message![option("missing").choose("null"), " lets those values go"];
/// assert_eq!(hint.spell(&RustWording), "`missing: \"null\"` lets those values go");
/// ```
#[macro_export]
macro_rules! message {
    ($($part:expr),+ $(,)?) => {
        $crate::Message::default()$(.append($part))+
    };
}

/// A cause, a hint or a note: one or more clauses, which are shown with semicolons between them.
///
/// Anything that implements `Display` converts to plain text. That is never parsed, so a user's text cannot pass for
/// the mention of an option. A URL in it loses its secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Message(Vec<MessagePart>);

#[derive(Clone, Debug, PartialEq, Eq)]
enum MessagePart {
    Text(String),
    File(String),
    Option(OptionMention),
    Action(ActionMention),
    EndOfClause,
}

impl Message {
    /// The name of a file, which not every front end may show.
    pub fn file(name: impl Display) -> Self {
        Self(vec![MessagePart::File(redacted(name))])
    }

    /// Goes on with the last clause.
    #[must_use]
    pub fn append(mut self, more: impl Into<Self>) -> Self {
        self.0.extend(more.into().0);
        self
    }

    /// Adds a clause, which is left out where it cannot be followed.
    #[must_use]
    pub fn and(mut self, clause: impl Into<Self>) -> Self {
        let clause = clause.into();
        if !self.0.is_empty() && !clause.0.is_empty() {
            self.0.push(MessagePart::EndOfClause);
        }
        self.append(clause)
    }

    /// Whether it mentions an option, other than as part of an action.
    pub fn mentions_option(&self) -> bool {
        self.0.iter().any(|part| matches!(part, MessagePart::Option(_)))
    }

    /// Whether it mentions an action.
    pub fn mentions_action(&self) -> bool {
        self.0.iter().any(|part| matches!(part, MessagePart::Action(_)))
    }

    /// Turns the options that `spell` knows into text, and leaves the others to the front end.
    ///
    /// This is for a language within a front end, such as SQL in a terminal.
    #[must_use]
    pub fn spell_options(mut self, spell: impl Fn(&OptionMention) -> Option<String>) -> Self {
        for part in &mut self.0 {
            if let MessagePart::Option(option) = part
                && let Some(text) = spell(option)
            {
                *part = MessagePart::Text(text);
            }
        }
        self
    }

    /// The text of a cause or a note. Its first clause says what happened, so that one is never left out.
    pub fn spell(&self, wording: &dyn Wording) -> String {
        let mut clauses = self.clauses();
        let mut text = String::new();
        for part in clauses.next().unwrap_or_default() {
            text.push_str(&part.spell(wording).unwrap_or_else(|| part.name()));
        }
        for clause in clauses.filter_map(|clause| spell_clause(clause, wording)) {
            text.push_str("; ");
            text.push_str(&clause);
        }
        text
    }

    /// The text of a hint: those clauses that the front end's users can follow, if there are any.
    pub fn spell_hint(&self, wording: &dyn Wording) -> Option<String> {
        let clauses: Vec<String> = self.clauses().filter_map(|clause| spell_clause(clause, wording)).collect();
        (!clauses.is_empty()).then(|| clauses.join("; "))
    }

    fn clauses(&self) -> impl Iterator<Item = &[MessagePart]> {
        self.0.split(|part| matches!(part, MessagePart::EndOfClause))
    }
}

fn spell_clause(clause: &[MessagePart], wording: &dyn Wording) -> Option<String> {
    clause.iter().map(|part| part.spell(wording)).collect()
}

impl MessagePart {
    fn spell(&self, wording: &dyn Wording) -> Option<String> {
        match self {
            Self::Text(text) => Some(text.clone()),
            Self::File(name) => wording.shows_files().then(|| name.clone()),
            Self::Option(option) => wording.option(option),
            Self::Action(action) => wording.action(action),
            Self::EndOfClause => None,
        }
    }

    /// What stands in where the front end has no spelling. It names no file.
    fn name(&self) -> String {
        match self {
            Self::Text(_) | Self::EndOfClause => String::new(),
            Self::File(_) => "a file".to_owned(),
            Self::Option(option) => RustWording::field(option),
            Self::Action(mention) => RustWording::item(mention.action).to_owned(),
        }
    }
}

// `Message` has no `Display` of its own, so that it cannot be flattened to one wording by accident.
impl<T: Display> From<T> for Message {
    fn from(text: T) -> Self {
        Self(vec![MessagePart::Text(redacted(text))])
    }
}

impl From<OptionMention> for Message {
    fn from(option: OptionMention) -> Self {
        Self(vec![MessagePart::Option(option)])
    }
}

impl From<ActionMention> for Message {
    fn from(action: ActionMention) -> Self {
        Self(vec![MessagePart::Action(action)])
    }
}
