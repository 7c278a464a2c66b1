//! Columns of text that is JSON: Arrow's `arrow.json` extension type.

use arrow::datatypes::{DataType, Field};

const EXTENSION: &str = "arrow.json";

pub(crate) fn field(name: &str) -> Field {
    let metadata = [("ARROW:extension:name", EXTENSION), ("ARROW:extension:metadata", "")];
    let metadata: std::collections::HashMap<_, _> =
        metadata.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    Field::new(name, DataType::Utf8, true).with_metadata(metadata)
}

pub(crate) fn is_json(field: &Field) -> bool {
    field.extension_type_name() == Some(EXTENSION)
}

/// Appends `text` on one line, if it is JSON.
pub(crate) fn embed(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let mut parser = jiter::Jiter::new(text);
    parser.next_skip().and_then(|()| parser.finish()).ok()?;
    // In valid JSON, these are white space.
    out.extend(text.iter().filter(|byte| !matches!(byte, b'\n' | b'\r' | b'\t')));
    Some(())
}
