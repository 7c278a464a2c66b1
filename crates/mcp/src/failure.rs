//! An error, as the text that an agent is given.

use tatami::{ActionMention, Error, ErrorKind, OptionMention, Wording};

use crate::budget::start_of;

/// An agent has only the arguments of its tools. It can run no command, and has no use for a file's name.
struct AgentWording;

impl Wording for AgentWording {
    fn option(&self, option: &OptionMention) -> Option<String> {
        Some(option.name.to_owned())
    }

    fn action(&self, _: &ActionMention) -> Option<String> {
        None
    }

    fn shows_files(&self) -> bool {
        false
    }
}

pub fn stopped() -> Error {
    Error::new(ErrorKind::Cancelled, "the time limit passed").with_hint("ask for less, or narrow the rows with where")
}

/// A message may repeat a long argument, so it too is kept within the `budget`.
pub fn text(error: Error, budget: usize) -> String {
    let error = if error.kind() == ErrorKind::Cancelled { stopped() } else { error };
    let spelled = error.spell(&AgentWording);
    let text = match spelled.hint {
        Some(hint) => format!("error: {}\nhint: {hint}", spelled.message),
        None => format!("error: {}", spelled.message),
    };
    start_of(&text, budget).to_owned()
}
