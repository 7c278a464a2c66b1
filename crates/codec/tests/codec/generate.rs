//! Random types, and random arrays of them.

use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::compute::cast;
use arrow::datatypes::{DataType as T, Field, Fields, IntervalUnit, TimeUnit};
use fastrand::Rng;

pub fn leaf_types() -> Vec<T> {
    let mut types = vec![T::Null, T::Boolean, T::Float16, T::Float32, T::Float64, T::Date32, T::Date64];
    types.extend(key_types());
    types.extend([T::Decimal32(9, 2), T::Decimal64(18, -3), T::Decimal128(38, 10), T::Decimal256(76, 0)]);
    types.extend([T::Time32(TimeUnit::Second), T::Time64(TimeUnit::Nanosecond), T::Duration(TimeUnit::Millisecond)]);
    types.extend([None, Some("Asia/Tokyo".into())].map(|zone| T::Timestamp(TimeUnit::Microsecond, zone)));
    types.extend([IntervalUnit::YearMonth, IntervalUnit::DayTime, IntervalUnit::MonthDayNano].map(T::Interval));
    types.extend([T::Utf8, T::LargeUtf8, T::Utf8View, T::Binary, T::LargeBinary, T::BinaryView]);
    types.extend([0, 1, 16].map(T::FixedSizeBinary));
    types
}

fn key_types() -> [T; 8] {
    [T::Int8, T::Int16, T::Int32, T::Int64, T::UInt8, T::UInt16, T::UInt32, T::UInt64]
}

pub fn data_type(depth: usize, random: &mut Rng) -> T {
    if depth == 0 {
        return random.choice(leaf_types()).unwrap();
    }
    let field = |name: &str, random: &mut Rng| {
        let data_type = data_type(random.usize(..depth), random);
        let nullable = matches!(data_type, T::Null | T::Dictionary(..) | T::RunEndEncoded(..)) || random.u8(..4) > 0;
        Arc::new(Field::new(name, data_type, nullable).with_metadata([("unit", name)]))
    };
    match random.u8(..10) {
        0 => T::List(field("item", random)),
        1 => T::LargeList(field("element", random)),
        2 => T::ListView(field("item", random)),
        3 => T::LargeListView(field("item", random)),
        4 => T::FixedSizeList(field("item", random), random.i32(1..4)),
        5 => {
            let pair = Fields::from(vec![Arc::new(Field::new("key", T::Utf8, false)), field("value", random)]);
            T::Map(Arc::new(Field::new("entries", T::Struct(pair), false)), false)
        }
        6 => T::Dictionary(Box::new(random.choice(key_types()).unwrap()), Box::new(data_type(0, random))),
        7 => {
            let ends = Field::new("run_ends", random.choice([T::Int16, T::Int32, T::Int64]).unwrap(), false);
            T::RunEndEncoded(Arc::new(ends), Arc::new(Field::new("values", data_type(0, random), true)))
        }
        _ => T::Struct(["a", "b", "c"][..random.usize(1..4)].iter().map(|name| field(name, random)).collect()),
    }
}

/// An array that starts part of the way into its buffers.
pub fn array(data_type: &T, rows: usize, nullable: bool, random: &mut Rng) -> ArrayRef {
    let skip = random.usize(..3);
    whole_array(data_type, rows + skip, nullable, random).slice(skip, rows)
}

fn whole_array(data_type: &T, rows: usize, nullable: bool, random: &mut Rng) -> ArrayRef {
    let share = if nullable { [0.0, 0.05, 0.5, 1.0][random.usize(..4)] } else { 0.0 };
    let nulls: NullBuffer = (0..rows).map(|_| random.f64() >= share).collect();
    let child = |field: &Field, rows, random: &mut Rng| array(field.data_type(), rows, field.is_nullable(), random);
    let builder = ArrayData::builder(data_type.clone()).len(rows);
    let lengths: Vec<usize> = (0..rows).map(|_| random.usize(..4)).collect();
    let total = lengths.iter().sum();
    let small = OffsetBuffer::<i32>::from_lengths(lengths.clone()).into_inner().into_inner();
    let large = OffsetBuffer::<i64>::from_lengths(lengths.clone()).into_inner().into_inner();
    let builder = match data_type {
        T::Null => return Arc::new(NullArray::new(rows)),
        T::Boolean => builder.add_buffer((0..rows).map(|_| random.bool()).collect()),
        T::Utf8 | T::LargeUtf8 | T::Utf8View | T::Binary | T::LargeBinary | T::BinaryView => {
            let kinds = random.usize(1..200);
            let texts = (0..rows).map(|_| random.usize(..kinds)).map(|kind| format!("é{kind}\0").repeat(kind % 7));
            cast(&StringArray::from_iter_values(texts), data_type).unwrap().to_data().into_builder()
        }
        T::FixedSizeBinary(size) => builder.add_buffer(fixed_values(rows, *size as usize, random)),
        T::List(item) | T::Map(item, _) => {
            builder.add_buffer(small).add_child_data(child(item, total, random).to_data())
        }
        T::LargeList(item) => builder.add_buffer(large).add_child_data(child(item, total, random).to_data()),
        T::ListView(item) | T::LargeListView(item) => {
            let width = if matches!(data_type, T::ListView(_)) { T::Int32 } else { T::Int64 };
            let buffer = |values: Int64Array| cast(&values, &width).unwrap().to_data().buffers()[0].clone();
            let starts = buffer((0..rows).map(|_| random.i64(..).rem_euclid(20)).collect());
            let sizes = buffer(lengths.iter().map(|&length| length as i64).collect());
            builder.buffers(vec![starts, sizes]).add_child_data(child(item, 24, random).to_data())
        }
        T::FixedSizeList(item, size) => builder.add_child_data(child(item, rows * *size as usize, random).to_data()),
        T::Struct(fields) => {
            builder.child_data(fields.iter().map(|field| child(field, rows, random).to_data()).collect())
        }
        T::Dictionary(keys, values) => {
            let count = random.i64(1..=128);
            let keys = cast(&Int64Array::from_iter_values((0..rows).map(|_| random.i64(0..count))), keys).unwrap();
            let values = array(values, count as usize, true, random);
            builder.add_buffer(keys.to_data().buffers()[0].clone()).add_child_data(values.to_data())
        }
        T::RunEndEncoded(ends, values) => {
            let run_ends = (1..=rows as i64).filter(|&end| end == rows as i64 || random.bool());
            let ends = cast(&Int64Array::from_iter_values(run_ends), ends.data_type()).unwrap();
            let children = vec![ends.to_data(), child(values, ends.len(), random).to_data()];
            return make_array(builder.child_data(children).build().unwrap());
        }
        other => builder.add_buffer(fixed_values(rows, other.primitive_width().unwrap(), random)),
    };
    make_array(builder.nulls(Some(nulls)).align_buffers(true).build().unwrap())
}

/// Any bits at all, small numbers of either sign, or runs.
fn fixed_values(rows: usize, width: usize, random: &mut Rng) -> Buffer {
    let wild = [0.0, 0.05, 1.0][random.usize(..3)];
    let sticky = random.bool();
    let mut value = vec![0; width];
    let mut bytes = Vec::new();
    for _ in 0..rows {
        let changes = !sticky || random.u8(..5) == 0;
        if changes && random.f64() < wild {
            random.fill(&mut value);
        } else if changes {
            value.fill(if random.bool() { 0 } else { 0xff });
            value.iter_mut().take(1).for_each(|low| *low = random.u8(..));
        }
        bytes.extend_from_slice(&value);
    }
    bytes.into()
}
