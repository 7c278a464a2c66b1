//! Gives every filter of the program the rest of SQL.

use tatami_expr::SqlEngine;
use tatami_sql::condition::{compile, outline};

use super::AnyFile;

inventory::submit! {
    SqlEngine { outline, compile: |text, schema, resources| compile(text, schema, &AnyFile, resources) }
}
