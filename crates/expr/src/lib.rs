//! Filters: parsing, binding to a schema, evaluation and tests against bounds.
