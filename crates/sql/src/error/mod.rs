//! Errors on their way into DataFusion and out again.

mod wording;

use arrow::error::ArrowError;
use datafusion::common::{DataFusionError, SchemaError};
use tatami_runtime::{Action, Error, Result, action, message, option};
use wording::plain;
pub(crate) use wording::unsupported;

use crate::scan::query_of_column;

pub(crate) type EngineResult<T> = std::result::Result<T, DataFusionError>;

pub(crate) trait ForEngine<T> {
    /// Wraps the error so that [`FromEngine::ours`] gives it back as it was.
    fn for_engine(self) -> EngineResult<T>;
}

impl<T> ForEngine<T> for Result<T> {
    fn for_engine(self) -> EngineResult<T> {
        self.map_err(|error| DataFusionError::External(Box::new(error)))
    }
}

pub(crate) trait FromEngine<T> {
    fn ours(self) -> Result<T>;
}

impl<T> FromEngine<T> for EngineResult<T> {
    fn ours(self) -> Result<T> {
        self.map_err(|error| translate(&error))
    }
}

pub(crate) fn is_out_of_memory(error: &DataFusionError) -> bool {
    matches!(error.find_root(), DataFusionError::ResourcesExhausted(_))
}

fn translate(error: &DataFusionError) -> Error {
    use DataFusionError as E;
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<Error>()) {
        return ours.clone();
    }
    let root = error.find_root();
    if let Some(error) = wording::with_rewrite(root) {
        return error;
    }
    let message = root.message();
    match root {
        E::SchemaError(cause, _) if let SchemaError::FieldNotFound { field, valid_fields } = &**cause => {
            if query_of_column(&field.name).is_some() {
                Error::usage("match() needs a table with a search index in the FROM of its own SELECT").with_hint(
                    message![action(Action::Index).on("SOURCE").with(option("index").choose("auto")), " adds an index"],
                )
            } else if valid_fields.iter().any(|known| known.name == field.name) {
                Error::usage(plain(&message))
            } else {
                Error::unknown_column(&field.name, valid_fields.iter().map(|known| known.name.as_str()))
            }
        }
        E::SQL(cause, _) => Error::usage(plain(&cause.to_string())),
        // A missing table has no variant of its own.
        E::Plan(cause) if cause.starts_with("table '") => {
            Error::usage(cause).with_hint("a file's name goes in single quotes")
        }
        E::Plan(_) | E::SchemaError(..) | E::Configuration(_) => Error::usage(plain(&message)),
        E::NotImplemented(cause) => Error::usage(format_args!("not supported: {}", plain(cause))),
        E::ResourcesExhausted(cause) => Error::limit(format_args!("the query needs more memory: {cause}"))
            .with_hint(message![option("memory"), " allows more"]),
        E::Internal(cause) => Error::internal(plain(cause)),
        E::IoError(cause) => std::io::Error::new(cause.kind(), cause.to_string()).into(),
        // These quote a value, which must be shown as it is.
        E::ArrowError(cause, _) if matches!(**cause, ArrowError::CastError(_) | ArrowError::ParseError(_)) => {
            Error::input(message)
        }
        _ => Error::input(plain(&message)),
    }
}
