//! Puts a data file and its side parts together as a fragment, under today's names.

use std::sync::Arc;

use tatami_dataset::{Fragment, IndexNames, PartFile, TableSchema, column_of_field};

use crate::format::data_file::DataFile;
use crate::read::file_entry::{FileEntry, open_data};
use crate::read::snapshot::Snapshot;
use crate::store::object::ObjectRef;

impl Snapshot {
    pub(crate) fn fragment(&self, file: &Arc<DataFile>) -> Fragment {
        let entry = FileEntry::new(self.shared_collection(), file.clone());
        let mut fragment = Fragment::from_catalog(self.collection().locate(file.id()), Arc::new(entry));
        let history = self.history();
        let parts = file.parts();
        let table = TableSchema::numbered(self.schema().clone());
        if parts.epoch < history.epoch() {
            let written = self.main_schemas()[parts.epoch]
                .get_or_init(|| table.renamed(&|column| history.name_at(parts.epoch, column).map(str::to_owned)));
            fragment = fragment.written_as(written.clone()).renaming_indexed(self.index_names(parts.epoch));
        }
        for part in &parts.columns {
            let written = table.renamed(&|column| part.name_of(column, history).map(str::to_owned));
            fragment = fragment.with_columns(self.part_file(part.stored), written);
        }
        for part in &parts.indexes {
            let file = self.part_file(part.stored).renaming_indexed(self.index_names(part.epoch));
            fragment = fragment.with_index(file, part.section);
        }
        fragment
    }

    fn part_file(&self, stored: ObjectRef) -> PartFile {
        let collection = self.shared_collection();
        PartFile::unopened(collection.locate(stored.id), move || open_data(&collection, &stored))
    }

    /// How the indexes that were written at `epoch` name today's columns.
    fn index_names(&self, epoch: usize) -> IndexNames {
        let vectors = self.settings().into_iter().flat_map(|settings| &settings.layout.vectors);
        let written = vectors
            .filter_map(|spec| Some((self.history().name_at(epoch, &spec.column)?.to_owned(), spec.column.clone())));
        IndexNames { text_fields: self.renamed_fields(epoch), vector_columns: Some(written.collect()) }
    }

    /// The indexed fields that had another name at `epoch`: that name, and today's.
    fn renamed_fields(&self, epoch: usize) -> Vec<(String, String)> {
        let mut renamed = Vec::new();
        for field in self.settings().iter().flat_map(|settings| settings.indexed_fields()) {
            let Some(column) = column_of_field(self.schema(), field) else { continue };
            let column = self.schema().field(column).name();
            if let Some(written) = self.history().name_at(epoch, column).filter(|written| written != column) {
                renamed.push((format!("{written}{}", &field[column.len()..]), field.to_owned()));
            }
        }
        renamed
    }
}
