//! Names versions, and takes such names away.

use std::fs::File;

use tatami_runtime::{Error, Result};

use crate::commit::edit::Edit;
use crate::format::log::Operation;
use crate::read::tags::{Version, check_tag};
use crate::store::collection::Collection;

impl Collection {
    /// Gives a version, or else the latest, a name. No vacuum removes a version that has one. It returns the version.
    pub fn tag(&self, name: &str, version: Option<u64>) -> Result<u64> {
        check_tag(name)?;
        let latest = self.snapshot(None)?;
        let _vacuums_wait = self.lock(File::lock_shared);
        let mut tagged = 0;
        latest.transact(Operation::Tag, |edit| {
            let base = edit.base;
            tagged = version.unwrap_or(base.version());
            if let Some(&named) = base.state().extensions.tags.names.get(name) {
                // The commit of a tag is a version too, and running the same command again must not fail for that.
                let is_unchanged =
                    version.is_none() && named + 1 == tagged && base.commit().operation == Operation::Tag;
                if named != tagged && !is_unchanged {
                    return Err(Error::input(format_args!("the tag {name:?} names version {named} already"))
                        .at(&self.root)
                        .with_hint("delete the tag first, to move it"));
                }
                tagged = named;
                return Ok(None);
            }
            if !base.state().extensions.tags.versions.contains_key(&tagged) {
                let earlier = base.whole_version(tagged, "a tag")?;
                edit.store_tagged(Edit::new(&earlier), false)?;
            }
            edit.state.extensions.tags.names.insert(name.to_owned(), tagged);
            Ok(Some(()))
        })?;
        Ok(tagged)
    }

    /// Takes a name away, and returns the version that had it. A vacuum may then remove that.
    pub fn untag(&self, name: &str) -> Result<u64> {
        let (_, version) = self.snapshot(None)?.transact(Operation::Tag, |edit| {
            let version = edit.base.number_of(&Version::Tag(name.to_owned()))?;
            let tags = &mut edit.state.extensions.tags;
            tags.names.remove(name);
            if !tags.names.values().any(|&named| named == version) {
                tags.versions.remove(&version);
            }
            Ok(Some(version))
        })?;
        Ok(version.unwrap_or_default())
    }
}
