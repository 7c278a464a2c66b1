//! Opens the files and table functions in a statement, and stands in for them while it is planned.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{DataType, Fields, SchemaRef};
use datafusion::catalog::TableProvider;
use datafusion::common::TableReference;
use datafusion::datasource::provider_as_source;
use datafusion::logical_expr::LogicalPlanBuilder;
use datafusion::logical_expr::planner::{PlannedRelation, RelationPlanner, RelationPlannerContext, RelationPlanning};
use datafusion::prelude::SessionContext;
use datafusion::sql::planner::object_name_to_table_reference;
use datafusion::sql::sqlparser::ast::{
    ExceptSelectItem, Ident, ObjectName, Query, Select, SelectItem, SelectItemQualifiedWildcardKind, Statement,
    TableAlias, TableFactor, TableFunctionArgs, TableWithJoins, VisitorMut,
};
use tatami_dataset::Dataset;
use tatami_formats::splayed;
use tatami_runtime::{Action, Error, Resources, Result, action, message, redact};

use super::names::Mentioned;
use super::{flow, functions, using, visit};
use crate::error::EngineResult;
use crate::scan::TableSource;
use crate::{Files, Opened, Table};

/// The tables of one statement.
pub(crate) struct OpenTables<'a> {
    files: &'a dyn Files,
    session: &'a SessionContext,
    resources: &'a Resources,
    mentioned: BTreeSet<String>,
    /// By the text that names them, which becomes their name in the statement.
    opened: HashMap<String, Arc<Table>>,
    registered: Vec<Arc<dyn TableProvider>>,
    /// The names that `WITH` gives, in lower case. They hide registered tables.
    defined: BTreeSet<String>,
    /// For each text that a plan shows, the tables that it stands for: their whole text, and their arguments.
    shown_as: HashMap<String, Vec<(String, Option<TableFunctionArgs>)>>,
}

impl<'a> OpenTables<'a> {
    pub fn new(files: &'a dyn Files, session: &'a SessionContext, resources: &'a Resources) -> Self {
        let (mentioned, opened, registered, defined) = Default::default();
        Self { files, session, resources, mentioned, opened, registered, defined, shown_as: HashMap::new() }
    }

    pub fn into_planner(self) -> Arc<dyn RelationPlanner> {
        Arc::new(Planner(self.opened))
    }

    pub(super) fn open_all(&mut self, tree: &mut Statement, mentioned: &Mentioned) -> Result<()> {
        self.mentioned.clone_from(&mentioned.names);
        visit(tree, self)
    }

    /// The names of all their columns and struct fields.
    pub(super) fn column_names(&self) -> BTreeSet<String> {
        fn add(fields: &Fields, names: &mut BTreeSet<String>) {
            for field in fields {
                names.insert(field.name().clone());
                if let DataType::Struct(inner) = field.data_type() {
                    add(inner, names);
                }
            }
        }
        let mut names = BTreeSet::new();
        self.schemas().for_each(|schema| add(schema.fields(), &mut names));
        names
    }

    /// The name of each of their struct columns with that of each of its fields, in lower case.
    pub(super) fn struct_fields(&self) -> BTreeSet<(String, String)> {
        let mut pairs = BTreeSet::new();
        for schema in self.schemas() {
            for column in schema.fields() {
                if let DataType::Struct(fields) = column.data_type() {
                    pairs
                        .extend(fields.iter().map(|field| (column.name().to_lowercase(), field.name().to_lowercase())));
                }
            }
        }
        pairs
    }

    fn schemas(&self) -> impl Iterator<Item = SchemaRef> {
        self.opened.values().map(|table| table.schema()).chain(self.registered.iter().map(|table| table.schema()))
    }

    fn open_joined(&mut self, from: &mut TableWithJoins, found: &mut Vec<(Ident, Arc<Table>)>) -> Result<()> {
        for factor in std::iter::once(&mut from.relation).chain(from.joins.iter_mut().map(|join| &mut join.relation)) {
            match factor {
                TableFactor::NestedJoin { table_with_joins, .. } => self.open_joined(table_with_joins, found)?,
                _ => found.extend(self.open(factor)?),
            }
        }
        Ok(())
    }

    /// Gives the table's alias too.
    fn open(&mut self, factor: &mut TableFactor) -> Result<Option<(Ident, Arc<Table>)>> {
        let TableFactor::Table { name, args, alias, .. } = factor else { return Ok(None) };
        let [part] = &name.0[..] else { return Ok(None) };
        let Some(ident) = part.as_ident() else { return Ok(None) };
        let (key, short_name) = match args {
            Some(args) => {
                let args: Vec<_> = args.args.iter().map(ToString::to_string).collect();
                (format!("{}({})", ident.value.to_lowercase(), args.join(", ")), Ident::new(ident.value.to_lowercase()))
            }
            None if is_path(ident) => {
                (format!("'{}'", ident.value), Ident::new(stem(&redact(&ident.value)).to_lowercase()))
            }
            None => {
                let Some(table) = self.registered_with_more_columns(name)? else { return Ok(None) };
                let key = format!("table {ident}");
                self.opened.entry(key.clone()).or_insert_with(|| table.into());
                (key, ident.clone())
            }
        };
        let key = self.name_in_plans(key, args.clone());
        if !self.opened.contains_key(&key) {
            let source = match args {
                Some(args) => {
                    let named = |name: &str| self.registered_dataset(name);
                    functions::call(&short_name.value, &args.args, &named, self.files, self.resources)?
                }
                None => Some(self.open_path(&ident.value)?),
            };
            let Some(source) = source else { return Ok(None) };
            self.opened.insert(key.clone(), Arc::new(Table::exposing(source, key.clone(), &self.mentioned)?));
        }
        let table = self.opened[&key].clone();
        (*name, *args) = (Ident::with_quote('\'', key).into(), None);
        Ok(Some((alias.get_or_insert_with(|| table_alias(short_name)).name.clone(), table)))
    }

    /// Plans show a table's name, so it has no secrets. Tables that would then share a name are numbered: URLs may differ
    /// only in their secrets, and sqlparser prints the texts `a'b` and `a''b` alike.
    fn name_in_plans(&mut self, text: String, args: Option<TableFunctionArgs>) -> String {
        let shown = redact(&text).into_owned();
        let table = (text, args);
        let namesakes = self.shown_as.entry(shown.clone()).or_default();
        let place = namesakes.iter().position(|known| *known == table).unwrap_or(namesakes.len());
        if place == namesakes.len() {
            namesakes.push(table);
        }
        if place == 0 { shown } else { format!("{shown} #{}", place + 1) }
    }

    fn registered(&self, name: &ObjectName) -> Option<Arc<dyn TableProvider>> {
        let reference = object_name_to_table_reference(name.clone(), true).ok()?;
        futures::executor::block_on(self.session.table_provider(reference)).ok()
    }

    fn registered_dataset(&self, name: &str) -> Option<Dataset> {
        self.registered(&Ident::new(name).into())?.downcast_ref::<Table>()?.dataset().cloned()
    }

    /// A registered table, if the statement mentions its `_row`, its `_file` or `match()`.
    fn registered_with_more_columns(&self, name: &ObjectName) -> Result<Option<Table>> {
        let is_hidden = |part: &Ident| self.defined.contains(&part.value.to_lowercase());
        let provider =
            self.registered(name).filter(|_| !name.0.iter().filter_map(|part| part.as_ident()).any(is_hidden));
        let table = provider.as_ref().and_then(|provider| provider.downcast_ref::<Table>());
        table.map_or(Ok(None), |table| table.exposing_more(&self.mentioned))
    }

    fn open_path(&self, name: &str) -> Result<Arc<dyn TableSource>> {
        match splayed::SplayedTable::detect(Path::new(name))? {
            Some(table) => Ok(Arc::new(table)),
            None => Ok(match self.files.open(name, self.resources)? {
                Opened::Stored(dataset) => Arc::new(dataset),
                Opened::Input(input) => Arc::new(input),
            }),
        }
    }

    fn open_select(&mut self, select: &mut Select) -> Result<()> {
        let mut found = Vec::new();
        select.from.iter_mut().try_for_each(|from| self.open_joined(from, &mut found))?;
        for item in &mut select.projection {
            let (options, qualifier) = match item {
                SelectItem::Wildcard(options) => (options, None),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    (options, name.0.last().and_then(|part| part.as_ident()))
                }
                _ => continue,
            };
            let is_meant =
                |alias: &Ident| qualifier.is_none_or(|qualifier| qualifier.value.eq_ignore_ascii_case(&alias.value));
            let hidden: BTreeSet<_> =
                found.iter().filter(|(alias, _)| is_meant(alias)).flat_map(|(_, table)| table.hidden()).collect();
            for name in hidden.into_iter().map(|name| Ident::with_quote('"', name)) {
                match &mut options.opt_except {
                    Some(except) => except.additional_elements.push(name),
                    none => *none = Some(ExceptSelectItem { first_element: name, additional_elements: Vec::new() }),
                }
            }
        }
        Ok(())
    }
}

impl VisitorMut for OpenTables<'_> {
    type Break = Error;

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<Error> {
        let tables = query.with.iter().flat_map(|with| &with.cte_tables);
        self.defined.extend(tables.map(|table| table.alias.name.value.to_lowercase()));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<Error> {
        flow(self.open_select(select))
    }

    fn pre_visit_relation(&mut self, name: &mut ObjectName) -> ControlFlow<Error> {
        if let Some(file) = name.0.last().and_then(|part| part.as_ident())
            && file.quote_style == Some('\'')
            && !self.opened.contains_key(&file.value)
        {
            let error = Error::usage("a file can only be read, in the FROM of a SELECT").at(&file.value);
            return ControlFlow::Break(error.with_hint(message![
                "COPY writes a new one, and ",
                action(Action::Collection),
                " changes a collection"
            ]));
        }
        self.registered.extend(self.registered(name));
        ControlFlow::Continue(())
    }
}

pub(super) fn table_alias(name: Ident) -> TableAlias {
    TableAlias { explicit: true, name, columns: Vec::new(), at: None }
}

fn is_path(name: &Ident) -> bool {
    name.quote_style == Some('\'') || name.value.contains(['/', '.'])
}

/// `crawl/pages.jsonl.gz` is `pages`.
fn stem(path: &str) -> &str {
    let name = path.rsplit('/').find(|part| !part.is_empty()).unwrap_or(path);
    name.split('.').find(|part| !part.is_empty()).unwrap_or(name)
}

#[derive(Debug)]
struct Planner(HashMap<String, Arc<Table>>);

impl RelationPlanner for Planner {
    fn plan_relation(
        &self,
        mut relation: TableFactor,
        context: &mut dyn RelationPlannerContext,
    ) -> EngineResult<RelationPlanning> {
        if let Some(table) = using::unmark(&mut relation) {
            let join = using::merge_keys(context.plan(relation)?, &table)?;
            return Ok(RelationPlanning::Planned(PlannedRelation::new(join, None).into()));
        }
        if let TableFactor::Table { name, alias, .. } = &relation
            && let Some(ident) = name.0.first().and_then(|part| part.as_ident())
            && let Some(table) = self.0.get(&ident.value)
        {
            let scan =
                LogicalPlanBuilder::scan(TableReference::bare(&*ident.value), provider_as_source(table.clone()), None)?;
            return Ok(RelationPlanning::Planned(PlannedRelation::new(scan.build()?, alias.clone()).into()));
        }
        Ok(RelationPlanning::Original(relation.into()))
    }
}
