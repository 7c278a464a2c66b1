//! SQL, on DataFusion, over datasets, search results, other formats and splayed tables.
//!
//! A [`Session`] runs one statement at a time and needs no async runtime. A statement passes through:
//!
//! 1. `syntax`, which opens the files and table functions that it names;
//! 2. `plan`, which gives comparisons the meaning that they have in a filter, mends what DataFusion would get wrong,
//!    and makes the result's order independent of threads;
//! 3. `scan`, the tables, to which columns, filters and limits are pushed down.
//!
//! `functions` adds scalar functions, and `condition` lends all of SQL to filters.
//!
//! A *mend* is code that is here only because DataFusion, by itself, gives a wrong answer or none. Each names its
//! tests, which are in `crates/tatami/tests/library/sql/mends`. They run plain DataFusion beside tatami, and fail once
//! the two agree, which is when the mend can be deleted.
//!
//! DataFusion has no object store here, so it cannot read or write a file by itself. Inputs are opened through
//! [`Files`], and the rows of a `COPY` are handed back to the caller to write.

pub mod condition;
mod error;
mod files;
mod functions;
mod plan;
mod scan;
mod session;
mod syntax;

pub use datafusion;
pub use files::{BatchStream, Files, Input, Opened};
pub use scan::Table;
pub use session::{Answer, CopyTarget, Outcome, Session};
pub use syntax::{MAX_EXPRESSION_DEPTH, MAX_STATEMENT_BYTES, bind, is_complete, statements};
