//! Filters as text that parses back to the same filter.

use std::fmt::{Display, Formatter, Result};

use super::{Column, Comparison, Filter, FilterNode, Literal, Name, Operand};

impl Display for Filter {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match &*self.0 {
            FilterNode::Constant(value) => Literal::from(*value).fmt(f),
            FilterNode::Compare(left, comparison, right) => write!(f, "{left} {comparison} {right}"),
            FilterNode::In(column, values) => {
                write!(f, "{column} IN (")?;
                separated(f, values, ", ")?;
                f.write_str(")")
            }
            FilterNode::IsNull(column) => write!(f, "{column} IS NULL"),
            FilterNode::Like { column, pattern, ignore_case } => {
                write!(f, "{column} {} {}", if *ignore_case { "ILIKE" } else { "LIKE" }, Quoted(pattern))
            }
            FilterNode::Match(query) => write!(f, "match({})", Quoted(query)),
            FilterNode::Screen(..) => f.write_str("TRUE"),
            FilterNode::Sql(condition) => f.write_str(&condition.text),
            FilterNode::IsTrue(inner) => write!(f, "({inner}) IS TRUE"),
            FilterNode::Not(inner) => write!(f, "NOT {}", Grouped(inner)),
            FilterNode::And(parts) => separated(f, parts.iter().map(Grouped), " AND "),
            FilterNode::Or(parts) => separated(f, parts, " OR "),
        }
    }
}

fn separated(f: &mut Formatter<'_>, items: impl IntoIterator<Item = impl Display>, separator: &str) -> Result {
    items.into_iter().enumerate().try_for_each(|(i, item)| write!(f, "{}{item}", if i == 0 { "" } else { separator }))
}

struct Grouped<'a>(&'a Filter);

impl Display for Grouped<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if matches!(*self.0.0, FilterNode::And(_) | FilterNode::Or(_)) {
            write!(f, "({})", self.0)
        } else {
            self.0.fmt(f)
        }
    }
}

struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "'{}'", self.0.replace('\'', "''"))
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Number(text) => text.fmt(f),
            Self::Text(text) => Quoted(text).fmt(f),
            Self::Bytes(bytes) => {
                f.write_str("X'")?;
                bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}"))?;
                f.write_str("'")
            }
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Column(column) => column.fmt(f),
            Self::Literal(literal) => literal.fmt(f),
        }
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        separated(f, [&self.name].into_iter().chain(&self.fields), ".")
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if self.quoted { write!(f, "\"{}\"", self.text.replace('"', "\"\"")) } else { self.text.fmt(f) }
    }
}

impl Display for Comparison {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::Eq => "=",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
        })
    }
}
