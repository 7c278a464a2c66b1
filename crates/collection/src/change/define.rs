//! Stores the definition of an `sdb` table.

use tatami_runtime::Result;

use crate::format::log::Operation;
use crate::read::snapshot::Snapshot;
use crate::store::collection::Collection;

impl Collection {
    /// Stores an `sdb` table's definition, making the collection if need be. `check` sees the version that it changes.
    pub fn define(&self, definition: &str, check: impl Fn(&Snapshot) -> Result<()>) -> Result<Snapshot> {
        let defined = self.prepared()?.transact(Operation::Define, |edit| {
            check(edit.base)?;
            let earlier = edit.state.definition.replace(definition.to_owned());
            Ok((earlier.as_deref() != Some(definition)).then_some(()))
        });
        Ok(defined?.0)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tatami_runtime::Resources;
    use tatami_search::IndexSpec;
    use tatami_storage::Location;

    use super::*;
    use crate::format::state::TableState;
    use crate::store::record::decode;

    #[test]
    fn what_a_later_tatami_stored_outlives_our_commits() {
        let collection = Collection::with_key(&Location::in_memory("c"), None, &Resources::default());
        let json = r#"{"key":null,"layout":{"index":null,"columns":{"later":1}},"later":2}"#;
        let store = collection.prepared().unwrap().transact(Operation::Define, |edit| {
            edit.state.settings = Some(json.to_owned().try_into().unwrap());
            edit.state.extensions.unknown.push((7, b"later".to_vec()));
            Ok(Some(()))
        });
        store.unwrap();
        collection.define("{}", |_| Ok(())).unwrap();
        collection.vacuum(Duration::ZERO).unwrap();

        let TableState { settings, extensions, .. } = collection.snapshot(None).unwrap().state().clone();
        assert_eq!(extensions.unknown, [(7, b"later".to_vec())]);
        let mut settings = settings.unwrap();
        settings.set_index(&IndexSpec::parse("a").unwrap()).unwrap();
        assert_eq!(
            String::from(settings),
            json.replace(
                r#""index":null"#,
                r#""index":{"fields":[{"name":"a","weight":1.0}],"stem":null,"analyser":2}"#
            )
        );
        assert_eq!(decode::<Operation>(&[99]).unwrap(), Operation::Other);
    }
}
