//! A table's `index`: signed JSON for other programs to read. It is derived from the manifest, which is the truth.

use std::collections::HashMap;

use chrono::{DateTime, SecondsFormat, Utc};
use serde_json::{Map, Value, json};
use tatami_runtime::{Action, action, message};

use super::Database;
use crate::collection::{KEY_VARIABLE, Snapshot};
use crate::{Error, ErrorKind, Location, Result};

const FORMAT_VERSION: u32 = 1;
const SIGNATURE: &str = "signature";

fn location_of(snapshot: &Snapshot) -> Location {
    snapshot.collection().location().join("index")
}

fn time(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(SecondsFormat::AutoSi, true)
}

impl Database {
    /// The stored index, unless it is missing or describes another version.
    pub(super) fn current_index(&self, snapshot: &Snapshot) -> Result<Option<Value>> {
        let location = location_of(snapshot);
        let bytes = match location.read() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => bytes?,
        };
        let mut index: Map<String, Value> = serde_json::from_slice(&bytes).unwrap_or_default();
        let signature = index.shift_remove(SIGNATURE);
        let index = Value::Object(index);
        let is_right = signature
            .as_ref()
            .and_then(Value::as_str)
            .is_some_and(|found| self.key.has_signed(index.to_string().as_bytes(), found));
        if !is_right || index["database"] != self.name || index["name"] != snapshot.collection().location().name() {
            return Err(Error::corrupt("its signature is wrong or missing").at(location).with_hint(message![
                format!("the table's manifest does match {KEY_VARIABLE}, so "),
                action(Action::SdbSync),
                " can write the index anew"
            ]));
        }
        Ok((index["version"] == snapshot.version()).then(|| self.signed(index)))
    }

    pub(super) fn derive_index(&self, snapshot: &Snapshot) -> Result<Value> {
        let folder = snapshot.collection().location();
        let stored: HashMap<Location, _> =
            folder.join("data").list()?.into_iter().map(|entry| (entry.location.clone(), entry)).collect();
        let inputs: HashMap<String, _> =
            snapshot.inputs()?.into_iter().map(|input| (input.path.clone(), input)).collect();
        let mut contents = Vec::new();
        for (file, paths) in snapshot.files().into_iter().zip(snapshot.origins()?) {
            let location = folder.join(&file.name);
            let entry = stored
                .get(&location)
                .ok_or_else(|| Error::new(ErrorKind::NotFound, "a file of the table is missing").at(&location))?;
            let original = paths.iter().filter_map(|path| inputs.get(path)).map(|input| {
                json!({"path": input.path, "etag": input.etag, "last-modified": time(input.modified), "format": input.format})
            });
            contents.push(json!({
                "path": format!("db/{}/{}/{}", self.name, folder.name(), file.name),
                "etag": entry.etag,
                "last-modified": time(entry.modified.into()),
                "format": "tatami",
                "size": file.bytes,
                "rows": file.rows,
                "blake3": file.hash,
                "original": original.collect::<Vec<_>>(),
            }));
        }
        let mut definition: Map<String, Value> =
            serde_json::from_str(snapshot.definition().unwrap_or("{}")).map_err(Error::corrupt)?;
        definition.retain(|_, value| !value.is_null() && *value != json!({}));
        Ok(self.signed(json!({
            "format-version": FORMAT_VERSION,
            "name": folder.name(),
            "database": self.name,
            "created": time(snapshot.created()),
            "version": snapshot.version(),
            "rows": snapshot.commit().rows,
            "definition": definition,
            "contents": contents,
        })))
    }

    /// Writes the index if the stored one is not that of the latest version, which it returns.
    pub(super) fn repair_index(&self, mut snapshot: Snapshot) -> Result<Snapshot> {
        snapshot = snapshot.newer()?.unwrap_or(snapshot);
        loop {
            let is_current = match self.current_index(&snapshot) {
                Err(error) if error.kind() == ErrorKind::Corrupt => false,
                index => index?.is_some(),
            };
            if !is_current {
                location_of(&snapshot).write(format!("{:#}\n", self.derive_index(&snapshot)?).as_bytes(), true)?;
            }
            // We may just have overwritten the index of a racing sync's later version.
            match snapshot.newer()? {
                Some(newer) => snapshot = newer,
                None => return Ok(snapshot),
            }
        }
    }

    /// The signature is over the rest as compact JSON.
    fn signed(&self, mut index: Value) -> Value {
        index[SIGNATURE] = self.key.sign(index.to_string().as_bytes()).to_string().into();
        index
    }
}
