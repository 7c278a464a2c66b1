//! Gathers a group's clauses, and dissolves the groups that mean the same without their brackets.

use super::{Occur, QueryNode};

#[derive(Default)]
pub(super) struct GroupBuilder(Vec<(Occur, QueryNode)>);

impl GroupBuilder {
    pub fn push(&mut self, occur: Occur, node: QueryNode) {
        let inner = match node {
            QueryNode::Group(inner) => inner,
            QueryNode::Preferring(preference) if preference.is_relaxed && occur != Occur::Optional => {
                return self.push(occur, preference.first);
            }
            node => return self.0.push((occur, node)),
        };
        let is_union = inner.iter().all(|(occur, _)| *occur == Occur::Optional);
        let has_optional = inner.iter().any(|(occur, _)| *occur == Occur::Optional);
        match occur {
            // This gives `a AND (NOT b)` its plain meaning too.
            Occur::Required if !has_optional => self.0.extend(inner),
            _ if only_excludes(&inner) => {}
            Occur::Optional | Occur::Excluded if is_union => {
                inner.into_iter().for_each(|(_, node)| self.push(occur, node))
            }
            _ => self.0.push((occur, QueryNode::Group(inner))),
        }
    }

    /// Adds an operand of `AND`.
    pub fn push_required(&mut self, operand: Option<(Occur, QueryNode)>) {
        if let Some((occur, node)) = operand {
            self.push(if occur == Occur::Excluded { occur } else { Occur::Required }, node);
        }
    }

    /// Adds operands that were joined by `AND`, as one alternative.
    pub fn push_chain(&mut self, chain: Self) {
        if only_excludes(&chain.0) {
            self.0.extend(chain.0);
        } else {
            self.push(Occur::Optional, chain.into_node());
        }
    }

    /// The group, to be pushed to the one around it. `None` if it has no clause.
    pub fn into_operand(self) -> Option<QueryNode> {
        match only_excludes(&self.0) {
            true if self.0.is_empty() => None,
            true => Some(QueryNode::Group(self.0)),
            false => Some(self.into_node()),
        }
    }

    pub fn into_node(mut self) -> QueryNode {
        if only_excludes(&self.0) {
            QueryNode::NOTHING
        } else if self.0.len() == 1 {
            self.0.swap_remove(0).1
        } else {
            QueryNode::Group(self.0)
        }
    }
}

fn only_excludes(clauses: &[(Occur, QueryNode)]) -> bool {
    clauses.iter().all(|(occur, _)| *occur == Occur::Excluded)
}
