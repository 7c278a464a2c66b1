//! Validity: leaving null rows out when writing, and making room for them again when reading.

use std::sync::Arc;

use arrow::array::{Array, ArrayData, ArrayRef, AsArray, BooleanBufferBuilder, NullArray, UInt64Array, make_array};
use arrow::buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow::compute::take;
use arrow::datatypes::{ArrowNativeType, DataType, i256};
use tatami_runtime::Result;

use super::fixed::append_picked;
use super::nested::to_runs;
use super::{ArrayRows, OwnedPick, PagedRows, Shredder, build, picked};
use crate::cascade::{NumberKind, Pick};
use crate::nesting::run_values;
use crate::numbers::NumberDecoder;
use crate::wire::{PageInput, ensure};

/// Writes the validity of `rows`, and gives those that are valid, or `None` if all are.
pub fn shred(rows: &PagedRows, path: &str, shredder: &mut Shredder) -> Result<Option<PagedRows>> {
    let valid = rows.arrays.iter().any(|array| array.null_count() > 0).then(|| {
        let pages = rows.pages.iter().map(|pieces| pieces.iter().map(|piece| valid_rows(rows, piece)).collect());
        PagedRows { arrays: rows.arrays.clone(), pages: pages.collect() }
    });
    let valid = valid.filter(|valid| !valid.counts().eq(rows.counts()));
    shredder.sink.shared.push(valid.is_some().into());
    if valid.is_some() {
        let bits = rows.stream(|array, range, out| {
            let nulls = rows.arrays[array].nulls();
            out.extend(range.map(|row| i64::from(nulls.is_none_or(|nulls| nulls.is_valid(row)))));
        });
        shredder.encode(&bits, NumberKind::Integer, path, "validity")?;
    }
    Ok(valid)
}

fn valid_rows(rows: &PagedRows, (array, ranges): &ArrayRows) -> ArrayRows {
    let Some(nulls) = rows.arrays[*array].nulls() else { return (*array, ranges.clone()) };
    let mut valid = Vec::new();
    for range in ranges {
        let bits = nulls.inner().slice(range.start, range.len());
        valid.extend(bits.set_slices().map(|(start, end)| range.start + start..range.start + end));
    }
    (*array, valid)
}

/// The validity of the picked rows, and what to pick from each page's valid rows.
pub fn read(
    validity: &NumberDecoder,
    inputs: &mut [PageInput],
    picks: &[Pick],
) -> Result<(NullBuffer, Vec<OwnedPick>)> {
    let mut nulls = BooleanBufferBuilder::new(picked(picks));
    let mut valid = Vec::with_capacity(picks.len());
    for (input, &pick) in inputs.iter_mut().zip(picks) {
        let bits = validity.booleans(input, pick.count)?;
        append_picked(&mut nulls, &bits, pick);
        valid.push(OwnedPick { count: bits.count_set_bits(), rows: pick.rows.map(|rows| among_valid(&bits, rows)) });
    }
    Ok((NullBuffer::new(nulls.finish()), valid))
}

/// For each of `rows` that is valid, how many valid rows come before it.
fn among_valid(bits: &BooleanBuffer, rows: &[u32]) -> Vec<u32> {
    let mut limbs = bits.bit_chunks().iter_padded();
    let mut limb = 0_u64;
    let mut limb_end = 0;
    let mut before = 0;
    let mut ranks = Vec::with_capacity(rows.len());
    for &row in rows {
        while row >= limb_end {
            before += limb.count_ones();
            limb = limbs.next().unwrap_or(0);
            limb_end += u64::BITS;
        }
        if limb >> (row % u64::BITS) & 1 == 1 {
            ranks.push(before + (limb & ((1 << (row % u64::BITS)) - 1)).count_ones());
        }
    }
    ranks
}

/// An array with the rows of `dense` where `slots` is valid, and nulls between.
pub fn spread(dense: ArrayRef, slots: &NullBuffer) -> Result<ArrayRef> {
    ensure(dense.len() == slots.len() - slots.null_count(), "the valid rows and their values differ in number")?;
    if slots.null_count() == 0 {
        return Ok(dense);
    }
    let nulls = Some(match dense.nulls() {
        None => slots.clone(),
        Some(own) => {
            let mut own = own.iter();
            slots.iter().map(|slot| slot && own.next() == Some(true)).collect()
        }
    });
    let length = slots.len();
    let data = dense.to_data();
    // Only the first buffer has an entry for each row.
    let with_first = |first: Buffer| {
        let buffers = [first].into_iter().chain(data.buffers()[1..].iter().cloned()).collect();
        let builder = data.clone().into_builder().offset(0).len(length).buffers(buffers).nulls(nulls.clone());
        // SAFETY: `dense` has a row for each valid slot, as was checked above, so those have the entries that they had
        // in a valid array. A null row has an empty span or a zero, which is valid for any number, key or view under a
        // null.
        Ok(make_array(unsafe { builder.build_unchecked() }))
    };
    let with_width = |width: usize| match width {
        1 => with_first(scatter::<u8>(&data, slots)),
        2 => with_first(scatter::<u16>(&data, slots)),
        4 => with_first(scatter::<u32>(&data, slots)),
        8 => with_first(scatter::<u64>(&data, slots)),
        16 => with_first(scatter::<u128>(&data, slots)),
        _ => with_first(scatter::<i256>(&data, slots)),
    };
    let with_children = |children: &[ArrayRef], slots: &NullBuffer| {
        let children =
            children.iter().map(|child| Ok(spread(child.clone(), slots)?.to_data())).collect::<Result<_>>()?;
        build(ArrayData::builder(dense.data_type().clone()).len(length).nulls(nulls.clone()).child_data(children))
    };
    match dense.data_type() {
        DataType::Null => Ok(Arc::new(NullArray::new(length))),
        DataType::Utf8 | DataType::Binary | DataType::List(_) | DataType::Map(..) => {
            with_first(offsets::<i32>(&data, slots))
        }
        DataType::LargeUtf8 | DataType::LargeBinary | DataType::LargeList(_) => {
            with_first(offsets::<i64>(&data, slots))
        }
        DataType::Utf8View | DataType::BinaryView => with_width(16),
        DataType::Dictionary(keys, _) => with_width(keys.primitive_width().unwrap_or(0)),
        DataType::Struct(_) => with_children(dense.as_struct().columns(), slots),
        DataType::FixedSizeList(_, size) => {
            with_children(std::slice::from_ref(dense.as_fixed_size_list().values()), &slots.expand(*size as usize))
        }
        DataType::RunEndEncoded(..) => {
            let (values, runs) = run_values(&dense, std::slice::from_ref(&(0..dense.len())));
            let flat =
                take(&values, &UInt64Array::from_iter_values(runs.into_iter().flatten().map(|run| run as u64)), None)?;
            to_runs(dense.data_type(), &spread(flat, slots)?)
        }
        _ if dense.is_empty() => Ok(arrow::array::new_null_array(dense.data_type(), length)),
        other => other.primitive_width().map_or_else(|| take_into(&dense, slots), with_width),
    }
}

/// What [`spread`] does, for the types that have no quicker way.
fn take_into(dense: &ArrayRef, slots: &NullBuffer) -> Result<ArrayRef> {
    let rows = ranks(slots.inner()).map(|rank| rank.saturating_sub(1) as u64).collect();
    Ok(take(dense, &UInt64Array::new(rows, Some(slots.clone())), None)?)
}

/// For each slot, how many are set up to and including it.
fn ranks(slots: &BooleanBuffer) -> impl Iterator<Item = usize> {
    let mut rank = 0;
    (0..slots.len()).map(move |slot| {
        rank += usize::from(slots.value(slot));
        rank
    })
}

fn scatter<T: ArrowNativeType>(dense: &ArrayData, slots: &NullBuffer) -> Buffer {
    let mut values = vec![T::default(); slots.len()];
    slots.valid_indices().zip(dense.buffer::<T>(0)).for_each(|(slot, &value)| values[slot] = value);
    Buffer::from_vec(values)
}

fn offsets<T: ArrowNativeType>(dense: &ArrayData, slots: &NullBuffer) -> Buffer {
    let offsets = dense.buffer::<T>(0);
    if dense.len() < slots.len() / 8 {
        let mut spread = Vec::with_capacity(slots.len() + 1);
        let ends = slots.valid_indices().chain([slots.len()]);
        ends.zip(offsets).for_each(|(slot, &offset)| spread.resize(slot + 1, offset));
        return Buffer::from_vec(spread);
    }
    Buffer::from_vec([0].into_iter().chain(ranks(slots.inner())).map(|rank| offsets[rank]).collect())
}

#[cfg(test)]
mod tests {
    use arrow::array::{Int64Array, StringArray, StringViewArray};

    use super::*;

    #[test]
    fn spreading_equals_taking_and_refuses_any_other_count_of_values() {
        let slots: NullBuffer = (0..100).map(|slot| slot % 20 == 3).collect();
        for count in 0..10 {
            let texts = || (0..count).map(|value| format!("a text that no view holds, {value}"));
            let arrays: [ArrayRef; 3] = [
                Arc::new(Int64Array::from_iter_values(0..count)),
                Arc::new(StringArray::from_iter_values(texts())),
                Arc::new(StringViewArray::from_iter_values(texts())),
            ];
            for dense in arrays {
                let expected = (count == 5).then(|| take_into(&dense, &slots).unwrap());
                assert_eq!(spread(dense, &slots).ok(), expected);
            }
        }
    }
}
