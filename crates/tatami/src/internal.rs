//! What the command, the server and the Python package need beyond the public API. It may change in any release.

pub use tatami_curate::{TaskRunner, Workers};
pub use tatami_dataset::{
    EXPLAIN_COLUMN, FILE_COLUMN, FindOptions, Found, Fragment, Projection, ROW_COLUMN, RowId, SCORE_COLUMN,
    SNIPPET_COLUMN,
};
pub use tatami_formats::{
    Categories, JsonRows, JsonValues, TextValues, escape_controls, escape_lines, text_reader, write_compressed, writer,
};
pub use tatami_inspect::{PALETTE_CSS, figures};
pub use tatami_runtime::{DEFAULT_MEMORY, MemoryGate, action, message, option, redact};
#[cfg(feature = "sql")]
pub use tatami_sql::{is_complete, statements};
pub use tatami_storage::{discard_unfinished, set_remote_resources};

pub use crate::convert::spilling_beside;
pub use crate::curate::{check_output, dedupe_on, open_queries, overlap_table};
pub use crate::indexing::{open_for_counts, open_for_request};
pub use crate::lists::read_keys;
pub use crate::request::{IndexChoice, option_from_json};
pub use crate::table::{Table, output_is_input};
pub use crate::typed::{parse_size, split_names};
