//! From the text of a value to an Arrow column.

mod column;
mod fit;
pub(crate) mod number;
pub(crate) mod time;

pub(crate) use column::{ColumnBuilder, Spelling, TypedValues, cast_exactly};
pub(crate) use fit::Fit;
pub use number::DecimalMark;
pub use time::DateOrder;
