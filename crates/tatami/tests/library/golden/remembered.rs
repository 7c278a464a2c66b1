//! What a collection stores beside its rows, and that only shows when it is next changed.

use std::sync::Arc;

use tatami::arrow::array::{AsArray, Int64Array, RecordBatch};
use tatami::arrow::compute::kernels::numeric::add;
use tatami::arrow::datatypes::Int64Type;
use tatami::collection::{self, AddOptions, Added, Backfill, Collection, Missing, Target, add_rows};
use tatami::{DedupeAction, DedupeOptions, Filter, Location, NamedOptions, ReadRequest, Resources, Rows};

use super::reading::check_values;
use super::{collection, released};

fn add_batch(table: &Collection, batch: RecordBatch) -> Added {
    add_rows(table, Rows::from(batch), &AddOptions::default()).unwrap()
}

#[test]
fn a_tag_names_a_version_that_has_otherwise_expired() {
    let latest = collection(&released("reshaped").location()).snapshot(None).unwrap();
    assert_eq!(latest.tags(), [("first".to_owned(), 3)]);
    assert!(latest.oldest_version() > 3);
}

#[test]
fn blocked_keys_and_rules_keep_rows_out() {
    // A purged key that is text, and a number.
    let purged = released("reshaped");
    assert_eq!(add_batch(&collection(&purged.copy()), purged.twin().slice(4, 3)).blocked_rows, 1);
    let number = Target::Keys(Arc::new(Int64Array::from(vec![3])));
    assert_eq!(collection(&released("chunked").copy()).unblock(number).unwrap().lifted, 1);

    // A rule blocks the first row, and the next two have blocked keys. The last was unblocked.
    let keyed = released("keyed");
    let added = add_batch(&collection(&keyed.copy()), keyed.twin().slice(11, 4));
    assert_eq!((added.blocked_rows, added.rows), (3, 1));
}

#[test]
fn a_key_of_several_columns_keeps_its_rules() {
    let case = released("keyed");
    let table = collection(&case.copy());
    let settings = table.snapshot(None).unwrap().settings().unwrap().clone();
    assert_eq!((settings.missing, settings.newest.as_deref()), (Some(Missing::Keep), Some("seen")));

    let (schema, mut columns, _) = case.twin().slice(0, 2).project(&[0, 1, 2]).unwrap().into_parts();
    columns[2] = Arc::new(Int64Array::from(vec![0, 1000]));
    let added = add_batch(&table, RecordBatch::try_new(schema, columns).unwrap());
    assert_eq!((added.outdated_rows, added.replaced_rows), (1, 1));
}

#[test]
fn marks_are_known_as_marks() {
    let case = released("keyed");
    let copy = case.copy();
    tatami::dedupe(&case.open_at(&copy), &DedupeOptions::new("text"), DedupeAction::Mark("duplicate_of".into()))
        .unwrap();
    check_values(&case, &collection(&copy).snapshot(None).unwrap().dataset(&Resources::default()));
}

#[test]
fn a_backfill_resumes_where_it_stopped() {
    let filter = Some(Filter::parse("id >= 2").unwrap());
    let backfill = Backfill { filter, ..Backfill::new("double", &["id"], "golden") };
    let mut given: Vec<i64> = Vec::new();
    let mut double = |batch: &RecordBatch| {
        given.extend(batch["id"].as_primitive::<Int64Type>().values());
        Ok(add(&batch["id"], &batch["id"])?)
    };
    collection(&released("backfilled").copy()).backfill(&backfill, &mut double).unwrap();
    assert_eq!(given, Vec::from_iter(15..30));
}

/// If a hash changed, an input that was added before would be refused as a changed one.
#[test]
fn the_ledger_hashes_an_input_and_its_options_as_it_did() {
    let case = released("chunked");
    let mut request = ReadRequest::default();
    case.read_options.iter().for_each(|(name, value)| request.set(name, value.as_str()).unwrap());
    let (read, selection) = request.finish(false).unwrap();
    let fresh = collection(&Location::in_memory("fresh"));
    let input = case.set.join("inputs/notes.csv").to_str().unwrap().to_owned();
    collection::add(&fresh, &[input], &AddOptions { read, selection, ..AddOptions::default() }).unwrap();

    let [then, now] = [collection(&case.location()), fresh].map(|table| {
        let input = table.snapshot(None).unwrap().inputs().unwrap().remove(0);
        (input.content.unwrap(), input.size.unwrap(), input.options[0])
    });
    assert_eq!(then, now);
}
