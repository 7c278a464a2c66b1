//! Keeps the vectors of a column to one length in all files. An index's writer sees only its own file.

use std::collections::HashSet;
use std::sync::Arc;

use tatami_runtime::{Error, Place, Result};

use crate::commit::edit::Edit;
use crate::format::data_file::DataFile;

impl Edit<'_> {
    /// Compares the files that it has written with each other, and with one that it leaves as it was.
    pub fn check_vector_dimensions(&self) -> Result<()> {
        let specs = self.state.settings.as_ref().map_or(&[][..], |settings| &settings.layout.vectors);
        if specs.is_empty() {
            return Ok(());
        }
        let objects = |file: &DataFile| (file.id(), Vec::from_iter(file.parts().indexes.iter().map(|it| it.stored.id)));
        let earlier: HashSet<_> = self.base.data_files().iter().map(|file| objects(file)).collect();
        let (kept, written): (Vec<_>, Vec<_>) = self.files.iter().partition(|file| earlier.contains(&objects(file)));
        let table = self.table();
        for spec in specs.iter().filter(|_| !written.is_empty()) {
            // A file with no vectors has no dimensions.
            let dimensions_of = |file: &&Arc<DataFile>| -> Option<Result<usize>> {
                let fragment = table.fragment(file);
                let index = fragment.vector_index(&spec.column);
                index.map(|index| index.map(|index| index.dimensions()).filter(|&count| count > 0)).transpose()
            };
            let mut usual = kept.iter().find_map(dimensions_of).transpose()?;
            for dimensions in written.iter().filter_map(dimensions_of) {
                let dimensions = dimensions?;
                let usual = *usual.get_or_insert(dimensions);
                if dimensions != usual {
                    let cause = format!("some new vectors have {dimensions} dimensions, and the others have {usual}");
                    return Err(Error::input(cause)
                        .at_all([Place::file(&self.base.collection().root), Place::column(&spec.column)])
                        .with_hint("nothing was changed; vectors of another length need a column of their own"));
                }
            }
        }
        Ok(())
    }
}
