//! Values of a fixed width, as one stream of numbers for each 64 bits.
#![expect(clippy::cast_possible_truncation, reason = "numbers go back to the width that they came from")]

use std::sync::Arc;

use arrow::array::{ArrayData, ArrayRef, AsArray, BooleanArray, BooleanBufferBuilder};
use arrow::buffer::{BooleanBuffer, Buffer};
use arrow::datatypes::{ArrowNativeType, DataType, i256};
use tatami_runtime::Result;

use super::{PagedRows, Shredder, build, picked};
use crate::cascade::{NumberKind, Pick, SharedPieceReader, StreamSink, ValueStream};
use crate::numbers::NumberDecoder;
use crate::wire::{PageInput, Put, ensure};

pub fn shred(rows: &PagedRows, path: &str, shredder: &mut Shredder) -> Result<()> {
    let kind = match rows.data_type() {
        DataType::Float16 => NumberKind::Float16,
        DataType::Float32 => NumberKind::Float32,
        DataType::Float64 => NumberKind::Float64,
        _ => NumberKind::Integer,
    };
    let limbs = limbs(rows);
    shredder.sink.shared.put_size(limbs.len());
    for (index, limb) in limbs.iter().enumerate() {
        shredder.encode(limb, kind, path, if index == 0 { "values" } else { "high bits" })?;
    }
    Ok(())
}

/// Starts values of up to 64 bits, whose one stream the caller writes.
pub fn start_one_limb(sink: &mut StreamSink) {
    sink.shared.put_size(1);
}

/// The low 64 bits of each value, and the higher ones if any are more than the sign of the low.
pub fn limbs(rows: &PagedRows) -> Vec<ValueStream<i64>> {
    let data_type = rows.data_type();
    let Some(width) = data_type.primitive_width() else {
        return vec![rows.stream(|array, range, out| {
            let bits = rows.arrays[array].as_boolean().values();
            out.extend(range.map(|row| i64::from(bits.value(row))));
        })];
    };
    let data: Vec<ArrayData> = rows.arrays.iter().map(|array| array.to_data()).collect();
    let buffers: Vec<&[u8]> = data.iter().map(|data| &data.buffers()[0][data.offset() * width..]).collect();
    fn widen<const N: usize>(
        rows: &PagedRows,
        buffers: &[&[u8]],
        mut convert: impl FnMut([u8; N]) -> i64,
    ) -> ValueStream<i64> {
        rows.stream(|array, range, out| {
            out.extend(buffers[array].as_chunks().0[range].iter().map(|&value| convert(value)))
        })
    }
    fn split<const N: usize>(rows: &PagedRows, buffers: &[&[u8]]) -> Vec<ValueStream<i64>> {
        let limb = |value: &[u8; N], index: usize| i64::from_le_bytes(value.as_chunks().0[index]);
        let high = |value: &[u8; N], index: usize| limb(value, index) ^ (limb(value, 0) >> 63);
        let mut any_high = 0;
        let mut limbs = vec![widen(rows, buffers, |value| {
            (1..N / 8).for_each(|index| any_high |= high(&value, index));
            limb(&value, 0)
        })];
        if any_high != 0 {
            limbs.extend((1..N / 8).map(|index| widen(rows, buffers, |value| high(&value, index))));
        }
        limbs
    }
    match (width, data_type.is_unsigned_integer() || data_type.is_floating()) {
        (1, true) => vec![widen(rows, &buffers, |value| u8::from_le_bytes(value).into())],
        (1, false) => vec![widen(rows, &buffers, |value| i8::from_le_bytes(value).into())],
        (2, true) => vec![widen(rows, &buffers, |value| u16::from_le_bytes(value).into())],
        (2, false) => vec![widen(rows, &buffers, |value| i16::from_le_bytes(value).into())],
        (4, true) => vec![widen(rows, &buffers, |value| u32::from_le_bytes(value).into())],
        (4, false) => vec![widen(rows, &buffers, |value| i32::from_le_bytes(value).into())],
        (8, _) => split::<8>(rows, &buffers),
        (16, _) => split::<16>(rows, &buffers),
        _ => split::<32>(rows, &buffers),
    }
}

pub struct FixedAssembler(Vec<NumberDecoder>);

impl FixedAssembler {
    pub fn open(data_type: &DataType, piece: &mut SharedPieceReader) -> Result<Self> {
        let all = data_type.primitive_width().unwrap_or(1).div_ceil(8);
        let count = piece.input.size(all)?;
        ensure(count == 1 || count == all, "a value has the wrong width")?;
        (0..count).map(|_| NumberDecoder::open(piece)).collect::<Result<_>>().map(Self)
    }

    /// The width of a value, if values are stored just as Arrow holds them.
    pub fn plain_width(&self, data_type: &DataType) -> Option<usize> {
        let [only] = &self.0[..] else { return None };
        only.plain_bytes().filter(|&width| data_type.primitive_width() == Some(width))
    }

    pub fn read(&self, data_type: &DataType, inputs: &mut [PageInput], picks: &[Pick]) -> Result<ArrayRef> {
        let Some(width) = data_type.primitive_width() else {
            let mut bits = BooleanBufferBuilder::new(picked(picks));
            for (input, &pick) in inputs.iter_mut().zip(picks) {
                append_picked(&mut bits, &self.0[0].booleans(input, pick.count)?, pick);
            }
            return Ok(Arc::new(BooleanArray::new(bits.finish(), None)));
        };
        let join = |low: i64, high: i64| i128::from(high) << 64 | i128::from(low as u64);
        let buffer = match (width, self.0.len()) {
            (1, _) => self.collect(inputs, picks, |[value]| value as i8),
            (2, _) => self.collect(inputs, picks, |[value]| value as i16),
            (4, _) => self.collect(inputs, picks, |[value]| value as i32),
            (8, _) => self.collect(inputs, picks, |[value]| value),
            (16, 1) => self.collect(inputs, picks, |[value]| i128::from(value)),
            (16, _) => self.collect(inputs, picks, |[low, high]| join(low, high ^ (low >> 63))),
            (_, 1) => self.collect(inputs, picks, |[value]| i256::from_i128(value.into())),
            _ => self.collect(inputs, picks, |[a, b, c, d]| {
                let sign = a >> 63;
                i256::from_parts(join(a, b ^ sign) as u128, join(c ^ sign, d ^ sign))
            }),
        }?;
        build(ArrayData::builder(data_type.clone()).len(picked(picks)).add_buffer(buffer))
    }

    fn collect<T: ArrowNativeType, const N: usize>(
        &self,
        inputs: &mut [PageInput],
        picks: &[Pick],
        convert: impl Fn([i64; N]) -> T,
    ) -> Result<Buffer> {
        let mut values = Vec::with_capacity(picked(picks));
        let longest = picks.iter().map(Pick::len).max().unwrap_or(0);
        let mut limbs: [Vec<i64>; N] = std::array::from_fn(|_| vec![0; longest]);
        for (input, &pick) in inputs.iter_mut().zip(picks) {
            let length = pick.len();
            for (reader, limb) in self.0.iter().zip(&mut limbs) {
                reader.read(input, pick, &mut limb[..length])?;
            }
            let low = limbs[0][..length].iter().enumerate();
            values.extend(
                low.map(|(row, &low)| convert(std::array::from_fn(|at| if at == 0 { low } else { limbs[at][row] }))),
            );
        }
        Ok(Buffer::from_vec(values))
    }
}

pub fn append_picked(out: &mut BooleanBufferBuilder, page: &BooleanBuffer, pick: Pick) {
    match pick.rows {
        Some(rows) => rows.iter().for_each(|&row| out.append(page.value(row as usize))),
        None => out.append_buffer(page),
    }
}
