//! Encodes one column of one row group.

use std::io;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{DataType, Field, Schema};
use bytes::Bytes;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::properties::WriterPropertiesPtr;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{SchemaDescriptor, TypePtr};
use tatami_runtime::Result;

use super::categorical;
use super::columns::leaf_of;
use crate::guard::from_parquet;
use crate::output::categories::Dictionaries;

/// Every row group repeats its categories. Past this size, those with no order to keep are written as plain values. A
/// rule of thumb.
const UNORDERED_CATEGORIES_BYTES: usize = 1 << 20;

/// One of the file's columns.
pub(super) struct LeafColumn {
    /// A schema with only this column.
    pub schema: TypePtr,
    /// Whether the field at the top of its path may be null.
    pub is_nullable: bool,
    /// Whether it is a dictionary whose order has a meaning.
    pub is_ordered: bool,
}

pub(super) enum EncodedLeaf {
    Values(ArrowColumnChunk),
    Categories(Bytes, ColumnCloseResult),
}

impl EncodedLeaf {
    pub fn append_to<W: io::Write + Send>(self, group: &mut SerializedRowGroupWriter<'_, W>) -> Result<()> {
        match self {
            Self::Values(chunk) => chunk.append_to_row_group(group).map_err(from_parquet),
            Self::Categories(pages, close) => group.append_column(&pages, close).map_err(from_parquet),
        }
    }
}

impl LeafColumn {
    pub fn name(&self) -> &str {
        self.schema.get_fields()[0].name()
    }

    /// Encodes `parts`, of which there is at least one.
    pub fn encode(&self, parts: &[ArrayRef], properties: &WriterPropertiesPtr) -> Result<EncodedLeaf> {
        let field = Field::new(self.name(), parts[0].data_type().clone(), self.is_nullable);
        if let DataType::Dictionary(_, value_type) = leaf_of(&parts[0]).data_type() {
            let mut dictionaries = Dictionaries::default();
            for part in parts {
                dictionaries.add(leaf_of(part).as_any_dictionary().values())?;
            }
            if self.is_ordered || dictionaries.bytes() <= UNORDERED_CATEGORIES_BYTES {
                let column = SchemaDescriptor::new(self.schema.clone()).column(0);
                let categories = dictionaries.finish(value_type)?;
                let (pages, close) = categorical::encode(column, &field, parts, categories, properties)?;
                return Ok(EncodedLeaf::Categories(pages, close));
            }
        }
        self.encode_values(&field, parts, properties).map(EncodedLeaf::Values).map_err(from_parquet)
    }

    fn encode_values(
        &self,
        field: &Field,
        parts: &[ArrayRef],
        properties: &WriterPropertiesPtr,
    ) -> parquet::errors::Result<ArrowColumnChunk> {
        // The library makes the writers of all a file's columns at once, and each takes 100 kB or more. A file that
        // has only this column, and is never written, gives just the one.
        let file = SerializedFileWriter::new(io::sink(), self.schema.clone(), properties.clone())?;
        let factory = ArrowRowGroupWriterFactory::try_new(&file, Arc::new(Schema::new(vec![field.clone()])))?;
        let mut writer = factory.create_column_writers(0)?.swap_remove(0);
        for part in parts {
            for leaf in compute_leaves(field, part)? {
                writer.write(&leaf)?;
            }
        }
        writer.close()
    }
}
