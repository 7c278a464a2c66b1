//! Filters bound to a schema.
//!
//! Binding pushes `NOT` down to the tests, each of which fails on a null. What is left asks only whether the filter is
//! TRUE, so that three-valued logic needs one bitmap.

mod bind;
mod columns;
mod evaluate;
mod kernels;
mod test;
mod verdict;

use std::sync::Arc;

use arrow::datatypes::DataType;
use tatami_runtime::Cancel;
use test::Test;
pub use verdict::{Evidence, Verdict};

use crate::filter::Screen;
use crate::{ColumnPath, Comparison};

/// A [`Filter`](crate::Filter) that knows its columns and their types.
#[derive(Clone, Debug)]
pub struct Predicate {
    root: Arc<Condition>,
    matches: Arc<[String]>,
    cancel: Cancel,
}

#[derive(Debug)]
enum Condition {
    Constant(bool),
    Column(Target, Test),
    Columns(Target, Comparison, Target),
    /// The slot of a `match()`.
    Match(usize),
    Screen(Vec<Target>, Screen),
    /// Wherever the inner condition does not hold, nulls included.
    Complement(Arc<Condition>),
    All(Vec<Arc<Condition>>),
    Any(Vec<Arc<Condition>>),
}

#[derive(Clone, Debug)]
struct Target {
    path: ColumnPath,
    data_type: DataType,
}

impl Predicate {
    /// The same predicate, whose evaluation `cancel` stops.
    #[must_use]
    pub fn with_cancel(self, cancel: &Cancel) -> Self {
        Self { cancel: cancel.clone(), ..self }
    }

    /// The columns that it reads, in schema order.
    pub fn columns(&self) -> Vec<usize> {
        let mut columns: Vec<usize> = self.paths().iter().map(|path| path.column).collect();
        columns.dedup();
        columns
    }

    /// The columns and struct fields whose bounds [`Predicate::test`] may ask for, in order.
    pub fn paths(&self) -> Vec<&ColumnPath> {
        let mut paths = Vec::new();
        self.root.visit(&mut |condition| match condition {
            Condition::Column(target, _) => paths.push(&target.path),
            Condition::Columns(left, _, right) => paths.extend([&left.path, &right.path]),
            Condition::Screen(targets, _) => paths.extend(targets.iter().map(|target| &target.path)),
            _ => {}
        });
        paths.sort_unstable();
        paths.dedup();
        paths
    }

    /// The hashes that [`Predicate::test`] may look for in bloom filters, so that those can be fetched beforehand.
    pub fn probes(&self) -> Vec<(&ColumnPath, &[u64])> {
        let mut probes = Vec::new();
        self.root.visit(&mut |condition| {
            if let Condition::Column(target, Test::OneOf { set, negated: false }) = condition {
                probes.push((&target.path, set.hashes()));
            }
        });
        probes
    }

    /// The queries of its `match()` calls. A query's place here is its slot.
    pub fn matches(&self) -> &[String] {
        &self.matches
    }

    /// The predicates that this one is the `AND` of. They keep its slots.
    pub fn conjuncts(&self) -> Vec<Self> {
        match &*self.root {
            Condition::All(parts) => parts.iter().map(|part| Self { root: part.clone(), ..self.clone() }).collect(),
            _ => vec![self.clone()],
        }
    }
}

impl Condition {
    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Self)) {
        visitor(self);
        match self {
            Self::Complement(inner) => inner.visit(visitor),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.visit(visitor)),
            _ => {}
        }
    }
}
