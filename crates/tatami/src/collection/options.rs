//! What an add is asked for, and how that meets what the collection remembers.

use tatami_formats::{CsvOptions, Extract, ReadOptions};
use tatami_runtime::{Action, action, message, option};
use xxhash_rust::xxh3::xxh3_64;

use super::{Changed, Missing, Settings};
use crate::{
    Compression, ConvertOptions, Error, Fields, Fragment, IndexRequest, IndexSpec, Layout, Location, Result, Selection,
    VectorSpec, WriteOptions,
};

/// What an add reads, and how it lays the rows out. What is left out is as the collection has it.
#[derive(Clone, Default)]
pub struct AddOptions {
    /// How inputs in other formats are read.
    pub read: ReadOptions,
    /// The columns and rows to keep.
    pub selection: Selection,
    /// A row replaces any earlier one with the same key: a column, a field such as `meta.id`, or several with commas
    /// between them.
    pub key: Option<String>,
    /// What becomes of the earlier rows of an input that was added before, and that has changed in another way than by
    /// growing, or is now read with other options. With `None`, such an input is refused.
    pub changed: Option<Changed>,
    /// What becomes of a replaced row's values in columns that the input lacks. The collection remembers it.
    pub missing: Option<Missing>,
    /// Lets the row with the greater value in this column win, in place of the later one. The collection remembers it.
    pub newest: Option<String>,
    /// The columns to make searchable.
    pub index: Option<IndexRequest>,
    /// The columns of vectors to index.
    pub vectors: Vec<VectorSpec>,
    /// Compression, keys and sizes.
    pub columns: WriteOptions,
    /// Overrides the compression of `columns`, where the default stands for the collection's own.
    pub compression: Option<Compression>,
    /// Leaves small files as they are.
    pub no_merge: bool,
}

impl From<ConvertOptions> for AddOptions {
    fn from(ConvertOptions { read, selection, index, vectors, columns, .. }: ConvertOptions) -> Self {
        Self { read, selection, index, vectors, columns, ..Self::default() }
    }
}

impl AddOptions {
    /// The settings of a new collection.
    pub(super) fn first(&self, index: Option<IndexSpec>) -> Result<Settings> {
        self.over(Settings {
            key: self.key.clone(),
            layout: Layout { index, vectors: self.vectors.clone(), ..Layout::default() },
            ..Settings::default()
        })
    }

    /// The settings of a new collection whose first input is `file`. `index` is what was asked for, if anything.
    pub(super) fn like(&self, file: &Fragment, index: Option<IndexSpec>) -> Result<Settings> {
        let index = index.or(file.text_index()?.map(|index| index.spec().clone()));
        let own = file.vector_specs()?;
        let asked = self.vectors.iter().map(|spec| spec.with_model_of(&own)).collect::<Result<Vec<_>>>()?;
        let vectors = if asked.is_empty() { own } else { asked };
        let layout = Layout { index, vectors, columns: file.write_options()? };
        self.over(Settings { key: self.key.clone(), layout, ..Settings::default() })
    }

    /// The settings for a later add to the collection at `location`. It cannot change the keys or the index.
    pub(crate) fn within(&self, settings: &Settings, location: &Location) -> Result<Settings> {
        let Layout { index, vectors, columns } = &settings.layout;
        for (what, asked, fixed) in
            [("key", &self.key, &settings.key), ("sort key", &self.columns.sort_key, &columns.sort_key)]
        {
            if let Some(asked) = asked.as_ref().filter(|_| asked != fixed) {
                let fixed = fixed.as_ref().map_or(format!("no {what}"), |fixed| format!("the {what} {fixed:?}"));
                return Err(Error::input(format_args!("it has {fixed}, so {asked:?} cannot be its {what}"))
                    .at(location)
                    .with_hint("the first add fixes it: to change it, add this collection to a new one"));
            }
        }
        if self.asks_for_another_index(settings) {
            let fixed = index.as_ref().map_or("has no index".to_owned(), |index| format!("is indexed by {index}"));
            return Err(Error::input(format_args!("it {fixed}, and an add cannot change that"))
                .at(location)
                .with_hint(message![
                    "leave ",
                    option("index"),
                    " out, or run ",
                    action(Action::Index).on(location).with(option("index").choose("...")),
                    " first"
                ]));
        }
        let is_declared = |asked: &VectorSpec| asked.with_model_of(vectors).is_ok_and(|asked| vectors.contains(&asked));
        if let Some(asked) = self.vectors.iter().find(|asked| !is_declared(asked)) {
            let index = action(Action::Index).on(location).with(option("vector").choose(asked));
            return Err(Error::input(format_args!("it has no vector index {asked}, and an add cannot change that"))
                .at(location)
                .with_hint(message!["leave ", option("vector"), " out, or run ", index, " first"]));
        }
        self.over(settings.clone())
    }

    /// `usual`, with whatever this add asks for instead.
    fn over(&self, usual: Settings) -> Result<Settings> {
        let Settings { key, layout, missing, newest, chunked, embedded } = usual;
        if key.is_none() && (self.missing.is_some() || self.newest.is_some()) {
            return Err(Error::usage(message![
                option("missing"),
                " and ",
                option("newest"),
                " are rules for keys, and the collection has no key"
            ])
            .with_hint(message![option("key"), " gives a new collection one"]));
        }
        Ok(Settings {
            missing: self.missing.or(missing),
            newest: self.newest.clone().or(newest),
            chunked: chunked || (key.is_some() && self.read.chunk.is_some()),
            embedded,
            key,
            layout: Layout { columns: self.columns_over(layout.columns), ..layout },
        })
    }

    /// A hash of the options that decide which rows an input gives. It is stored, so an option that is not given must
    /// add nothing to the text that is hashed.
    pub(super) fn hash_for_ledger(&self) -> u64 {
        let Selection { columns, filter, limit, sample, seed, among: _ } = &self.selection;
        let read = &self.read;
        let CsvOptions { delimiter, quotes, header, skip_lines, nulls, keep_empty_rows, decimal, date_order } =
            &read.csv;
        let mut types: Vec<String> = read.types.iter().map(|(name, to)| format!("{name}:{to}")).collect();
        types.sort();
        let list = |items: &[String]| (!items.is_empty()).then(|| items.join("\0"));
        let given = [
            ("columns", columns.as_deref().and_then(list)),
            ("where", filter.as_ref().map(ToString::to_string)),
            ("limit", limit.map(|rows| rows.to_string())),
            ("sample", sample.map(|rows| format!("{rows} {seed}"))),
            ("types", list(&types)),
            ("encoding", read.encoding.as_ref().map(|name| name.to_lowercase())),
            ("bodies", read.bodies.then(String::new)),
            ("extract", (read.extract == Extract::Main).then(String::new)),
            ("chunk", read.chunk.as_ref().map(|chunk| format!("{chunk} {}", chunk.column().unwrap_or_default()))),
            ("delimiter", delimiter.map(|byte| byte.to_string())),
            ("quotes", quotes.map(|is_on| is_on.to_string())),
            ("header", header.map(|is_on| is_on.to_string())),
            ("skip-lines", skip_lines.map(|lines| lines.to_string())),
            ("null", list(nulls)),
            ("empty-rows", keep_empty_rows.map(|is_on| is_on.to_string())),
            ("decimal", decimal.map(|mark| format!("{mark:?}"))),
            ("date-order", date_order.map(|order| format!("{order:?}"))),
        ];
        let text: String = given.into_iter().filter_map(|(name, value)| Some(format!("{name}={}\n", value?))).collect();
        xxh3_64(text.as_bytes())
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
        let columns = self.columns.clone().or(usual);
        WriteOptions { compression: self.compression.unwrap_or(columns.compression), ..columns }
    }
}
