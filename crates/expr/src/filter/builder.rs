//! Filters built in Rust.

use std::sync::Arc;

use arrow::array::Array;
use tatami_runtime::Result;

use super::{Column, Comparison, Filter, FilterNode, Literal, Name, Operand};

/// The column of exactly this name.
pub fn col(name: impl Into<String>) -> Column {
    Column { name: Name { text: name.into(), quoted: true }, fields: Vec::new() }
}

/// True for the rows that a search for `query` finds.
pub fn matches(query: impl Into<String>) -> Filter {
    FilterNode::Match(query.into()).into()
}

impl From<Column> for Operand {
    fn from(column: Column) -> Self {
        Self::Column(column)
    }
}

impl<T: Into<Literal>> From<T> for Operand {
    fn from(value: T) -> Self {
        Self::Literal(value.into())
    }
}

impl Column {
    /// A field of this struct column.
    #[must_use]
    pub fn field(mut self, name: impl Into<String>) -> Self {
        self.fields.push(Name { text: name.into(), quoted: true });
        self
    }

    /// Compares with a value or another column.
    pub fn compare(self, comparison: Comparison, other: impl Into<Operand>) -> Filter {
        FilterNode::Compare(self.into(), comparison, other.into()).into()
    }

    /// `self = other`
    pub fn eq(self, other: impl Into<Operand>) -> Filter {
        self.compare(Comparison::Eq, other)
    }

    /// `self != other`
    pub fn ne(self, other: impl Into<Operand>) -> Filter {
        self.compare(Comparison::Ne, other)
    }

    /// `self < other`
    pub fn lt(self, other: impl Into<Operand>) -> Filter {
        self.compare(Comparison::Lt, other)
    }

    /// `self <= other`
    pub fn le(self, other: impl Into<Operand>) -> Filter {
        self.compare(Comparison::Le, other)
    }

    /// `self > other`
    pub fn gt(self, other: impl Into<Operand>) -> Filter {
        self.compare(Comparison::Gt, other)
    }

    /// `self >= other`
    pub fn ge(self, other: impl Into<Operand>) -> Filter {
        self.compare(Comparison::Ge, other)
    }

    /// `self BETWEEN low AND high`, both ends included.
    pub fn between(self, low: impl Into<Operand>, high: impl Into<Operand>) -> Filter {
        self.clone().ge(low).and(self.le(high))
    }

    /// `self IN (values)`. With no values it is false.
    pub fn is_in(self, values: impl IntoIterator<Item = impl Into<Literal>>) -> Filter {
        let values: Vec<Literal> = values.into_iter().map(Into::into).collect();
        FilterNode::In(self, values).into()
    }

    /// `self IN (values)`, for an array of any type that has an order.
    pub fn is_in_array(self, values: &dyn Array) -> Result<Filter> {
        Ok(FilterNode::In(self, Literal::from_array(values)?).into())
    }

    /// `self IS NULL`
    pub fn is_null(self) -> Filter {
        FilterNode::IsNull(self).into()
    }

    /// `self IS NOT NULL`
    pub fn is_not_null(self) -> Filter {
        self.is_null().not()
    }

    /// `self LIKE pattern`: `%` is any text, `_` one character, and `\` takes the next character as it is.
    pub fn like(self, pattern: impl Into<String>) -> Filter {
        FilterNode::Like { column: self, pattern: pattern.into(), ignore_case: false }.into()
    }

    /// [`Column::like`], whatever the case.
    pub fn ilike(self, pattern: impl Into<String>) -> Filter {
        FilterNode::Like { column: self, pattern: pattern.into(), ignore_case: true }.into()
    }
}

impl Filter {
    /// `TRUE`, `FALSE`, or for `None`, `NULL`.
    pub fn constant(value: Option<bool>) -> Self {
        FilterNode::Constant(value).into()
    }

    /// `self AND other`
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        let parts = |filter: Self| match Arc::unwrap_or_clone(filter.0) {
            FilterNode::And(parts) => parts,
            node => vec![node.into()],
        };
        FilterNode::And(joined(parts(self), parts(other))).into()
    }

    /// `self OR other`
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        let parts = |filter: Self| match Arc::unwrap_or_clone(filter.0) {
            FilterNode::Or(parts) => parts,
            node => vec![node.into()],
        };
        FilterNode::Or(joined(parts(self), parts(other))).into()
    }

    /// `NOT self`, which is NULL where `self` is.
    #[must_use]
    #[expect(clippy::should_implement_trait, reason = "it chains like `and` and `or`, with no trait to import")]
    pub fn not(self) -> Self {
        match &*self.0 {
            FilterNode::Not(inner) => inner.clone(),
            _ => FilterNode::Not(self).into(),
        }
    }

    /// `self IS TRUE`, which is never NULL.
    #[must_use]
    pub fn is_true(self) -> Self {
        FilterNode::IsTrue(self).into()
    }
}

fn joined(mut first: Vec<Filter>, second: Vec<Filter>) -> Vec<Filter> {
    first.extend(second);
    first
}
