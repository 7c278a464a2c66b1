//! Runs the subqueries of a condition, and puts their answers in their places.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Array, ArrayRef, RecordBatch, new_empty_array};
use arrow::compute::{CastOptions, SortOptions, cast_with_options, concat, sort_to_indices};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr::{Exists, InSubquery, SetComparison, SetQuantifier};
use datafusion::logical_expr::type_coercion::binary::comparison_coercion;
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, LogicalPlanBuilder, Operator, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Subquery, Volatility, binary_expr, cast, lit,
};
use datafusion::physical_expr::PhysicalExpr;
use datafusion::physical_expr::expressions::{Column, InListExpr};
use futures::StreamExt;
use tatami_expr::{Filter, col};
use tatami_runtime::{Error, Resources, Result, message, option};

use crate::error::{EngineResult, ForEngine, FromEngine, unsupported};
use crate::plan::{in_one_form, widen_keys};
use crate::session::engine::PlannedQuery;
use crate::session::runtime;

/// The percentage of the memory budget for the values of a subquery. Their set takes a few times as much.
const VALUES_SHARE: usize = 10;

/// What a set takes for each value, beside the value itself. A rule of thumb.
const BYTES_PER_VALUE: usize = 24;

/// How often a subquery that gives no rows looks whether it has been cancelled.
const CANCEL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct Subqueries<'a> {
    state: &'a SessionState,
    /// The columns of the filtered rows.
    schema: DFSchema,
    resources: &'a Resources,
    /// The values that were fetched for a list, and did not make one.
    fetched: Option<ArrayRef>,
}

impl<'a> Subqueries<'a> {
    pub fn new(state: &'a SessionState, schema: &DFSchema, resources: &'a Resources) -> Self {
        Self { state, schema: schema.clone(), resources, fetched: None }
    }

    /// `column IN (subquery)` as a list, with which a scan can skip rows. `None` for any other condition.
    pub fn as_list(&mut self, condition: &Expr, table: &Schema) -> Result<Option<Filter>> {
        let Expr::InSubquery(InSubquery { expr, subquery, negated: false }) = condition else { return Ok(None) };
        let Expr::Column(column) = &**expr else { return Ok(None) };
        let values = self.values(subquery, None)?;
        // A filter reads a value as the type of its column, where SQL casts both to a common one.
        let tested = expr.get_type(&self.schema).ours()?;
        let are_alike = [DataType::is_string, DataType::is_integer]
            .iter()
            .any(|is_kind| is_kind(&tested) && is_kind(values.data_type()));
        let list = are_alike.then(|| col(&column.name).is_in_array(&values)).transpose()?;
        self.fetched = Some(values);
        Ok(list.filter(|list| list.bind(table).is_ok()))
    }

    /// The same condition with no subquery in it.
    pub fn answer(&mut self, condition: Expr) -> Result<Expr> {
        let answered = condition.transform_up(|expr| {
            let answer = match &expr {
                Expr::ScalarSubquery(subquery) => self.scalar(subquery),
                Expr::Exists(Exists { subquery, negated }) => {
                    self.rows(subquery, Some(1)).map(|(_, batches)| lit(batches.is_empty() == *negated))
                }
                Expr::InSubquery(InSubquery { expr, subquery, negated }) => {
                    self.membership(expr, subquery).map(|is_in| if *negated { !is_in } else { is_in })
                }
                Expr::SetComparison(SetComparison { expr, subquery, op, quantifier }) => match quantifier {
                    SetQuantifier::Any => self.any(expr, Some(*op), subquery),
                    SetQuantifier::All => self.any(expr, op.negate(), subquery).map(|fails| !fails),
                },
                _ => return Ok(Transformed::no(expr)),
            };
            answer.map(Transformed::yes).for_engine()
        });
        answered.data().ours()
    }

    fn scalar(&self, subquery: &Subquery) -> Result<Expr> {
        let values = self.values(subquery, Some(2))?;
        let value = match values.len() {
            0 => ScalarValue::try_from(values.data_type()),
            1 => ScalarValue::try_from_array(&values, 0),
            _ => return Err(Error::input("a subquery that stands for a value gave more than one row")),
        };
        value.map(lit).ours()
    }

    fn membership(&mut self, tested: &Expr, subquery: &Subquery) -> Result<Expr> {
        let values = self.fetched.take().map_or_else(|| self.values(subquery, None), Ok)?;
        if values.is_empty() {
            return Ok(lit(false));
        }
        let tested_type = tested.get_type(&self.schema).ours()?;
        let common = comparison_coercion(&tested_type, values.data_type()).ok_or_else(|| {
            Error::usage(format_args!("{tested_type} cannot be compared with a subquery of {}", values.data_type()))
        })?;
        let values = cast_with_options(&values, &common, &CastOptions { safe: false, ..CastOptions::default() })?;
        let is_member = IsMember::new(values).ours()?;
        Ok(ScalarUDF::from(is_member).call(vec![cast(tested.clone(), common)]))
    }

    /// Whether the comparison holds with any value. Except for `=`, it then does with the least or the greatest.
    fn any(&mut self, tested: &Expr, op: Option<Operator>, subquery: &Subquery) -> Result<Expr> {
        let op = op.ok_or_else(|| Error::usage("ALL needs a comparison"))?;
        if op == Operator::Eq {
            return self.membership(tested, subquery);
        }
        let values = in_one_form(self.values(subquery, None)?).ours()?;
        let mut any = lit(if values.logical_null_count() > 0 { ScalarValue::Boolean(None) } else { false.into() });
        for descending in [false, true] {
            let order = SortOptions { descending, nulls_first: false };
            if let Some(&place) = sort_to_indices(&values, Some(order), Some(1))?.values().first() {
                let extreme = ScalarValue::try_from_array(&values, place as usize).ours()?;
                any = any.or(binary_expr(tested.clone(), op, lit(extreme)));
            }
        }
        Ok(any)
    }

    /// The one column of a subquery.
    fn values(&self, subquery: &Subquery, limit: Option<usize>) -> Result<ArrayRef> {
        if subquery.subquery.schema().fields().len() != 1 {
            return Err(Error::usage("the subquery must give one column"));
        }
        let (schema, batches) = self.rows(subquery, limit)?;
        let columns: Vec<&dyn Array> = batches.iter().map(|batch| batch.column(0).as_ref()).collect();
        Ok(if columns.is_empty() { new_empty_array(schema.field(0).data_type()) } else { concat(&columns)? })
    }

    /// None of the batches is empty.
    fn rows(&self, subquery: &Subquery, limit: Option<usize>) -> Result<(SchemaRef, Vec<RecordBatch>)> {
        if !subquery.outer_ref_columns.is_empty() {
            return Err(unsupported(
                "a subquery that uses a column of the filtered rows",
                "write column IN (SELECT ...), with a subquery that stands by itself",
            ));
        }
        let mut plan = LogicalPlanBuilder::from(subquery.subquery.clone());
        if limit.is_some() {
            plan = plan.limit(0, limit).ours()?;
        }
        let plan = plan.build().and_then(widen_keys).ours()?;
        let collect = async {
            let query = PlannedQuery::plan(self.state.clone(), plan, self.resources).await.ours()?;
            let schema = query.schema();
            let mut stream = query.run().await.ours()?;
            let mut batches = Vec::new();
            let mut bytes = 0;
            while let Some(batch) = stream.next().await.transpose().ours()? {
                bytes += batch.num_rows() * BYTES_PER_VALUE;
                for column in batch.columns() {
                    bytes += column.to_data().get_slice_memory_size()?;
                }
                if limit.is_none() && bytes > self.resources.share(VALUES_SHARE).memory {
                    return Err(Error::limit("the values of the subquery need more memory")
                        .with_hint(message![option("memory"), " allows more"]));
                }
                batches.extend((batch.num_rows() > 0).then_some(batch));
            }
            Ok((schema, batches))
        };
        runtime(self.resources)?.block_on(async {
            let mut collect = std::pin::pin!(collect);
            loop {
                self.resources.cancel.check()?;
                if let Ok(rows) = tokio::time::timeout(CANCEL_INTERVAL, &mut collect).await {
                    return rows;
                }
            }
        })
    }
}

/// `IN`, for values that are held as an array. As a list of literals, a million would take seconds to plan.
#[derive(Debug)]
struct IsMember {
    test: Arc<InListExpr>,
    schema: SchemaRef,
    signature: Signature,
}

impl IsMember {
    fn new(values: ArrayRef) -> EngineResult<Self> {
        let schema = SchemaRef::new(Schema::new(vec![Field::new("tested", values.data_type().clone(), true)]));
        let tested = Arc::new(Column::new("tested", 0));
        let test = InListExpr::try_new_from_array(tested, in_one_form(values)?, false, &schema)?.into();
        Ok(Self { test, schema, signature: Signature::any(1, Volatility::Immutable) })
    }
}

impl PartialEq for IsMember {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.test, &other.test)
    }
}

impl Eq for IsMember {}

impl Hash for IsMember {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.test).hash(state);
    }
}

impl ScalarUDFImpl for IsMember {
    fn name(&self) -> &str {
        "is_member"
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(DataType::Boolean)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        let tested = in_one_form(call.args[0].to_array(call.number_rows)?)?;
        self.test.evaluate(&RecordBatch::try_new(self.schema.clone(), vec![tested])?)
    }
}
