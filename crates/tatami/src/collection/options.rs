//! What an add is asked for, and how that meets what the collection remembers.

use tatami_formats::ReadOptions;

use super::Settings;
use crate::{
    Compression, ConvertOptions, Error, Fields, Fragment, IndexRequest, IndexSpec, Layout, Location, Result, Selection,
    WriteOptions,
};

/// What an add reads, and how it lays the rows out. What is left out is as the collection has it.
#[derive(Clone, Default)]
pub struct AddOptions {
    /// How inputs in other formats are read.
    pub read: ReadOptions,
    /// The columns and rows to keep.
    pub selection: Selection,
    /// A row replaces any earlier one with the same value in this column.
    pub key: Option<String>,
    /// The columns to make searchable.
    pub index: Option<IndexRequest>,
    /// Compression, keys and sizes.
    pub columns: WriteOptions,
    /// Leaves small files as they are.
    pub no_merge: bool,
}

impl From<ConvertOptions> for AddOptions {
    fn from(ConvertOptions { read, selection, index, columns, .. }: ConvertOptions) -> Self {
        Self { read, selection, index, columns, key: None, no_merge: false }
    }
}

impl AddOptions {
    /// The settings of a new collection.
    pub(super) fn first(&self, index: Option<IndexSpec>) -> Settings {
        Settings { key: self.key.clone(), layout: Layout { index, columns: self.columns.clone() } }
    }

    /// The settings of a new collection whose first input is `file`. `index` is what was asked for, if anything.
    pub(super) fn like(&self, file: &Fragment, index: Option<IndexSpec>) -> Result<Settings> {
        let index = index.or(file.index()?.map(|index| index.spec().clone()));
        Ok(Settings {
            key: self.key.clone(),
            layout: Layout { index, columns: self.columns_over(file.reader()?.options()) },
        })
    }

    /// The settings for a later add to the collection at `place`. It cannot change the keys or the index.
    pub(crate) fn within(&self, settings: &Settings, place: &Location) -> Result<Settings> {
        let Layout { index, columns } = &settings.layout;
        for (what, asked, fixed) in
            [("key", &self.key, &settings.key), ("sort key", &self.columns.sort_key, &columns.sort_key)]
        {
            if let Some(asked) = asked.as_ref().filter(|_| asked != fixed) {
                let fixed = fixed.as_ref().map_or(format!("no {what}"), |fixed| format!("the {what} {fixed:?}"));
                return Err(Error::input(format_args!("it has {fixed}, so {asked:?} cannot be its {what}"))
                    .at(place)
                    .with_hint("the first add fixes it: to change it, add this collection to a new one"));
            }
        }
        if self.asks_for_another_index(settings) {
            let fixed = index.as_ref().map_or("has no index".to_owned(), |index| format!("is indexed by {index}"));
            return Err(Error::input(format_args!("it {fixed}, and an add cannot change that"))
                .at(place)
                .with_hint(format_args!("leave --index out, or run `tatami index {place} --index ...` first")));
        }
        Ok(Settings {
            key: settings.key.clone(),
            layout: Layout { index: index.clone(), columns: self.columns_over(columns.clone()) },
        })
    }

    pub(crate) fn asks_for_another_index(&self, settings: &Settings) -> bool {
        self.index.as_ref().is_some_and(|asked| {
            settings.layout.index.as_ref().is_none_or(|index| {
                index.stem != asked.stem || matches!(&asked.fields, Fields::Named(fields) if *fields != index.fields)
            })
        })
    }

    /// Whether every row and column of an input is kept as it is.
    pub(super) fn keeps_everything(&self) -> bool {
        let Selection { columns, filter, limit, sample, .. } = &self.selection;
        let is_read_as_stored = self.read.types.is_empty() && self.read.chunk.is_none();
        columns.is_none() && filter.is_none() && limit.is_none() && sample.is_none() && is_read_as_stored
    }

    fn columns_over(&self, usual: WriteOptions) -> WriteOptions {
        let asked = self.columns.clone();
        let either = |asked: Vec<String>, usual| if asked.is_empty() { usual } else { asked };
        WriteOptions {
            compression: if asked.compression == Compression::default() {
                usual.compression
            } else {
                asked.compression
            },
            sort_key: asked.sort_key.or(usual.sort_key),
            bloom: either(asked.bloom, usual.bloom),
            blob: either(asked.blob, usual.blob),
            row_group_rows: asked.row_group_rows.or(usual.row_group_rows),
            row_group_bytes: asked.row_group_bytes.or(usual.row_group_bytes),
            page_rows: asked.page_rows.or(usual.page_rows),
            page_bytes: asked.page_bytes.or(usual.page_bytes),
            blob_run_bytes: asked.blob_run_bytes.or(usual.blob_run_bytes),
        }
    }
}
