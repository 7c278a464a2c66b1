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
use test::ValueTest;
pub use verdict::{Evidence, Verdict};

use crate::filter::Screen;
use crate::{ColumnPath, Comparison, SqlTest};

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
    Column(BoundColumn, ValueTest),
    Columns(BoundColumn, Comparison, BoundColumn),
    /// The slot of a `match()`.
    Match(usize),
    Screen(Vec<BoundColumn>, Screen),
    /// The columns that it reads, and the slots of its `match()` calls.
    Sql(Vec<BoundColumn>, Vec<usize>, SqlTest),
    /// Wherever the inner condition does not hold, nulls included.
    Complement(Arc<Condition>),
    All(Vec<Arc<Condition>>),
    Any(Vec<Arc<Condition>>),
}

#[derive(Clone, Debug)]
struct BoundColumn {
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
            Condition::Screen(targets, _) | Condition::Sql(targets, ..) => {
                paths.extend(targets.iter().map(|target| &target.path))
            }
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
            if let Condition::Column(target, ValueTest::OneOf { set, negated: false }) = condition {
                probes.push((&target.path, set.hashes()));
            }
        });
        probes
    }

    /// The queries of its `match()` calls. A query's place here is its slot.
    pub fn matches(&self) -> &[String] {
        &self.matches
    }

    /// Whether SQL evaluates some of it. That may be slow, and may fail on rows that other conditions rule out.
    pub fn has_sql(&self) -> bool {
        self.root.has_sql()
    }

    /// The predicates that this one is the `AND` of. They keep its slots.
    pub fn conjuncts(&self) -> Vec<Self> {
        match &*self.root {
            Condition::All(parts) => parts.iter().map(|part| Self { root: part.clone(), ..self.clone() }).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The predicates that this one is the `OR` of. They keep its slots.
    pub fn disjuncts(&self) -> Vec<Self> {
        match &*self.root {
            Condition::Any(parts) => parts.iter().map(|part| Self { root: part.clone(), ..self.clone() }).collect(),
            _ => vec![self.clone()],
        }
    }

    /// The `AND` of some [conjuncts](Predicate::conjuncts) of one predicate; `None` if there are none.
    pub fn all_of(conjuncts: Vec<Self>) -> Option<Self> {
        let first = conjuncts.first()?.clone();
        let parts = conjuncts.into_iter().map(|conjunct| conjunct.root).collect();
        Some(Self { root: Condition::All(parts).into(), ..first })
    }

    /// The same predicate, for a schema that has each of its columns at another index and in the same type.
    /// Lists of values are shared, not copied.
    #[must_use]
    pub fn with_columns_at(&self, index: &dyn Fn(usize) -> usize) -> Self {
        if self.columns().into_iter().all(|column| index(column) == column) {
            return self.clone();
        }
        Self { root: self.root.with_columns_at(index), ..self.clone() }
    }
}

impl Condition {
    fn with_columns_at(&self, index: &dyn Fn(usize) -> usize) -> Arc<Self> {
        let moved = |target: &BoundColumn| {
            let mut target = target.clone();
            target.path.column = index(target.path.column);
            target
        };
        let each = |parts: &[Arc<Self>]| parts.iter().map(|part| part.with_columns_at(index)).collect();
        Arc::new(match self {
            Self::Constant(value) => Self::Constant(*value),
            Self::Column(target, test) => Self::Column(moved(target), test.clone()),
            Self::Columns(left, comparison, right) => Self::Columns(moved(left), *comparison, moved(right)),
            Self::Match(slot) => Self::Match(*slot),
            Self::Screen(targets, screen) => Self::Screen(targets.iter().map(moved).collect(), screen.clone()),
            Self::Sql(targets, slots, test) => {
                Self::Sql(targets.iter().map(moved).collect(), slots.clone(), test.clone())
            }
            Self::Complement(inner) => Self::Complement(inner.with_columns_at(index)),
            Self::All(parts) => Self::All(each(parts)),
            Self::Any(parts) => Self::Any(each(parts)),
        })
    }

    fn has_sql(&self) -> bool {
        let mut found = false;
        self.visit(&mut |condition| found |= matches!(condition, Self::Sql(..)));
        found
    }

    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a Self)) {
        visitor(self);
        match self {
            Self::Complement(inner) => inner.visit(visitor),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.visit(visitor)),
            _ => {}
        }
    }
}
