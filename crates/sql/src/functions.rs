//! The scalar functions that tatami adds, as DataFusion sees them. Their kernels are in `tatami-functions`.

use std::any::Any;
use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::{Array, ArrayRef, AsArray, UInt64Array};
use arrow::compute::concat;
use arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::config::{ConfigEntry, ConfigExtension, ExtensionOptions};
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility};
use tatami_functions as kernels;
use tatami_runtime::{Error, Place, Resources, Result};

use crate::error::{EngineResult, ForEngine};

/// A thread is worth starting for a millisecond of `quality()`. A rule of thumb.
const BYTES_PER_PIECE: usize = 128 << 10;

/// Rows differ in size, so each thread gets several pieces.
const PIECES_PER_THREAD: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Function {
    Md5,
    Sha256,
    Hash,
    RegexpExtract,
    UrlHost,
    UrlDomain,
    Language,
    WordCount,
    Quality,
}

#[derive(Clone, Copy)]
enum Parameter {
    Text,
    /// Text or binary.
    Bytes,
    /// The same, or an integer, which stands for its digits.
    Key,
    /// An integer that is not negative. It comes last, and is 0 if it is left out.
    Number,
}

pub(crate) fn all() -> impl Iterator<Item = ScalarUDF> {
    use Function::{Hash, Language, Md5, Quality, RegexpExtract, Sha256, UrlDomain, UrlHost, WordCount};
    let functions = [Md5, Sha256, Hash, RegexpExtract, UrlHost, UrlDomain, Language, WordCount, Quality];
    functions.into_iter().map(|function| Udf(function, Signature::user_defined(Volatility::Immutable)).into())
}

impl Function {
    /// Its name, its parameters, and how the manual writes those.
    fn declaration(self) -> (&'static str, &'static [Parameter], &'static str) {
        use Parameter::{Bytes, Key, Number, Text};
        match self {
            Self::Md5 => ("md5", &[Bytes], "text or binary"),
            Self::Sha256 => ("sha256", &[Bytes], "text or binary"),
            Self::Hash => ("hash", &[Key, Number], "text, binary or an integer, and perhaps a seed"),
            Self::RegexpExtract => {
                ("regexp_extract", &[Text, Text, Number], "text, a pattern, and perhaps the number of a group")
            }
            Self::UrlHost => ("url_host", &[Text], "text"),
            Self::UrlDomain => ("url_domain", &[Text], "text"),
            Self::Language => ("language", &[Text], "text"),
            Self::WordCount => ("word_count", &[Text], "text"),
            Self::Quality => ("quality", &[Text], "text"),
        }
    }

    /// The types to which the arguments are cast.
    fn coerce(self, given: &[DataType]) -> Result<Vec<DataType>> {
        let (name, parameters, wanted) = self.declaration();
        let has_enough = matches!(parameters.get(given.len()..), Some([] | [Parameter::Number]));
        let types = parameters.iter().zip(given).map(|(parameter, given)| parameter.accepts(given));
        types.collect::<Option<Vec<_>>>().filter(|_| has_enough).ok_or_else(|| {
            let given: Vec<String> = given.iter().map(ToString::to_string).collect();
            Error::usage(format_args!("{name}() takes {wanted}, but was given ({})", given.join(", ")))
        })
    }

    fn apply(self, args: &[ArrayRef]) -> Result<ArrayRef> {
        let first = &*args[0];
        let number = |place: usize| match args.get(place) {
            Some(given) => given.as_primitive().clone(),
            None => UInt64Array::from_value(0, first.len()),
        };
        match self {
            Self::Md5 => kernels::md5(first),
            Self::Sha256 => kernels::sha256(first),
            Self::Hash => kernels::hash(first, &number(1)),
            Self::RegexpExtract => kernels::regexp_extract(first, &args[1], &number(2)),
            Self::UrlHost => kernels::url_host(first),
            Self::UrlDomain => kernels::url_domain(first),
            Self::Language => kernels::language(first),
            Self::WordCount => kernels::word_count(first),
            Self::Quality => kernels::quality(first),
        }
    }

    fn apply_in_parallel(self, args: &[ArrayRef], threads: &Threads) -> Result<ArrayRef> {
        let Threads { resources, turn } = threads;
        let rows = args[0].len();
        let pieces = (args[0].get_buffer_memory_size() / BYTES_PER_PIECE).min(PIECES_PER_THREAD * resources.threads);
        // A pattern would be compiled again for each piece.
        let is_worthwhile = resources.threads > 1 && pieces.min(rows) > 1 && self != Self::RegexpExtract;
        let Some(_turn) = turn.try_lock().ok().filter(|_| is_worthwhile) else {
            return resources.cancel.scope(|| self.apply(args));
        };
        let step = rows.div_ceil(pieces);
        let results = resources.map((0..rows).step_by(step), |start| {
            self.apply(&args.iter().map(|arg| arg.slice(start, step.min(rows - start))).collect::<Vec<_>>())
        })?;
        Ok(concat(&results.iter().map(Arc::as_ref).collect::<Vec<_>>())?)
    }
}

impl Parameter {
    /// The type to which an argument is cast, if it is one that fits.
    fn accepts(self, given: &DataType) -> Option<DataType> {
        match (self, given) {
            (_, DataType::Dictionary(_, values)) => self.accepts(values),
            (_, DataType::RunEndEncoded(_, values)) => self.accepts(values.data_type()),
            (Self::Number, _) => (given.is_integer() || given.is_null()).then_some(DataType::UInt64),
            (_, DataType::Null) => Some(DataType::Utf8),
            (_, _) if given.is_string() => Some(given.clone()),
            (Self::Bytes | Self::Key, _) if given.is_binary() => Some(given.clone()),
            (Self::Key, _) if given.is_integer() => Some(DataType::Utf8),
            _ => None,
        }
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Udf(Function, Signature);

impl ScalarUDFImpl for Udf {
    fn name(&self) -> &str {
        self.0.declaration().0
    }

    fn signature(&self) -> &Signature {
        &self.1
    }

    fn coerce_types(&self, given: &[DataType]) -> EngineResult<Vec<DataType>> {
        // DataFusion would bury an error from here in words of its own, so `return_type` gives it.
        Ok(self.0.coerce(given).unwrap_or_else(|_| given.to_vec()))
    }

    fn return_type(&self, given: &[DataType]) -> EngineResult<DataType> {
        self.0.coerce(given).for_engine()?;
        Ok(match self.0 {
            Function::Hash => DataType::UInt64,
            Function::WordCount => DataType::Int64,
            Function::Quality => DataType::Struct(kernels::quality_fields()),
            _ => DataType::Utf8,
        })
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> EngineResult<ColumnarValue> {
        let args = ColumnarValue::values_to_arrays(&call.args)?;
        let values = match call.config_options.extensions.get::<Threads>() {
            Some(threads) => self.0.apply_in_parallel(&args, threads),
            None => self.0.apply(&args),
        };
        let values = values.map_err(|error| error.at(Place::other(format_args!("{}()", self.name())))).for_engine()?;
        if call.args.iter().all(|arg| matches!(arg, ColumnarValue::Scalar(_))) {
            return Ok(ScalarValue::try_from_array(&values, 0)?.into());
        }
        Ok(values.into())
    }
}

/// The threads of a statement, for its functions. Most plans work out their columns in one partition, where a costly
/// function would leave the other threads idle. It travels in DataFusion's configuration.
#[derive(Clone)]
pub(crate) struct Threads {
    resources: Resources,
    /// Held by the one call that is using them.
    turn: Arc<Mutex<()>>,
}

impl Threads {
    pub fn new(resources: &Resources) -> Self {
        Self { resources: resources.clone(), turn: Arc::default() }
    }
}

impl fmt::Debug for Threads {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Threads({})", self.resources.threads)
    }
}

impl ConfigExtension for Threads {
    const PREFIX: &'static str = "tatami";
}

impl ExtensionOptions for Threads {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, _: &str) -> EngineResult<()> {
        Err(Error::usage(format_args!("{key} cannot be set"))).for_engine()
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        Vec::new()
    }
}
