//! Random filters on random columns of every type, against a row-by-row evaluator.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, DictionaryArray, Int8Array, RecordBatch, StructArray};
use arrow::compute::{concat, take};
use arrow::datatypes::{DataType, Field};
use fastrand::Rng;
use tatami_expr::schema::{conform_array, unify_types};
use tatami_expr::{
    Bounds, ColumnPath, Evidence, Filter, Keys, Verdict, bloom, col, compare_keys, keys_to_array, parse_keys,
};

use crate::ladder::{LADDERS, Ladder};

const ROWS: usize = 150;

struct Column {
    name: String,
    ladder: Ladder,
    rungs: Vec<Option<usize>>,
    array: ArrayRef,
}

/// Runs of values, so that bounds rule some slices out; perhaps as a dictionary, perhaps inside a struct.
fn column(name: &str, ladder: Ladder, data_type: &DataType, rng: &mut Rng) -> Column {
    let stored = ladder.stored(data_type);
    let entries = concat(&stored.iter().map(|(_, array)| array.as_ref()).collect::<Vec<_>>()).unwrap();
    let mut codes = Vec::new();
    while codes.len() <= ROWS {
        codes.extend(vec![(rng.u8(..6) > 0).then(|| rng.i8(0..stored.len() as i8)); rng.usize(1..6)]);
    }
    let mut rungs: Vec<_> = codes.iter().map(|code| code.map(|code| stored[code as usize].0)).collect();
    let codes = Int8Array::from(codes);
    let mut array = if rng.u8(..3) == 0 {
        Arc::new(DictionaryArray::new(codes, entries))
    } else {
        take(&entries, &codes, None).unwrap()
    };
    let mut name = name.to_owned();
    if rng.u8(..4) == 0 {
        let valid: Vec<bool> = rungs.iter().map(|_| rng.u8(..9) > 0).collect();
        rungs.iter_mut().zip(&valid).for_each(|(rung, &valid)| *rung = rung.filter(|_| valid));
        let fields = vec![Field::new("x", array.data_type().clone(), true)];
        array = Arc::new(StructArray::new(fields.into(), vec![array], Some(valid.into())));
        name += ".x";
    }
    Column { name, ladder, rungs: rungs[1..=ROWS].to_vec(), array: array.slice(1, ROWS) }
}

fn leaf_of(array: &ArrayRef) -> ArrayRef {
    ColumnPath::all(0, array.data_type()).last().unwrap().select(array).unwrap()
}

type Truth = Vec<Option<bool>>;

fn literal(ladder: Ladder, rng: &mut Rng) -> (String, Option<usize>) {
    let rungs = ladder.rungs();
    let rung = rng.usize(..rungs.len());
    let is_bare =
        ladder == Ladder::Numbers && rungs[rung].parse::<f64>().unwrap().is_finite() || ladder == Ladder::Booleans;
    match rng.u8(..24) {
        0 => ("NULL".into(), None),
        1..16 if is_bare => (rungs[rung].clone(), Some(rung)),
        _ => (format!("'{}'", rungs[rung].replace('\'', "''")), Some(rung)),
    }
}

fn and(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(false) || b == Some(false) { Some(false) } else { a.and(b) }
}

fn or(a: Option<bool>, b: Option<bool>) -> Option<bool> {
    if a == Some(true) || b == Some(true) { Some(true) } else { a.and(b) }
}

fn holds(left: Option<usize>, operator: &str, right: Option<usize>) -> Option<bool> {
    Some(operator.contains(["<", "=", ">"][(left?.cmp(&right?) as i8 + 1) as usize]))
}

fn is_like(text: &[char], pattern: &[char]) -> bool {
    match pattern {
        [] => text.is_empty(),
        ['%', rest @ ..] => (0..=text.len()).any(|skip| is_like(&text[skip..], rest)),
        ['_', rest @ ..] => !text.is_empty() && is_like(&text[1..], rest),
        ['\\', c, rest @ ..] | [c, rest @ ..] => text.first() == Some(c) && is_like(&text[1..], rest),
    }
}

fn is_text(column: &Column) -> bool {
    leaf_of(&column.array).data_type().to_string().contains("Utf8")
}

fn condition(columns: &[Column; 2], depth: usize, rng: &mut Rng) -> (String, Truth) {
    let Column { name, ladder, rungs, .. } = &columns[rng.usize(..2)];
    let each = |test: &dyn Fn(Option<usize>) -> Option<bool>| rungs.iter().map(|&rung| test(rung)).collect::<Truth>();
    let operator = rng.choice(["=", "<>", "<", "<=", ">", ">="]).unwrap();
    let ((text, value), (high_text, high)) = (literal(*ladder, rng), literal(*ladder, rng));
    match rng.u8(..if depth == 0 { 8 } else { 16 }) {
        0 => (format!("{text} {operator} {name}"), each(&|rung| holds(value, operator, rung))),
        1 => (
            format!("{name} BETWEEN {text} AND {high_text}"),
            each(&|rung| and(holds(rung, ">=", value), holds(rung, "<=", high))),
        ),
        2 => {
            let (texts, values): (Vec<_>, Vec<_>) = (0..rng.usize(1..20)).map(|_| literal(*ladder, rng)).unzip();
            let is_in = |rung| values.iter().map(|&value| holds(rung, "=", value)).fold(Some(false), or);
            (format!("{name} IN ({})", texts.join(", ")), each(&is_in))
        }
        3 if rng.bool() => (format!("{name} IS NULL"), each(&|rung| Some(rung.is_none()))),
        3 => (format!("{name} IS DISTINCT FROM {text}"), each(&|rung| Some(rung != value))),
        4 if is_text(&columns[0]) == is_text(&columns[1]) => {
            let [a, b] = columns;
            (
                format!("{} {operator} {}", a.name, b.name),
                a.rungs.iter().zip(&b.rungs).map(|(&a, &b)| holds(a, operator, b)).collect(),
            )
        }
        5 if columns.iter().all(is_text) => {
            let pattern: String =
                (0..rng.usize(..4)).map(|_| rng.choice(["a", "b", "%", "_", "\\%", "k語"]).unwrap()).collect();
            let (texts, chars) = (ladder.rungs(), |text: &str| text.chars().collect::<Vec<_>>());
            (format!("{name} LIKE '{pattern}'"), each(&|rung| Some(is_like(&chars(&texts[rung?]), &chars(&pattern)))))
        }
        4..8 => (format!("{name} {operator} {text}"), each(&|rung| holds(rung, operator, value))),
        choice => {
            let ((a_text, a), (b_text, b)) = (condition(columns, depth - 1, rng), condition(columns, depth - 1, rng));
            let both = |join: fn(_, _) -> _| a.iter().zip(&b).map(|(&a, &b)| join(a, b)).collect();
            match choice {
                8..10 => (format!("({a_text} AND {b_text})"), both(and)),
                10..12 => (format!("({a_text} OR {b_text})"), both(or)),
                12 => (format!("({a_text}) IS NOT FALSE"), both(|a, _| Some(a != Some(false)))),
                _ => (format!("NOT ({a_text})"), both(|a, _| a.map(|a| !a))),
            }
        }
    }
}

struct Statistics<'a>(&'a RecordBatch);

impl Evidence for Statistics<'_> {
    fn bounds(&self, path: &ColumnPath) -> Option<Bounds> {
        let values = path.select(self.0.column(path.column)).unwrap();
        let mut bounds = Bounds::of(&values.slice(0, values.len() / 2));
        bounds.merge(&Bounds::of(&values.slice(values.len() / 2, values.len().div_ceil(2))));
        assert_eq!(bounds, Bounds::of(&values));
        Some(bounds)
    }

    fn may_contain(&self, path: &ColumnPath, hashes: &[u64]) -> bool {
        let filter = bloom::build(&bloom::hashes(&path.select(self.0.column(path.column)).unwrap()).unwrap(), 10);
        hashes.iter().any(|&hash| bloom::may_contain(&filter, hash))
    }
}

fn each_type_pair(mut check: impl FnMut(Ladder, &DataType, &DataType, &mut Rng)) {
    let mut rng = Rng::with_seed(7);
    for ladder in LADDERS {
        for (a, b) in ladder.types().iter().flat_map(|a| ladder.types().into_iter().map(move |b| (a, b))) {
            check(ladder, a, &b, &mut rng);
        }
    }
}

#[test]
fn evaluation_and_pruning_agree_with_a_row_by_row_evaluator() {
    let mut verdicts = [0; 3];
    each_type_pair(|ladder, a, b, rng| {
        let columns = [column("a", ladder, a, rng), column("b", ladder, b, rng)];
        let stored =
            RecordBatch::try_from_iter([("a", columns[0].array.clone()), ("b", columns[1].array.clone())]).unwrap();
        // Half the time `a` is read widened, while its statistics remain those of the stored type.
        let wide = unify_types(stored.column(0).data_type(), b).filter(|_| rng.bool() && ladder != Ladder::Texts);
        let widened = wide.map_or(stored.column(0).clone(), |wide| conform_array(stored.column(0), &wide).unwrap());
        let batch = RecordBatch::try_from_iter([("a", widened), ("b", stored.column(1).clone())]).unwrap();
        for _ in 0..12 {
            let (text, truth) = condition(&columns, rng.usize(..3), rng);
            let expected: Vec<bool> = truth.iter().map(|&truth| truth == Some(true)).collect();
            let filter = Filter::parse(&text).unwrap_or_else(|error| panic!("{text}: {error}"));
            assert_eq!(Filter::parse(&filter.to_string()).unwrap(), filter, "{text}");
            let predicate = filter.bind(&batch.schema()).unwrap_or_else(|error| panic!("{text}: {error}"));
            assert_eq!(
                predicate.evaluate_batch(&batch).unwrap().iter().collect::<Vec<_>>(),
                expected,
                "{text} on {a}, {b}"
            );
            for _ in 0..6 {
                let (start, rows) = (rng.usize(..ROWS - 9), rng.usize(1..9));
                let expected = &expected[start..start + rows];
                assert!(
                    predicate.evaluate_batch(&batch.slice(start, rows)).unwrap().iter().eq(expected.iter().copied())
                );
                let verdict = predicate.test(&Statistics(&stored.slice(start, rows)));
                let is_sound =
                    verdict == Verdict::Maybe || expected.iter().all(|&passed| passed == (verdict == Verdict::Always));
                assert!(is_sound, "{verdict:?} for {text} on {a}, {b}");
                verdicts[verdict as usize] += 1;
            }
        }
    });
    assert!(verdicts.iter().all(|&count| count > 3000), "{verdicts:?}");
}

#[test]
fn keys_sort_as_values_do_and_lead_back_to_them() {
    let mut rng = Rng::with_seed(8);
    for (ladder, data_type) in
        LADDERS.into_iter().flat_map(|ladder| ladder.types().into_iter().map(move |of| (ladder, of)))
    {
        let Column { rungs, array, .. } = column("a", ladder, &data_type, &mut rng);
        let array = leaf_of(&array);
        let keys = Keys::of(&array).unwrap();
        let back = keys_to_array((0..ROWS).map(|row| keys.get(row)), array.data_type()).unwrap();
        let texts = ladder.rungs();
        let parsed = parse_keys(&texts.iter().map(String::as_str).collect::<Vec<_>>(), &data_type).unwrap();
        assert_eq!((back.data_type(), parsed.data_type()), (&data_type, &data_type));
        let (back, parsed) = (Keys::of(&back).unwrap(), Keys::of(&parsed).unwrap());
        for row in 0..ROWS {
            let (other, last) = (rng.usize(..ROWS), |row: usize| rungs[row].unwrap_or(usize::MAX));
            assert_eq!(compare_keys(keys.get(row), keys.get(other)), last(row).cmp(&last(other)), "{data_type}");
            assert_eq!(back.get(row), keys.get(row), "{data_type}");
            assert_eq!(rungs[row].and_then(|rung| parsed.get(rung)), keys.get(row), "{data_type}");
        }

        let batch = RecordBatch::try_from_iter([("a", array.clone())]).unwrap();
        let predicate = col("a").is_in_array(&array.slice(0, 40)).unwrap().bind(&batch.schema()).unwrap();
        let expected = rungs.iter().map(|rung| rung.is_some() && rungs[..40].contains(rung));
        assert!(predicate.evaluate_batch(&batch).unwrap().iter().eq(expected), "{data_type}");
    }
}
