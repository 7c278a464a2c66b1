//! The options of writing files, and of adding them to a collection.

use tatami_runtime::{message, names, option, unknown_option};

use super::ReadRequest;
use crate::collection::AddOptions;
use crate::indexing::{Stemming, index_afresh};
use crate::typed::parse_size;
use crate::{
    Compression, ConvertOptions, Dataset, Error, Field, Fields, IndexRequest, Location, NamedOptions, OptionValue,
    Resources, Result, VectorSpec, WriteOptions,
};

/// How to lay out and index a file. It is filled in [by name](NamedOptions::set).
#[derive(Clone, Debug, Default)]
pub struct WriteRequest {
    index: IndexChoice,
    columns: WriteOptions,
    /// Kept apart, since an add must tell `default` from a compression that was not given.
    compression: Option<Compression>,
}

impl NamedOptions for WriteRequest {
    const NAMES: &[&str] = &[
        "index",
        "stem",
        "vector",
        "sort_key",
        "bloom",
        "blob",
        "compression",
        "row_group_rows",
        "row_group_bytes",
        "page_rows",
        "page_bytes",
        "blob_run_bytes",
    ];

    fn store(&mut self, name: &str, value: OptionValue) -> Result<()> {
        let columns = &mut self.columns;
        match name {
            "index" | "stem" | "vector" => self.index.store(name, value)?,
            "sort_key" => columns.sort_key = Some(value.text()?),
            "bloom" => columns.bloom = value.names()?,
            "blob" => columns.blob = value.names()?,
            "compression" => self.compression = Some(value.parse()?),
            "row_group_rows" => columns.row_group_rows = Some(value.positive_number()?),
            "row_group_bytes" => columns.row_group_bytes = Some(size(value)?),
            "page_rows" => columns.page_rows = Some(value.positive_number()?),
            "page_bytes" => columns.page_bytes = Some(size(value)?),
            "blob_run_bytes" => columns.blob_run_bytes = Some(size(value)?),
            _ => return Err(unknown_option(name, Self::NAMES)),
        }
        Ok(())
    }
}

impl WriteRequest {
    /// The checked options of [`write`](crate::write). `replace` allows the output to exist.
    pub fn for_write(self, replace: bool) -> Result<ConvertOptions> {
        self.for_convert(ReadRequest::default(), replace)
    }

    /// The checked options of [`convert`](crate::convert). `replace` allows the output and the file for rejects to exist.
    pub fn for_convert(self, read: ReadRequest, replace: bool) -> Result<ConvertOptions> {
        let index = self.index.request()?;
        let columns = WriteOptions { compression: self.compression.unwrap_or_default(), ..self.columns };
        let (read, selection) = read.finish(replace)?;
        Ok(ConvertOptions { read, selection, index, vectors: self.index.vectors, columns, replace })
    }

    /// The checked options of an [add](crate::collection::add). `add` holds those that only a collection has, such as the
    /// key. `replace` allows the file for rejects to exist.
    pub fn for_add(self, read: ReadRequest, add: AddOptions, replace: bool) -> Result<AddOptions> {
        let compression = self.compression;
        let ConvertOptions { read, selection, index, vectors, columns, .. } = self.for_convert(read, replace)?;
        Ok(AddOptions { read, selection, index, vectors, columns, compression, ..add })
    }
}

fn size(value: OptionValue) -> Result<usize> {
    Ok(usize::try_from(parse_size(&value.text()?)?).unwrap_or(usize::MAX))
}

/// Only the options that a collection has. [`WriteRequest::for_add`] joins the others to them.
impl NamedOptions for AddOptions {
    const NAMES: &[&str] = &["key", "changed", "missing", "newest", "no_merge"];

    fn store(&mut self, name: &str, value: OptionValue) -> Result<()> {
        match name {
            "key" => self.key = Some(key(value)?),
            "changed" => self.changed = Some(value.parse()?),
            "missing" => self.missing = Some(value.parse()?),
            "newest" => self.newest = Some(value.text()?),
            "no_merge" => self.no_merge = value.flag()?,
            _ => return Err(unknown_option(name, Self::NAMES)),
        }
        Ok(())
    }
}

/// The part of a [`WriteRequest`] that also applies to files that exist: `index`, `stem` and `vector`, each given or not.
#[derive(Clone, Debug, Default)]
pub struct IndexChoice {
    fields: Option<Fields>,
    stem: Option<Stemming>,
    vectors: Vec<VectorSpec>,
}

impl NamedOptions for IndexChoice {
    const NAMES: &[&str] = &["index", "stem", "vector"];

    fn store(&mut self, name: &str, value: OptionValue) -> Result<()> {
        match name {
            "index" => self.fields = Some(fields(value)?),
            "stem" => self.stem = Some(value.parse()?),
            "vector" => self.vectors = vector_specs(value)?,
            _ => return Err(unknown_option(name, Self::NAMES)),
        }
        Ok(())
    }
}

impl IndexChoice {
    /// Adds or replaces the indexes of `source` that were named, or else its full-text index, and says what they are.
    /// Unless `stem` was given, that stems as the index that it replaces.
    pub fn reindex(&self, source: &Location, resources: &Resources) -> Result<Vec<String>> {
        // Each index changes the files, so the next must open them again.
        let open = || Dataset::open(source, None, resources);
        let mut built = Vec::new();
        if let Some(request) = self.request()?.or_else(|| self.vectors.is_empty().then(IndexRequest::default)) {
            let index = if self.stem.is_some() { index_afresh } else { crate::index };
            built.push(index(&open()?, &request)?.to_string());
        }
        for spec in &self.vectors {
            crate::index_vectors(&open()?, spec)?;
            built.push(spec.to_string());
        }
        Ok(built)
    }

    fn request(&self) -> Result<Option<IndexRequest>> {
        match (&self.fields, self.stem) {
            (Some(fields), stem) => {
                Ok(Some(IndexRequest { fields: fields.clone(), stem: stem.and_then(Stemming::language) }))
            }
            (None, Some(_)) => Err(Error::usage(message![option("stem"), " needs ", option("index")])),
            (None, None) => Ok(None),
        }
    }
}

/// `embedding:dot,image`, a list of such columns, or a map of columns to metrics.
fn vector_specs(value: OptionValue) -> Result<Vec<VectorSpec>> {
    match value {
        OptionValue::Text(text) => names::split(&text).map(VectorSpec::parse).collect(),
        OptionValue::List(items) => items.iter().map(|item| VectorSpec::parse(item)).collect(),
        OptionValue::Pairs(pairs) => {
            pairs.into_iter().map(|(column, metric)| Ok(VectorSpec::new(column, metric.parse()?))).collect()
        }
    }
}

/// `auto` or `title^3,body`, a list of columns, or a map of columns to weights.
fn fields(value: OptionValue) -> Result<Fields> {
    match value {
        OptionValue::Text(text) => text.parse(),
        other => Field::list(other).map(Fields::Named),
    }
}

/// A key as text, or as a list of its columns.
fn key(value: OptionValue) -> Result<String> {
    match value {
        OptionValue::List(columns) if columns.len() > 1 => {
            Ok(columns.iter().map(|name| tatami_runtime::names::quote(name)).collect::<Vec<_>>().join(","))
        }
        OptionValue::List(columns) => Ok(columns.concat()),
        other => other.text(),
    }
}
