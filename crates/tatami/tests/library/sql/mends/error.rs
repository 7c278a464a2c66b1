//! The wording of DataFusion's errors.

use super::answers;

#[test]
fn messages_need_their_data_structures_taken_out() {
    for (query, words) in [
        ("SELECT id FROM t a WHERE id IN (SELECT id FROM t b WHERE b.l = a.l LIMIT 1)", "QUALIFY row_number()"),
        ("SELECT 'a' COLLATE nocase", "not supported: Collate, near line 1, column 8"),
    ] {
        let (ours, theirs) = answers(query);
        let message = ours.unwrap_err();
        assert!(message.contains(words) && !message.contains('{'), "{message}");
        assert!(theirs.unwrap_err().contains(" { "), "DataFusion now says this plainly: {query}");
    }
}

/// Each is told by a part of DataFusion's message, so this also fails if that is reworded.
#[test]
fn what_datafusion_cannot_do_needs_another_way_to_write_it() {
    for (query, words) in [
        ("SELECT id FROM t a WHERE id IN (SELECT id FROM t b WHERE b.l = a.l LIMIT 1)", "this IN subquery"),
        ("SELECT id FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.id = a.id OFFSET 1)", "this EXISTS subquery"),
        ("SELECT (SELECT max(b.id) FROM t b WHERE b.id < a.id) FROM t a", "this subquery as a value"),
        ("SELECT (SELECT b.id FROM t b WHERE b.id = a.id) FROM t a", "may give several rows"),
        ("SELECT * FROM unnest([1]) WITH ORDINALITY", "WITH ORDINALITY"),
        ("SELECT * FROM t a, LATERAL (SELECT a.id + b.id FROM t b LIMIT 1) c", "a column of the outer query"),
        ("SELECT INTERVAL (id) DAY FROM t", "INTERVAL with a computed length"),
        ("SELECT INTERVAL '1 day' / INTERVAL '1 hour'", "multiplying or dividing an interval"),
        ("SELECT id FROM t WHERE unnest(l) = 1", "unnest() in this clause"),
        ("SELECT * FROM t PIVOT (sum(id) FOR id IN (1))", "not supported: PIVOT"),
        ("SELECT * FROM t UNPIVOT (n FOR name IN (id))", "not supported: UNPIVOT"),
    ] {
        let (ours, theirs) = answers(query);
        assert!(theirs.is_err(), "DataFusion now runs this: {query}");
        assert!(ours.as_ref().is_err_and(|message| message.contains(words)), "{query}: {ours:?}");
    }
}

#[test]
fn a_value_is_not_taken_for_the_words_of_an_error() {
    for value in ["Unsupported interval argument", "Invalid interval arithmetic operation", "f(Some(1), None)"] {
        let message = answers(&format!("SELECT CAST('{value}' AS INT)")).0.unwrap_err();
        assert!(message.contains(value) && !message.contains("not supported"), "{message}");
    }
}
