//! From names and literals to positions and typed tests.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::datatypes::Schema;
use tatami_runtime::{Cancel, Error, Place, Resources, Result};

use super::{BoundColumn, Condition, Predicate, ValueTest};
use crate::filter::{FilterNode, SqlCondition};
use crate::value::{Type, TypeClass, compare_numbers};
use crate::{Column, ColumnPath, Comparison, Compiled, Filter, Literal, MAX_FILTER_DEPTH, Operand, col};

/// A level of parentheses holds an `OR`, an `AND`, and a negated `IS FALSE` of a `NOT BETWEEN` at most.
const MAX_NODE_DEPTH: usize = 8 * MAX_FILTER_DEPTH;

impl Filter {
    /// Finds the columns in `schema`, and reads the literals as their types.
    pub fn bind(&self, schema: &Schema) -> Result<Predicate> {
        self.bind_with(schema, None)
    }

    /// The same, with the resources under which its subqueries run, if they have not yet.
    pub fn bind_under(&self, schema: &Schema, resources: &Resources) -> Result<Predicate> {
        self.bind_with(schema, Some(resources))
    }

    fn bind_with(&self, schema: &Schema, resources: Option<&Resources>) -> Result<Predicate> {
        let mut binder = Binder { schema, resources, matches: Vec::new() };
        let root = binder.bind(self, false, 0)?.into();
        Ok(Predicate { root, matches: binder.matches.into(), cancel: Cancel::default() })
    }
}

struct Binder<'a> {
    schema: &'a Schema,
    resources: Option<&'a Resources>,
    matches: Vec<String>,
}

impl Binder<'_> {
    /// The condition under which `filter` is TRUE, or if `negated`, FALSE.
    fn bind(&mut self, filter: &Filter, negated: bool, depth: usize) -> Result<Condition> {
        if depth > MAX_NODE_DEPTH {
            return Err(Error::limit("the filter nests too deeply"));
        }
        match &*filter.0 {
            FilterNode::Not(inner) => self.bind(inner, !negated, depth + 1),
            FilterNode::IsTrue(inner) => Ok(complement_if(negated, self.bind(inner, false, depth + 1)?)),
            FilterNode::And(parts) | FilterNode::Or(parts) => {
                let mut bound = Vec::with_capacity(parts.len());
                for part in parts {
                    bound.push(self.bind(part, negated, depth + 1)?);
                }
                Ok(if matches!(*filter.0, FilterNode::And(_)) != negated { all(bound) } else { any(bound) })
            }
            leaf => self.bind_leaf(leaf, negated),
        }
    }

    fn bind_sql(&mut self, condition: &SqlCondition, negated: bool) -> Result<Condition> {
        let basic_error = match condition.basic.as_ref().map(|basic| self.bind(basic, negated, 0)) {
            Some(Ok(bound)) => return Ok(bound),
            Some(Err(error)) => Some(error),
            None => None,
        };
        let compiled = condition.compile(self.schema, negated, &self.resources.cloned().unwrap_or_default());
        match compiled.map_err(|error| basic_error.unwrap_or(error))? {
            Compiled::Basic(filter) => self.bind(&filter, false, 0),
            Compiled::Test { columns, queries, test } => {
                let targets = columns.iter().map(|name| self.target(&col(name))).collect::<Result<_>>()?;
                Ok(Condition::Sql(targets, queries.iter().map(|query| self.slot(query)).collect(), test))
            }
        }
    }

    fn slot(&mut self, query: &str) -> usize {
        self.matches.iter().position(|known| known == query).unwrap_or_else(|| {
            self.matches.push(query.to_owned());
            self.matches.len() - 1
        })
    }

    fn bind_leaf(&mut self, leaf: &FilterNode, negated: bool) -> Result<Condition> {
        match leaf {
            FilterNode::Constant(value) => Ok(Condition::Constant(*value == Some(!negated))),
            FilterNode::Compare(left, comparison, right) => {
                self.compare(left, if negated { comparison.negated() } else { *comparison }, right)
            }
            FilterNode::In(column, values) if values.is_empty() => {
                self.target(column).map(|_| Condition::Constant(negated))
            }
            FilterNode::In(column, values) => {
                let known = values.iter().filter(|&value| *value != Literal::Null);
                let condition = self.test(column, |of| ValueTest::one_of(of, known, negated))?;
                Ok(if negated && values.contains(&Literal::Null) { Condition::Constant(false) } else { condition })
            }
            FilterNode::IsNull(column) => {
                Ok(complement_if(!negated, Condition::Column(self.target(column)?, ValueTest::Present)))
            }
            FilterNode::Like { column, pattern, ignore_case } => {
                self.test(column, |of| ValueTest::like(of, pattern, *ignore_case, negated))
            }
            FilterNode::Match(query) => Ok(complement_if(negated, Condition::Match(self.slot(query)))),
            FilterNode::Sql(condition) => self.bind_sql(condition, negated),
            FilterNode::Screen(columns, screen) => {
                let targets = columns.iter().map(|column| self.target(column)).collect::<Result<_>>()?;
                Ok(complement_if(negated, Condition::Screen(targets, screen.clone())))
            }
            FilterNode::Not(_) | FilterNode::IsTrue(_) | FilterNode::And(_) | FilterNode::Or(_) => {
                Err(Error::internal("not a leaf"))
            }
        }
    }

    fn compare(&self, left: &Operand, comparison: Comparison, right: &Operand) -> Result<Condition> {
        match (left, right) {
            (Operand::Column(column), Operand::Literal(Literal::Null)) => {
                self.target(column).map(|_| Condition::Constant(false))
            }
            (Operand::Column(column), Operand::Literal(literal)) => {
                self.test(column, |of| ValueTest::compare(of, comparison, literal))
            }
            (Operand::Literal(_), Operand::Column(_)) => self.compare(right, comparison.swapped(), left),
            (Operand::Literal(left), Operand::Literal(right)) => {
                Ok(Condition::Constant(order_of(left, right)?.is_some_and(|order| comparison.accepts(order))))
            }
            (Operand::Column(left_name), Operand::Column(right_name)) => {
                let left = self.target(left_name)?;
                let right = self.target(right_name).map_err(|error| match right_name.name.quoted {
                    false if right_name.fields.is_empty() => error.and_hint("text values go in single quotes"),
                    _ => error,
                })?;
                match (ordered(left_name, &left)?.kind, ordered(right_name, &right)?.kind) {
                    (TypeClass::Null, _) | (_, TypeClass::Null) => Ok(Condition::Constant(false)),
                    (a, b) if a == b => Ok(Condition::Columns(left, comparison, right)),
                    _ => Err(Error::usage(format_args!(
                        "{left_name} has type {} and {right_name} has type {}, so they cannot be compared",
                        left.data_type, right.data_type
                    ))),
                }
            }
        }
    }

    fn test(&self, column: &Column, make: impl FnOnce(&Type) -> Result<ValueTest>) -> Result<Condition> {
        let target = self.target(column)?;
        let of = ordered(column, &target)?;
        if of.kind == TypeClass::Null {
            return Ok(Condition::Constant(false));
        }
        let test = make(&of).map_err(|error| error.at(Place::ColumnPath(column.to_string())))?;
        Ok(Condition::Column(target, test))
    }

    fn target(&self, column: &Column) -> Result<BoundColumn> {
        let (path, data_type) = ColumnPath::resolve(column, self.schema.fields())?;
        Ok(BoundColumn { path, data_type: data_type.clone() })
    }
}

fn ordered<'a>(column: &Column, target: &'a BoundColumn) -> Result<Type<'a>> {
    Type::ordered(&target.data_type).map_err(|error| {
        error
            .at(Place::ColumnPath(column.to_string()))
            .with_hint("a filter can test it with IS NULL, or compare a struct's fields")
            .and_hint("SQL has functions for lists and maps, such as array_has(list, value)")
    })
}

/// `None` if either is NULL.
fn order_of(left: &Literal, right: &Literal) -> Result<Option<Ordering>> {
    let order = match (left, right) {
        (Literal::Null, _) | (_, Literal::Null) => return Ok(None),
        (Literal::Boolean(left), Literal::Boolean(right)) => Some(left.cmp(right)),
        (Literal::Text(left), Literal::Text(right)) => Some(left.cmp(right)),
        (Literal::Bytes(left), Literal::Bytes(right)) => Some(left.cmp(right)),
        _ => compare_numbers(&left.to_string(), &right.to_string()),
    };
    order.map(Some).ok_or_else(|| {
        Error::usage(format_args!("{:.80} cannot be compared with {:.80}", left.to_string(), right.to_string()))
            .with_hint("a column's name goes in double quotes or none; single quotes make text")
    })
}

fn complement_if(negated: bool, condition: Condition) -> Condition {
    if negated { Condition::Complement(condition.into()) } else { condition }
}

fn all(parts: Vec<Condition>) -> Condition {
    let mut merged: Vec<Arc<Condition>> = Vec::with_capacity(parts.len());
    for part in parts {
        if let (Some(last), Condition::Column(target, test)) = (merged.last_mut(), &part)
            && let Condition::Column(last_target, last_test) = &**last
            && last_target.path == target.path
            && let Some(both) = last_test.intersection(test)
        {
            *last = Condition::Column(target.clone(), both).into();
        } else if let Condition::All(inner) = part {
            merged.extend(inner);
        } else {
            merged.push(part.into());
        }
    }
    Condition::All(merged)
}

fn any(parts: Vec<Condition>) -> Condition {
    Condition::Any(parts.into_iter().map(Arc::new).collect())
}
