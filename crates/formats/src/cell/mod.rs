//! From the text of a value to an Arrow column.

mod column;
pub(crate) mod number;
pub(crate) mod time;

pub(crate) use column::{Column, Spelling, TextBuffer, Values, cast_exactly};
pub use number::DecimalMark;
pub use time::DateOrder;
