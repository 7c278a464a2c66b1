//! One schema for files that differ: later ones may add columns and struct fields, and widen types.

mod change;
mod conform;
mod metadata;
mod names;
mod unify;

use arrow::datatypes::Fields;
pub use change::{needs_check, needs_rewrite};
pub use conform::{conform, conform_array};
pub use metadata::{RowChange, restate};
pub use names::{copy_with_type_hint, type_name, types_option};
pub use unify::{common_type, is_empty_object, is_utc, list_item, unify, unify_types};

/// For each of `wanted`, the place in `given` of the field of that name. Repeated names pair up in order.
fn places_in(given: &Fields, wanted: &Fields) -> Vec<Option<usize>> {
    let mut by_name: foldhash::HashMap<&str, Vec<usize>> = foldhash::HashMap::default();
    for (place, field) in given.iter().enumerate().rev() {
        by_name.entry(field.name()).or_default().push(place);
    }
    wanted.iter().map(|field| by_name.get_mut(field.name().as_str())?.pop()).collect()
}
