//! Conditions beyond the filter's own grammar, which the program's SQL engine evaluates.
//!
//! The engine lies above this crate, yet filters are parsed and bound below it, with no session at hand. So a crate
//! that has one registers it as it is linked, with `inventory::submit!`. Without one, such conditions are refused.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{FieldRef, Schema};
use tatami_runtime::{Resources, Result, fork};

use super::Filter;

/// What filters need of a SQL engine.
pub struct SqlEngine {
    /// Checks the syntax of a condition.
    pub outline: fn(&str) -> Result<Outline>,
    /// Prepares a condition for the columns of a schema, and runs its subqueries.
    pub compile: fn(&str, &Schema, &Resources) -> Result<Compiled>,
}

inventory::collect!(SqlEngine);

impl SqlEngine {
    pub(crate) fn linked() -> Option<&'static Self> {
        inventory::iter::<Self>().next()
    }
}

/// What the text of a condition tells.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The names in it that may be columns.
    pub names: Vec<String>,
    /// The queries of its `match()` calls.
    pub queries: Vec<String>,
    /// What its answer depends on.
    pub stability: Stability,
}

/// How long a filter's answer for a row holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stability {
    /// For ever: it reads nothing but the row.
    #[default]
    Immutable,
    /// For as long as this filter lives: it reads the clock or other tables, when it is first bound.
    Stable,
    /// Not at all: it draws random numbers.
    Volatile,
}

/// A condition that is ready for rows.
#[derive(Clone)]
pub enum Compiled {
    /// It came down to the filter's own grammar, and so can skip rows unread.
    Basic(Filter),
    /// It has to be evaluated.
    Test {
        /// The exact names of the columns that it reads.
        columns: Vec<String>,
        /// The queries of its `match()` calls.
        queries: Vec<String>,
        /// It is given those columns, and then the rows of each query as booleans.
        test: SqlTest,
    },
}

/// Gives the rows for which a condition is TRUE, from its columns in any encoding and the number of rows.
#[derive(Clone)]
pub struct SqlTest(pub Arc<TestFunction>);

type TestFunction = dyn Fn(&[ArrayRef], usize) -> Result<BooleanBuffer> + Send + Sync;

impl fmt::Debug for SqlTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SqlTest")
    }
}

/// One condition, with no `AND`, `OR` or `NOT` at its top. It equals any of the same text.
#[derive(Clone)]
pub(crate) struct SqlCondition {
    pub text: String,
    pub outline: Outline,
    /// What it is in the filter's own grammar. That is tried first, but compares fewer types than SQL does.
    pub basic: Option<Filter>,
    engine: &'static SqlEngine,
    /// A job binds its filter many times, and a subquery must run once.
    compiled: Arc<fork::Mutex<Vec<(Binding, Compiled)>>>,
}

/// All that compiling depends on.
#[derive(PartialEq)]
struct Binding {
    negated: bool,
    columns: Vec<FieldRef>,
}

impl SqlCondition {
    pub fn new(engine: &'static SqlEngine, text: String, outline: Outline, basic: Option<Filter>) -> Self {
        Self { text, outline, basic, engine, compiled: Arc::default() }
    }

    /// The condition, or if `negated` its `NOT`, for the columns of `schema`.
    pub fn compile(&self, schema: &Schema, negated: bool, resources: &Resources) -> Result<Compiled> {
        let names: Vec<String> = self.outline.names.iter().map(|name| name.to_lowercase()).collect();
        let named = schema.fields().iter().filter(|field| names.contains(&field.name().to_lowercase()));
        let binding = Binding { negated, columns: named.cloned().collect() };
        let find = |all: &[(Binding, Compiled)]| {
            all.iter().find(|(known, _)| *known == binding).map(|(_, compiled)| compiled.clone())
        };
        if let Some(compiled) = find(&self.compiled.lock()) {
            return Ok(compiled);
        }
        let text = if negated { format!("NOT ({})", self.text) } else { self.text.clone() };
        // The lock is not held meanwhile, since a fork would wait for it.
        let compiled = (self.engine.compile)(&text, schema, resources)?;
        let mut all = self.compiled.lock();
        if let Some(earlier) = find(&all) {
            return Ok(earlier);
        }
        all.push((binding, compiled.clone()));
        Ok(compiled)
    }
}

impl PartialEq for SqlCondition {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for SqlCondition {}

impl Hash for SqlCondition {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl fmt::Debug for SqlCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SqlCondition").field(&self.text).finish()
    }
}
