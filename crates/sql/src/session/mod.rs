//! A session: its tables, views and settings, and the running of statements.

mod answer;
mod created;
pub(crate) mod engine;
mod groups;
mod operator;
mod sort;
mod spill;
mod statement;
mod windows;

use std::sync::Arc;

pub use answer::Answer;
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::prelude::SessionContext;
pub(crate) use engine::{CATALOG, SCHEMA};
use statement::Purpose;
pub(crate) use statement::{PLANNER_STACK_BYTES, runtime};
use tatami_runtime::{Resources, Result};

use crate::error::FromEngine;
use crate::{Files, Table};

/// Runs statements. Clones share their tables.
#[derive(Clone)]
pub struct Session {
    context: SessionContext,
    files: Arc<dyn Files>,
}

/// What a statement gives.
pub enum Outcome {
    /// Nothing: it has done its work.
    Done,
    /// The rows of a query.
    Rows(Answer),
    /// The rows of a `COPY`, which the caller writes.
    Copy(Answer, CopyTarget),
}

/// Where a `COPY` goes.
#[derive(Clone, Debug)]
pub struct CopyTarget {
    /// What follows `TO`.
    pub name: String,
    /// What follows `STORED AS` or `FORMAT`.
    pub format: Option<String>,
    /// The other options, with the keys in lower case.
    pub options: Vec<(String, String)>,
}

impl Session {
    /// A session with no tables.
    pub fn new(files: Arc<dyn Files>) -> Result<Self> {
        Ok(Self { context: engine::session().ours()?, files })
    }

    /// Runs one statement. A query runs on as its rows are taken, and stops when they are dropped.
    pub fn execute(&self, statement: &str, resources: &Resources) -> Result<Outcome> {
        let (purpose, mut answer) = statement::start(self.clone(), statement.into(), resources.clone())?;
        match purpose {
            Purpose::Query => Ok(Outcome::Rows(answer)),
            Purpose::Copy(target) => Ok(Outcome::Copy(answer, target)),
            Purpose::Effect => answer.try_for_each(|batch| batch.map(drop)).map(|()| Outcome::Done),
            Purpose::Create(name) => self.replace(name, created::keep(answer, resources)?).map(|()| Outcome::Done),
        }
    }

    /// Gives a table a name, which any other of that name loses.
    pub fn register(&self, name: &str, table: Table) -> Result<()> {
        self.replace(name.into(), Arc::new(table))
    }

    fn replace(&self, name: TableReference, table: Arc<dyn TableProvider>) -> Result<()> {
        self.context.deregister_table(name.clone()).ours()?;
        self.context.register_table(name, table).ours().map(drop)
    }
}
