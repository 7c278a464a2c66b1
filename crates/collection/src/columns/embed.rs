//! Fills a column with the embeddings of another's text, and indexes it.

use std::sync::Arc;
use std::time::Duration;

use arrow::array::{Array, ArrayRef, AsArray, FixedSizeListBuilder, Float32Builder, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Schema};
use tatami_dataset::Embedder;
use tatami_expr::schema::type_name;
use tatami_expr::{Filter, col};
use tatami_runtime::{Error, Place, Result};
use tatami_vector::{Metric, VectorSpec};

use crate::columns::backfill::Backfill;
use crate::columns::update::Updated;
use crate::commit::protocol::settle;
use crate::format::log::Operation;
use crate::read::snapshot::Snapshot;
use crate::rewrite::reindex::NewIndexes;
use crate::store::collection::Collection;

/// Asked of the model before anything is written, to learn its name and its dimensions.
const PROBE_TEXT: &str = "tatami";
/// A batch keeps each request busy so many times, so that few wait for the slowest. A failure loses one batch.
const ROUNDS_PER_BATCH: usize = 4;

/// Sooner than other backfills, since a model's time is often paid for, and a process that is killed loses what is not committed.
const COMMIT_AFTER: Duration = Duration::from_secs(30);

/// Which text is embedded, and where its vectors go.
#[derive(Clone, Debug)]
pub struct EmbedOptions {
    /// The column that gets the vectors.
    pub column: String,
    /// With `None`, that of the column's index, or else cosine.
    pub metric: Option<Metric>,
    /// The column, or the field of a struct, that has the text.
    pub from: String,
    /// Only these rows are embedded.
    pub filter: Option<Filter>,
    /// Only so many of a text's first characters are sent.
    pub max_chars: Option<usize>,
}

impl EmbedOptions {
    /// For all rows. `column` may be `COLUMN:METRIC`.
    pub fn new(column: &str, from: &str) -> Result<Self> {
        let (column, metric) = VectorSpec::parse_parts(column)?;
        Ok(Self { column, metric, from: from.to_owned(), filter: None, max_chars: None })
    }

    /// The rows that have text and no vector yet.
    fn rows_to_embed(&self) -> Filter {
        let lacking = col(&self.column).is_null().and(col(&self.from).ne(""));
        self.filter.iter().cloned().fold(lacking, Filter::and)
    }
}

impl Collection {
    /// Gives a vector to each row that has text and lacks one, as a [backfill](Self::backfill). The column gets a vector index,
    /// which records the model. From then on, a row whose text changes loses its vector.
    pub fn embed(&self, embedder: &Embedder, options: &EmbedOptions) -> Result<Updated> {
        let base = self.snapshot(None)?;
        base.check_can_embed(options)?;
        let declared = base.vector_spec_of(&options.column);
        let embedder = declared.map_or_else(|| Ok(embedder.clone()), |spec| embedder.for_column(spec))?;
        let probe = embedder.embed(&[PROBE_TEXT], &self.resources)?;
        let dimensions = probe.vectors.first().map_or(0, Vec::len);
        let metric = options.metric.or(declared.map(|spec| spec.metric)).unwrap_or_default();
        let spec = VectorSpec { column: options.column.clone(), metric, model: probe.model.clone() };
        base.declare_vectors(&spec, &options.from, dimensions)?;

        // From here on the endpoint is asked for the model by name, so a change of model is noticed.
        let embedder = embedder.model(probe.model);
        let backfill = Backfill {
            filter: Some(options.rows_to_embed()),
            commit_after: COMMIT_AFTER,
            batch_rows: embedder.texts_at_once().saturating_mul(ROUNDS_PER_BATCH),
            ..Backfill::new(&options.column, &[&options.from], "embed")
        };
        self.backfill(&backfill, &mut |rows: &RecordBatch| {
            let texts = cast(rows.column(0), &DataType::Utf8View)?;
            let shortened = |text: &'_ str| match options.max_chars.and_then(|most| text.char_indices().nth(most)) {
                Some((end, _)) => end,
                None => text.len(),
            };
            let texts: Vec<&str> =
                texts.as_string_view().iter().flatten().map(|text| &text[..shortened(text)]).collect();
            let vectors = embedder.embed(&texts, &self.resources)?.vectors;
            as_column(&vectors, dimensions).map_err(|error| error.at(Place::column(&options.column)))
        })
    }
}

impl Snapshot {
    fn vector_spec_of(&self, column: &str) -> Option<&VectorSpec> {
        self.settings()?.layout.vectors.iter().find(|spec| spec.column == column)
    }

    /// Fails before any text is sent.
    fn check_can_embed(&self, options: &EmbedOptions) -> Result<()> {
        self.check_writable()?;
        self.check_has_named_columns()?;
        self.check_name(&options.column)?;
        let dataset = self.dataset(&self.collection().resources);
        if let Some(filter) = &options.filter {
            let table = self.with_column(&options.column, Vec::new())?;
            table.dataset(dataset.resources()).scan().filter(filter.clone()).count()?;
        }
        let text = dataset.projection(Some(&[&options.from]))?;
        let data_type = match text.schema().field(0).data_type() {
            DataType::Dictionary(_, values) => values,
            other => other,
        };
        if !data_type.is_string() {
            let cause = format!("column {:?} holds {}, and only text is embedded", options.from, type_name(data_type));
            return Err(Error::usage(cause).at(&self.collection().root));
        }
        Ok(())
    }

    /// Commits the column, its index and the name of its `text`, unless the table has them.
    fn declare_vectors(&self, spec: &VectorSpec, text: &str, dimensions: usize) -> Result<()> {
        let collection = self.collection();
        let draft = self.draft();
        let mut indexes = NewIndexes::new(&draft, &collection.resources);
        let outcome = self.transact(Operation::Index, |edit| {
            let base = edit.base;
            let recorded = base.vector_spec_of(&spec.column);
            let spec = &spec.with_model_of(recorded.map_or(&[], std::slice::from_ref))?;
            let is_linked = base.settings().and_then(|it| it.embedded.get(&spec.column)).is_some_and(|it| it == text);
            if let Some(settings) = &mut edit.state.settings {
                settings.update(&|settings| drop(settings.embedded.insert(spec.column.clone(), text.to_owned())))?;
            }
            match base.dataset(&collection.resources).dimensions_of(&spec.column)? {
                Some(stored) if stored != dimensions => return Err(other_dimensions(dimensions, stored)),
                Some(_) if recorded == Some(spec) => return Ok((!is_linked).then_some(())),
                Some(_) => {}
                None => {
                    let column = Field::new(&spec.column, as_column(&[], dimensions)?.data_type().clone(), true);
                    edit.make_room_for(&Schema::new(vec![column]), "the embedder", 0..0)?;
                    edit.state.extensions.history.unstable.insert(spec.column.clone());
                }
            }
            edit.state.settings.iter_mut().try_for_each(|settings| settings.set_vector_index(spec))?;
            indexes.attach(edit, spec).map(Some)
        });
        settle(draft, outcome).map(drop).map_err(|error| error.at(Place::column(&spec.column)).at(&collection.root))
    }
}

fn as_column(vectors: &[Vec<f32>], dimensions: usize) -> Result<ArrayRef> {
    let size = i32::try_from(dimensions).map_err(Error::internal)?;
    let mut column = FixedSizeListBuilder::new(Float32Builder::with_capacity(vectors.len() * dimensions), size);
    for vector in vectors {
        if vector.len() != dimensions {
            return Err(other_dimensions(vector.len(), dimensions));
        }
        column.values().append_slice(vector);
        column.append(true);
    }
    Ok(Arc::new(column.finish()))
}

fn other_dimensions(given: usize, stored: usize) -> Error {
    Error::input(format_args!("the embedder gives {given} dimensions, and the column's vectors have {stored}"))
        .with_hint("another model needs another column")
}
