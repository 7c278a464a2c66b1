//! From any input to one file.

use std::path::Path;

use tatami_formats::ReadOptions;

use crate::indexing::{kept_index, kept_vectors};
use crate::{
    IndexRequest, IndexSpec, Layout, Location, Resources, Result, Rows, Selection, Table, VectorSpec, WriteOptions,
    Writer,
};

/// What [`convert`] reads, and how it lays the file out.
#[derive(Clone, Default)]
pub struct ConvertOptions {
    /// How inputs in other formats are read.
    pub read: ReadOptions,
    /// The columns and rows to keep.
    pub selection: Selection,
    /// The columns to make searchable. With `None`, a tatami file or a collection keeps the index that it has.
    pub index: Option<IndexRequest>,
    /// The columns of vectors to index. With none, a tatami file or a collection keeps those that it has.
    pub vectors: Vec<VectorSpec>,
    /// Compression, keys and sizes. With a sort key, the rows are sorted.
    pub columns: WriteOptions,
    /// Whether an existing output may be replaced.
    pub replace: bool,
}

/// A file that was written.
#[derive(Clone, Debug)]
pub struct Converted {
    /// Its rows.
    pub rows: u64,
    /// Its size.
    pub bytes: u64,
    /// What it indexes.
    pub index: Option<IndexSpec>,
}

/// Writes the rows of `inputs` (files, folders, globs, URLs or `-`) to one file, which appears whole or not at all.
pub fn convert(
    inputs: &[String],
    output: &Location,
    options: &ConvertOptions,
    resources: &Resources,
) -> Result<Converted> {
    let resources = spilling_beside(output, resources);
    // Reading stdin to its end can take long, so an output in the way is reported first.
    drop(output.create(options.replace)?);
    let mut table = Table::open(inputs, &options.read, None, &resources.share(Table::MEMORY_SHARE))?;
    table.refuse_as_output(output)?;
    let mut options = options.clone();
    if let (Table::Stored(dataset), None) = (&table, &options.index) {
        options.index = kept_index(dataset, &*options.selection.scan(dataset).schema()?)?.map(IndexRequest::from);
    }
    options.vectors = match &table {
        Table::Stored(dataset) if options.vectors.is_empty() => {
            kept_vectors(dataset, &*options.selection.scan(dataset).schema()?)?
        }
        _ => table.with_models(&options.vectors, &options.selection)?,
    };
    let written = table.attempt(&options.selection, |rows| write(rows, output, &options, &resources));
    let file = written.map_err(|error| table.at_input_row(error, &options.selection))?;
    table.commit_rejects()?;
    Ok(file)
}

/// Writes `rows` to one file, laid out as `options` says.
pub fn write(mut rows: Rows, output: &Location, options: &ConvertOptions, resources: &Resources) -> Result<Converted> {
    let resources = spilling_beside(output, resources);
    let index = options.index.as_ref().map(|request| request.resolve(&mut rows, &resources)).transpose()?;
    let layout = Layout { index, vectors: options.vectors.clone(), columns: options.columns.clone() };
    let mut writer = Writer::sorting(output.create(options.replace)?, rows.schema().clone(), &layout, &resources)?;
    for batch in rows {
        writer.write(&batch?)?;
    }
    Ok(Converted { rows: writer.rows(), bytes: writer.commit()?.size, index: layout.index })
}

/// The system's temporary folder is often held in memory, so spills go where the output is known to fit.
pub fn spilling_beside(output: &Location, resources: &Resources) -> Resources {
    let beside = output.as_path().and_then(Path::parent).map(|folder| Path::new(".").join(folder));
    Resources { temp_dir: resources.temp_dir.clone().or(beside), ..resources.clone() }
}
