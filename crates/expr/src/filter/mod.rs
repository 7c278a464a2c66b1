//! Filters as the user wrote them, before they meet a schema.

mod builder;
mod display;
mod literal;
mod parse;
mod screen;
mod sql;
mod tokens;

use std::sync::Arc;

pub use builder::{col, matches};
pub use literal::Literal;
pub use parse::escaped_by_backslash;
pub(crate) use screen::Screen;
pub(crate) use sql::SqlCondition;
pub use sql::{Compiled, Outline, SqlEngine, SqlTest, Stability};

/// The longest filter text: 1 MiB.
pub const MAX_FILTER_BYTES: usize = 1 << 20;

/// How deeply parentheses and `NOT` may nest. Chains of `AND` or `OR` count as one level.
pub const MAX_FILTER_DEPTH: usize = 64;

/// How many conditions of a filter may be beyond its own grammar. Each takes a millisecond or so to plan.
pub const MAX_SQL_CONDITIONS: usize = 1000;

/// A SQL boolean expression over one row. It prints as text that parses back to it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Filter(pub(crate) Arc<FilterNode>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FilterNode {
    /// `None` is NULL.
    Constant(Option<bool>),
    Compare(Operand, Comparison, Operand),
    In(Column, Vec<Literal>),
    IsNull(Column),
    Like {
        column: Column,
        pattern: String,
        ignore_case: bool,
    },
    Match(String),
    Screen(Vec<Column>, Screen),
    Sql(Box<SqlCondition>),
    IsTrue(Filter),
    Not(Filter),
    And(Vec<Filter>),
    Or(Vec<Filter>),
}

/// A column, or a field of a struct column, by name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    pub(crate) name: Name,
    pub(crate) fields: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    pub text: String,
    /// A quoted name must match in case too.
    pub quoted: bool,
}

/// One side of a comparison.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// The row's value in a column.
    Column(Column),
    /// The same value for every row.
    Literal(Literal),
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Eq,
    /// `!=`
    Ne,
    /// `<`
    Lt,
    /// `<=`
    Le,
    /// `>`
    Gt,
    /// `>=`
    Ge,
}

impl Comparison {
    /// The operator that says the same with its sides swapped.
    #[must_use]
    pub fn swapped(self) -> Self {
        match self {
            Self::Eq | Self::Ne => self,
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
        }
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Eq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    pub(crate) fn accepts(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Eq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }
}

impl From<FilterNode> for Filter {
    fn from(node: FilterNode) -> Self {
        Self(Arc::new(node))
    }
}

impl Filter {
    /// The names of the columns that it reads, as written, each once.
    pub fn columns(&self) -> Vec<&str> {
        let mut columns: Vec<&String> = Vec::new();
        self.visit(&mut |node| match node {
            FilterNode::In(column, _) | FilterNode::IsNull(column) | FilterNode::Like { column, .. } => {
                columns.push(&column.name.text)
            }
            FilterNode::Screen(tested, _) => columns.extend(tested.iter().map(|column| &column.name.text)),
            FilterNode::Sql(condition) => columns.extend(&condition.outline.names),
            FilterNode::Compare(left, _, right) => {
                columns.extend([left, right].into_iter().filter_map(|side| match side {
                    Operand::Column(column) => Some(&column.name.text),
                    Operand::Literal(_) => None,
                }))
            }
            _ => {}
        });
        let mut seen = foldhash::HashSet::default();
        columns.into_iter().map(String::as_str).filter(|&name| seen.insert(name)).collect()
    }

    /// The filters that this one is the `AND` of.
    pub fn conjuncts(&self) -> Vec<Self> {
        match &*self.0 {
            FilterNode::And(parts) => parts.clone(),
            _ => vec![self.clone()],
        }
    }

    /// The filters that this one is the `OR` of.
    pub fn disjuncts(&self) -> Vec<Self> {
        match &*self.0 {
            FilterNode::Or(parts) => parts.clone(),
            _ => vec![self.clone()],
        }
    }

    /// Whether it prints as `text` does, but for spacing and the case of words that are not in quotes.
    pub fn is_spelled_by(&self, text: &str) -> bool {
        tokens::are_alike(&self.to_string(), text)
    }

    /// Whether it calls `match()`.
    pub fn has_match(&self) -> bool {
        let mut found = false;
        self.visit(&mut |node| match node {
            FilterNode::Match(_) => found = true,
            FilterNode::Sql(condition) => found |= !condition.outline.queries.is_empty(),
            _ => {}
        });
        found
    }

    /// How long its answer for a row holds.
    pub fn stability(&self) -> Stability {
        let mut stability = Stability::Immutable;
        self.visit(&mut |node| {
            if let FilterNode::Sql(condition) = node {
                stability = stability.max(condition.outline.stability);
            }
        });
        stability
    }

    /// Its `LIKE` patterns and `match()` queries, which cost far more than its other conditions.
    pub fn text_searches(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        self.visit(&mut |node| {
            if let FilterNode::Like { pattern: text, .. } | FilterNode::Match(text) = node {
                texts.push(text.as_str());
            }
        });
        texts
    }

    fn visit<'a>(&'a self, visitor: &mut dyn FnMut(&'a FilterNode)) {
        visitor(&self.0);
        match &*self.0 {
            FilterNode::IsTrue(inner) | FilterNode::Not(inner) => inner.visit(visitor),
            FilterNode::And(parts) | FilterNode::Or(parts) => parts.iter().for_each(|part| part.visit(visitor)),
            _ => {}
        }
    }
}
