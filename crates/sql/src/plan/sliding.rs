//! Sums and moments of floats over a sliding window.
//!
//! DataFusion subtracts each value that leaves the window. After a NaN or an infinity every later result is then NaN,
//! and after a large value the small ones are lost. Here nothing is subtracted.
//!
//! Its test, in `sql::mends::plan`, is `a_sliding_window_of_floats_needs_no_subtraction`.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{DataType, Float64Type};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, ScalarValue, internal_err};
use datafusion::logical_expr::function::AccumulatorArgs;
use datafusion::logical_expr::{
    Accumulator, AggregateUDF, AggregateUDFImpl, Expr, ExprSchemable, Signature, WindowFunctionDefinition,
};

use crate::error::EngineResult;

type Statistic = fn(&Moments) -> Option<f64>;

fn statistic(name: &str) -> Option<Statistic> {
    Some(match name {
        "sum" => |of| (of.count > 0.0).then_some(of.sum),
        "avg" => |of| (of.count > 0.0).then(|| of.sum / of.count),
        "var" | "covar_samp" => |of| of.covariance(1.0),
        "var_pop" | "covar_pop" => |of| of.covariance(0.0),
        "stddev" => |of| of.covariance(1.0).map(f64::sqrt),
        "stddev_pop" => |of| of.covariance(0.0).map(f64::sqrt),
        "corr" => |of| (of.xx != 0.0 && of.yy != 0.0).then(|| of.xy / of.xx.sqrt() / of.yy.sqrt()),
        _ => return None,
    })
}

/// Runs after types are coerced.
pub(super) fn never_subtract(mut expr: Expr, schema: &DFSchema) -> EngineResult<Transformed<Expr>> {
    if let Expr::WindowFunction(call) = &mut expr
        && let WindowFunctionDefinition::AggregateUDF(function) = &mut call.fun
        && statistic(function.name()).is_some()
        && !call.params.distinct
        && call.params.args.iter().all(|arg| arg.get_type(schema).is_ok_and(|of| of == DataType::Float64))
    {
        *function = AggregateUDF::from(Sliding(AggregateUDF::clone(function))).into();
        return Ok(Transformed::yes(expr));
    }
    Ok(Transformed::no(expr))
}

/// DataFusion's aggregate function, with another accumulator for sliding frames.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Sliding(AggregateUDF);

impl AggregateUDFImpl for Sliding {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn signature(&self) -> &Signature {
        self.0.signature()
    }

    fn coerce_types(&self, args: &[DataType]) -> EngineResult<Vec<DataType>> {
        self.0.coerce_types(args)
    }

    fn return_type(&self, args: &[DataType]) -> EngineResult<DataType> {
        self.0.return_type(args)
    }

    fn accumulator(&self, args: AccumulatorArgs) -> EngineResult<Box<dyn Accumulator>> {
        self.0.accumulator(args)
    }

    fn create_sliding_accumulator(&self, _: AccumulatorArgs) -> EngineResult<Box<dyn Accumulator>> {
        let Some(statistic) = statistic(self.name()) else { return internal_err!("{} cannot slide", self.name()) };
        Ok(Box::new(SlidingFrame { statistic, older: Vec::new(), newer: Vec::new(), of_newer: Moments::default() }))
    }
}

/// The count, sum, means and co-moments of some pairs of values. A function of one argument pairs each value with
/// itself.
#[derive(Clone, Copy, Debug, Default)]
struct Moments {
    count: f64,
    sum: f64,
    means: [f64; 2],
    /// Sums of products of distances from the means.
    xx: f64,
    xy: f64,
    yy: f64,
}

impl Moments {
    fn of(pair: Option<(f64, f64)>) -> Self {
        pair.map_or_else(Self::default, |(x, y)| Self { count: 1.0, sum: x, means: [x, y], ..Self::default() })
    }

    fn merged(self, other: Self) -> Self {
        if self.count == 0.0 || other.count == 0.0 {
            return if self.count == 0.0 { other } else { self };
        }
        let count = self.count + other.count;
        let share = other.count / count;
        let [x, y] = [0, 1].map(|side| other.means[side] - self.means[side]);
        let weight = self.count * share;
        Self {
            count,
            sum: self.sum + other.sum,
            means: [self.means[0] + x * share, self.means[1] + y * share],
            xx: self.xx + other.xx + x * x * weight,
            xy: self.xy + other.xy + x * y * weight,
            yy: self.yy + other.yy + y * y * weight,
        }
    }

    fn covariance(&self, estimated_means: f64) -> Option<f64> {
        (self.count > estimated_means).then(|| self.xy / (self.count - estimated_means))
    }
}

/// The rows of a frame, as a queue made of two stacks. Rows enter `newer`, and leave from `older`, which is refilled
/// from `newer` when it is empty. So each row is merged twice, however long the frame.
#[derive(Debug)]
struct SlidingFrame {
    statistic: Statistic,
    /// The oldest row is on top. Each entry has the moments of its row and of all the rows under it.
    older: Vec<Moments>,
    newer: Vec<Option<(f64, f64)>>,
    of_newer: Moments,
}

impl Accumulator for SlidingFrame {
    fn update_batch(&mut self, args: &[ArrayRef]) -> EngineResult<()> {
        let [x, y] = [0, args.len() - 1].map(|place| args[place].as_primitive::<Float64Type>());
        for pair in x.iter().zip(y).map(|(x, y)| x.zip(y)) {
            self.newer.push(pair);
            self.of_newer = self.of_newer.merged(Moments::of(pair));
        }
        Ok(())
    }

    fn retract_batch(&mut self, args: &[ArrayRef]) -> EngineResult<()> {
        for _ in 0..args[0].len() {
            if self.older.is_empty() {
                let mut so_far = Moments::default();
                self.older.extend(self.newer.drain(..).rev().map(|pair| {
                    so_far = Moments::of(pair).merged(so_far);
                    so_far
                }));
                self.of_newer = Moments::default();
            }
            self.older.pop();
        }
        Ok(())
    }

    fn supports_retract_batch(&self) -> bool {
        true
    }

    fn evaluate(&mut self) -> EngineResult<ScalarValue> {
        Ok((self.statistic)(&self.older.last().copied().unwrap_or_default().merged(self.of_newer)).into())
    }

    fn size(&self) -> usize {
        size_of_val(&*self.older) + size_of_val(&*self.newer)
    }

    fn state(&mut self) -> EngineResult<Vec<ScalarValue>> {
        internal_err!("a window is never split")
    }

    fn merge_batch(&mut self, _: &[ArrayRef]) -> EngineResult<()> {
        internal_err!("a window is never split")
    }
}
