//! Text that is read for a table which has types already, and keys whose spelling is their identity.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::OffsetBuffer;
use arrow::compute::cast;
use arrow::datatypes::*;
use tatami_formats::{Codec, OutputFormat, parse_type, parse_types};

use crate::sandbox::{Sandbox, assert_has, filler, written};

fn expecting(types: &str) -> Sandbox {
    let fields = parse_types(types).unwrap().into_iter().map(|(name, data_type)| Field::new(name, data_type, true));
    let mut sandbox = Sandbox::new();
    sandbox.options.expected = Some(Schema::new(fields.collect::<Fields>()).into());
    sandbox
}

fn extension(field: Field, name: &str) -> Field {
    field.with_metadata([("ARROW:extension:name", name), ("ARROW:extension:metadata", "")])
}

/// Three rows, the last of them null, of each type that has a spelling.
fn flat_columns() -> Vec<(Field, ArrayRef)> {
    let typed = |array: &dyn Array, name: &str| cast(array, &parse_type(name).unwrap()).unwrap();
    let integers = Int64Array::from(vec![Some(-7), Some(100), None]);
    let ticks = Int64Array::from(vec![Some(1_700_000_000_123), Some(-86_400_001), None]);
    let floats = Float64Array::from(vec![Some(0.1), Some(f64::NEG_INFINITY), None]);
    let texts = StringArray::from(vec![Some("007"), Some(""), None]);
    let decimals = StringArray::from(vec![Some("1234567.10"), Some("-0.05"), None]);
    let bytes =
        FixedSizeBinaryArray::try_from_sparse_iter_with_size([Some([7; 16]), Some([255; 16]), None].into_iter(), 16);
    let bytes: ArrayRef = Arc::new(bytes.unwrap());
    let mut arrays: Vec<ArrayRef> = vec![
        Arc::new(BooleanArray::from(vec![Some(true), Some(false), None])),
        Arc::new(UInt64Array::from(vec![Some(u64::MAX), Some(0), None])),
        Arc::new(Date32Array::from(vec![Some(19_000), Some(i32::MAX), None])),
        Arc::new(Date64Array::from(vec![Some(86_400_000), Some(-86_400_000 * 800_000), None])),
        Arc::new(Time32SecondArray::from(vec![Some(0), Some(86_399), None])),
        Arc::new(Time64NanosecondArray::from(vec![Some(1), Some(3_600_000_000_000), None])),
        Arc::new(IntervalYearMonthArray::from(vec![Some(14), Some(-1), None])),
        Arc::new(IntervalDayTimeArray::from(vec![
            Some(IntervalDayTime::new(3, -1500)),
            Some(IntervalDayTime::ZERO),
            None,
        ])),
        Arc::new(IntervalMonthDayNanoArray::from(vec![Some(IntervalMonthDayNano::new(1, -2, 3)), None, None])),
        bytes.clone(),
    ];
    arrays.extend(["int8", "int16", "int32", "int64", "Dictionary(Int8, Int64)"].map(|name| typed(&integers, name)));
    arrays.extend(["float16", "float32", "float64"].map(|name| typed(&floats, name)));
    arrays
        .extend(["text", "LargeUtf8", "Utf8View", "Dictionary(UInt8, Utf8)", "binary"].map(|name| typed(&texts, name)));
    arrays.extend(["decimal(12,2)", "Decimal32(9, 2)", "Decimal256(60, 45)"].map(|name| typed(&decimals, name)));
    let times = ["timestamp[ms]", "timestamp[s]", "timestamp[ns, UTC]", "timestamp[us, Asia/Kolkata]", "Duration(ms)"];
    arrays.extend(times.map(|name| typed(&ticks, name)));
    let field = |array: &ArrayRef| Field::new("value", array.data_type().clone(), true);
    let mut columns: Vec<_> = arrays.into_iter().map(|array| (field(&array), array)).collect();
    let json: ArrayRef = Arc::new(StringArray::from(vec![Some(r#""12""#), Some(r#"[12,{"a":"b"}]"#), None]));
    columns.push((extension(field(&json), "arrow.json"), json));
    columns.push((extension(field(&bytes), "arrow.uuid"), bytes));
    columns
}

/// The values in a list, a struct, a map and a list of a fixed size.
fn nestings(field: &Field, values: &ArrayRef) -> Vec<ArrayRef> {
    let (item, nulls) = (Arc::new(field.clone()), Some(vec![true, true, false].into()));
    let offsets = OffsetBuffer::from_lengths([3, 0, 0]);
    let keys: ArrayRef = Arc::new(Int32Array::from(vec![5, -1, 3]));
    let entries = StructArray::from(vec![
        (Field::new("key", DataType::Int32, false).into(), keys),
        (item.clone(), values.clone()),
    ]);
    let entry = Arc::new(Field::new("entries", entries.data_type().clone(), false));
    vec![
        Arc::new(ListArray::new(item.clone(), offsets.clone(), values.clone(), nulls.clone())),
        Arc::new(StructArray::new(vec![item.clone()].into(), vec![values.clone()], nulls.clone())),
        Arc::new(MapArray::new(entry, offsets, entries, nulls.clone(), false)),
        Arc::new(FixedSizeListArray::new(item, 1, values.clone(), nulls)),
    ]
}

#[test]
fn a_table_takes_its_own_export_back() {
    let mut columns = flat_columns();
    for (field, values) in flat_columns() {
        let nested = nestings(&field, &values).into_iter();
        columns.extend(nested.map(|array| (Field::new("value", array.data_type().clone(), true), array)));
    }
    for (field, array) in columns {
        let schema = Arc::new(Schema::new(vec![Field::new("id", DataType::Int16, false), field]));
        let table =
            RecordBatch::try_new(schema.clone(), vec![Arc::new(Int16Array::from(vec![1, 2, 3])), array]).unwrap();
        let mut sandbox = Sandbox::new();
        sandbox.options.expected = Some(schema);
        let as_json = |batches: &[RecordBatch]| written(OutputFormat::Jsonl, Codec::None, batches).unwrap();
        for (name, format) in [("a.jsonl", OutputFormat::Jsonl), ("a.csv", OutputFormat::Csv)] {
            let text = written(format, Codec::None, std::slice::from_ref(&table)).unwrap();
            let read = sandbox.put(name, &text).batches(name).unwrap_or_else(|error| panic!("{table:?}: {error}"));
            assert_eq!(read[0].schema(), table.schema(), "{}", String::from_utf8_lossy(&text));
            assert!(as_json(&read) == as_json(std::slice::from_ref(&table)), "{read:?} is not {table:?}");
        }
    }
}

#[test]
fn a_column_widens_as_little_as_it_can() {
    let cases = [
        ("int8", "3.0", "int8"),
        ("int8", "300", "int16"),
        ("uint8", "300", "uint16"),
        ("uint8", "-1", "int16"),
        ("int32", "0.5", "float64"),
        ("int64", "18446744073709551615", "decimal(20,0)"),
        ("float32", "0.1", "float32"),
        ("float32", "0.10000000149011612", "float32"),
        ("float32", "0.123456789012", "float64"),
        ("float16", "0.12345", "float32"),
        ("decimal(4,2)", "1.500", "decimal(4,2)"),
        ("decimal(4,2)", "123.456", "decimal(6,3)"),
        ("date", "\"2024-01-02T00:00:00\"", "date"),
        ("date", "\"2024-01-02T10:30:00\"", "timestamp[us]"),
        ("date", "\"2024-01-02T10:30:00Z\"", "timestamp[us, UTC]"),
        ("timestamp[s, Asia/Tokyo]", "\"2024-01-02T10:30:00.5Z\"", "timestamp[ms, Asia/Tokyo]"),
        ("time[s]", "\"10:30:00.000001\"", "time[us]"),
        ("text", "1.10", "text"),
    ];
    for (before, value, after) in cases {
        let sandbox = expecting(&format!("v:{before}"));
        let expected = format!("pad:Utf8 v:{}", parse_type(after).unwrap());
        // The value comes first, and then too late for the guess.
        for rows in [0, 250] {
            sandbox.put(
                "a.jsonl",
                format!("{{\"pad\":\"{}\",\"v\":null}}\n", filler()).repeat(rows)
                    + &format!("{{\"pad\":\"x\",\"v\":{value}}}"),
            );
            sandbox.put("a.csv", format!("pad,v\n{}x,{value}\n", format!("{},\n", filler()).repeat(rows)));
            for name in ["a.jsonl", "a.csv"] {
                assert_eq!(sandbox.types(name), expected, "{before} and {value} in {name}");
                let read = sandbox.batches(name).unwrap();
                assert_eq!(read[0]["v"].data_type(), &parse_type(after).unwrap(), "{before} and {value} in {name}");
            }
        }
    }
}

#[test]
fn nested_values_widen_only_their_own_field() {
    let sandbox = expecting(r#"m:Struct("score": Float32, "n": Int8, "at": Date32),v:FixedSizeList(2 x Float32)"#);
    sandbox.put("a.jsonl", "{\"m\":{},\"v\":[0.1,2]}\n{\"m\":{\"new\":[1],\"n\":999,\"score\":0.1},\"v\":null}");
    let expected =
        r#"m:Struct("score": Float32, "n": Int16, "at": Date32, "new": List(Int64)) v:FixedSizeList(2 x Float32)"#;
    assert_eq!(sandbox.types("a.jsonl"), expected);
    assert_has(&sandbox.rows("a.jsonl"), &[r#"{"m":{"score":0.1,"n":999,"at":null,"new":[1]},"v":null}"#]);
    assert_eq!(sandbox.put("b.jsonl", "{\"v\":[1,2,3]}").types("b.jsonl"), "v:List(Float32)");
}

#[test]
fn a_late_null_or_category_makes_room_for_itself() {
    let mut sandbox = Sandbox::new();
    let categories = Field::new("c", parse_type("Dictionary(Int8, Utf8)").unwrap(), true);
    sandbox.options.expected = Some(Schema::new(vec![Field::new("n", DataType::Int8, false), categories]).into());
    let start = format!("{{\"n\":1,\"c\":\"a\",\"pad\":\"{}\"}}\n", filler()).repeat(350);
    let read = sandbox.put("a.jsonl", format!("{start}{{\"c\":\"a\"}}")).batches("a.jsonl").unwrap();
    assert!(read[0].schema().field(0).is_nullable());
    let many: String = (0..300).map(|n| format!("{{\"n\":1,\"c\":\"{n}\"}}\n")).collect();
    let read = sandbox.put("b.jsonl", start + &many).batches("b.jsonl").unwrap();
    assert_eq!(read[0]["c"].data_type().to_string(), "Dictionary(Int16, Utf8)");
    assert!(!read[0].schema().field(0).is_nullable());
}

#[test]
fn a_value_that_no_type_holds_is_named_and_can_be_set_aside() {
    let sandbox = expecting("zip:int64,seen:timestamptz");
    sandbox.put("a.csv", "zip,name\n10115,a\n01067,b\n");
    assert_has(
        &sandbox.error("a.csv"),
        &["a.csv, line 3", "\"01067\"", r#"types: [("zip", "text")]"#, r#"types: [("zip", "int64")]"#],
    );
    let error = sandbox.put("b.jsonl", r#"{"seen":"2024-01-02 10:00:00"}"#).error("b.jsonl");
    assert_has(&error, &["b.jsonl, line 1", r#"types: [("seen", "timestamp[us, UTC]")]"#]);
    assert!(!sandbox.put("c.jsonl", r#"{"zip":"none"}"#).error("c.jsonl").contains("zip:int64"));
    let sandbox = sandbox.with_rejects();
    assert_eq!(sandbox.rows("a.csv"), "{\"zip\":10115,\"name\":\"a\"}\n");
    assert_eq!(sandbox.rejects()[0]["line"], 3);
}

#[test]
fn csv_conventions_are_still_found_from_the_file() {
    let sandbox = expecting("price:decimal(4,2),day:date,code:text");
    sandbox.put("a.csv", "price;day;code\n1.234,5;31.01.2024;01/02/2024\n2;01.02.2024;1,234\n");
    let expected = r#"{"price":1234.50,"day":"2024-01-31","code":"01/02/2024"}
{"price":2.00,"day":"2024-02-01","code":"1,234"}
"#;
    assert_eq!(sandbox.rows("a.csv"), expected);
    let late = format!("price;code\n{}1.000;x\n", format!("2;{}\n", filler()).repeat(350));
    assert_has(&sandbox.put("b.csv", late).error("b.csv"), &["\"1.000\" may have a fraction"]);
}

#[test]
fn a_key_is_an_integer_only_if_it_prints_back() {
    let mut sandbox = Sandbox::new();
    sandbox.options.keys.push("k".into());
    assert_eq!(sandbox.put("a.csv", "k,n\n1,0\n-20,0\n").types("a.csv"), "k:Int64 n:Int64");
    for [first, second] in
        [["1.1", "1.10"], ["12E3", "12000"], ["5", "+5"], ["0", "-0"], ["true", "TRUE"], ["2024-01-02", "2024/01/02"]]
    {
        let expected = format!("{{\"k\":\"{first}\",\"n\":0}}\n{{\"k\":\"{second}\",\"n\":0}}\n");
        assert_eq!(sandbox.put("a.csv", format!("k,n\n{first},0\n{second},0\n")).rows("a.csv"), expected);
    }
    let late = format!("{{\"k\":0,\"pad\":\"{}\"}}\n", filler()).repeat(350) + "{\"k\":-0}\n{\"k\":1.10}";
    assert_has(&sandbox.put("a.jsonl", late).rows("a.jsonl"), &[r#"{"k":"0","#, r#"{"k":"-0","#, r#"{"k":"1.10","#]);
}

#[test]
fn a_later_key_never_becomes_another() {
    let mut sandbox = expecting("k:int32");
    sandbox.options.keys.push("k".into());
    assert_eq!(sandbox.put("a.csv", "k,n\n5000000000,0\n").types("a.csv"), "k:Int64 n:Int64");
    for key in ["007", "7.0", "+7", "7.5"] {
        assert_has(&sandbox.put("a.csv", format!("k,n\n{key},0\n")).error("a.csv"), &[key, "a key keeps its type"]);
    }
}

#[test]
fn folders_values_follow_the_table() {
    let sandbox = expecting("month:int8,shard:text,zip:int64");
    sandbox.put("t/month=09/shard=100/a.jsonl", "{\"n\":1}");
    assert_eq!(sandbox.types("t"), "n:Int64 month:Int8 shard:Utf8");
    assert_has(
        &sandbox.put("u/zip=01067/a.jsonl", "{\"n\":1}").error("u"),
        &["zip=01067/a.jsonl", r#"types: [("zip", "text")]"#],
    );
}
