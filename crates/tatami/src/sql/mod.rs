//! SQL over datasets, search results and any input.
//!
//! ```
//! # fn main() -> tatami::Result<()> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("trades.psv");
//! # std::fs::write(&path, "symbol|qty\nAB|2\nAB|3\n")?;
//! use tatami::arrow::array::AsArray;
//! use tatami::arrow::datatypes::Int64Type;
//!
//! let context = tatami::Context::new()?;
//! context.read_csv_opts(&path, '|', true, None)?.register("trades")?;
//! let batches = context.sql("SELECT sum(qty) FROM trades")?.collect::<tatami::Result<Vec<_>>>()?;
//! assert_eq!(batches[0].column(0).as_primitive::<Int64Type>().value(0), 5);
//! # Ok(())
//! # }
//! ```

mod conditions;
mod copy;
mod files;
mod memory;
mod open_sources;

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Schema, SchemaRef};
use files::AnyFile;
use memory::MemoryTable;
use tatami_formats::splayed;
use tatami_sql::datafusion::catalog::TableProvider as _;
use tatami_sql::{Answer, Outcome, Session, statements};
pub use tatami_sql::{Table as TableProvider, bind, datafusion};

use crate::convert::spilling_beside;
use crate::{Dataset, Error, Export, Location, Resources, Result, Rows, locate};

/// A SQL session: its tables and views last from one statement to the next, and clones share them.
///
/// It needs no async runtime, and may be used from inside one.
#[derive(Clone)]
pub struct Context {
    session: Session,
    resources: Resources,
    replaces: bool,
}

/// A table that a [`Context`] has opened.
pub struct Relation {
    context: Context,
    table: TableProvider,
}

impl Context {
    /// A session with no tables, and the default threads and memory.
    pub fn new() -> Result<Self> {
        Ok(Self { session: Session::new(Arc::new(AnyFile))?, resources: Resources::default(), replaces: false })
    }

    /// The same session, working under other resources.
    #[must_use]
    pub fn with_resources(&self, resources: Resources) -> Self {
        Self { resources, ..self.clone() }
    }

    /// The same session, in which `COPY` may, or may not, replace existing files.
    #[must_use]
    pub fn replacing(&self, replaces: bool) -> Self {
        Self { replaces, ..self.clone() }
    }

    /// Runs statements, and streams the rows of the last. If that is no query, there are no rows and no columns.
    pub fn sql(&self, script: &str) -> Result<Rows> {
        let mut last = None;
        for statement in statements(script) {
            last.into_iter().flatten().try_for_each(|batch: Result<_>| batch.map(drop))?;
            last = self.execute(statement)?;
        }
        Ok(last.unwrap_or_else(|| Rows::new(Schema::empty().into(), std::iter::empty())))
    }

    /// Runs one statement. A query gives its rows, and runs on as they are taken.
    pub fn execute(&self, statement: &str) -> Result<Option<Rows>> {
        Ok(self.run(statement)?.map(into_rows))
    }

    /// Runs one query, and writes its rows as `export` says.
    pub fn export(&self, query: &str, export: &Export) -> Result<()> {
        let context = self.with_resources(spilling_beside(&export.output, &self.resources));
        let answer = context
            .run(query)?
            .ok_or_else(|| Error::usage("the last statement gives no rows to write").at(&export.output))?;
        copy::write(answer, export.clone(), None, &context.resources).map(drop)
    }

    /// Makes a dataset the table `name`.
    pub fn register(&self, name: &str, dataset: Dataset) -> Result<()> {
        self.session.register(name, dataset.into())
    }

    /// Makes batches in memory, which all have `schema`, the table `name`.
    pub fn register_batches(&self, name: &str, schema: SchemaRef, batches: Vec<RecordBatch>) -> Result<()> {
        let table = MemoryTable { location: Location::in_memory(name), schema, batches: batches.into() };
        self.session.register(name, TableProvider::of_input(Box::new(table), name.to_owned()))
    }

    /// Opens a CSV file. `types` gives the type of each column, in order; without it they are found from the data.
    pub fn read_csv_opts(
        &self,
        path: impl AsRef<Path>,
        delimiter: char,
        header: bool,
        types: Option<&[DataType]>,
    ) -> Result<Relation> {
        let name = locate(path.as_ref())?.to_string();
        let options = [("delimiter".to_owned(), delimiter.to_string()), ("header".to_owned(), header.to_string())];
        let input = files::open_csv(&name, &options, types, &self.resources)?;
        Ok(Relation { context: self.clone(), table: TableProvider::of_input(input, name) })
    }

    /// Opens a splayed table. Unless it is given, its symbol file is looked for beside it.
    pub fn read_splayed(&self, folder: impl AsRef<Path>, symbols: Option<&Path>) -> Result<Relation> {
        Ok(Relation { context: self.clone(), table: splayed::SplayedTable::splayed(folder.as_ref(), symbols)?.into() })
    }

    /// Opens one table of a partitioned database.
    pub fn read_parted(&self, root: impl AsRef<Path>, table: &str) -> Result<Relation> {
        Ok(Relation { context: self.clone(), table: splayed::SplayedTable::parted(root.as_ref(), table)?.into() })
    }

    fn run(&self, statement: &str) -> Result<Option<Answer>> {
        match self.session.execute(statement, &self.resources)? {
            Outcome::Done => Ok(None),
            Outcome::Rows(answer) => Ok(Some(answer)),
            Outcome::Copy(answer, target) => copy::run(answer, &target, self.replaces, &self.resources).map(|()| None),
        }
    }
}

impl Relation {
    /// The columns.
    pub fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    /// Makes it the table `name` of its context.
    pub fn register(&self, name: &str) -> Result<()> {
        self.context.session.register(name, self.table.clone())
    }

    /// Streams all its rows.
    pub fn rows(&self) -> Result<Rows> {
        let alone = Context::new()?.with_resources(self.context.resources.clone());
        alone.session.register("relation", self.table.clone())?;
        alone.sql("SELECT * FROM relation")
    }
}

fn into_rows(answer: Answer) -> Rows {
    Rows::new(answer.schema().clone(), answer)
}
