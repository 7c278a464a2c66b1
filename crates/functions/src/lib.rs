//! The kernels of the functions that tatami adds to SQL. Each takes a column, and gives null for a null.
//!
//! They are apart from `tatami-sql`, which is compiled for size, and know nothing of DataFusion.
//!
//! ```
//! use arrow::array::{AsArray, StringArray};
//!
//! let urls = StringArray::from(vec!["https://news.example.co.uk/today"]);
//! assert_eq!(tatami_functions::url_domain(&urls)?.as_string::<i32>().value(0), "example.co.uk");
//! # Ok::<(), tatami_runtime::Error>(())
//! ```

mod column;
mod extract;
mod hashes;
mod language;
#[expect(clippy::cast_possible_truncation, reason = "a text has at most MAX_TEXT_BYTES, and hashes are cut on purpose")]
mod quality;
mod text;
mod urls;
#[expect(clippy::cast_possible_truncation, reason = "a text has at most MAX_TEXT_BYTES, and hashes are cut on purpose")]
mod words;

pub use extract::regexp_extract;
pub use hashes::{hash, md5, sha256};
pub use language::language;
pub use text::{MAX_TEXT_BYTES, quality, quality_fields, word_count};
pub use urls::{url_domain, url_host};
