//! Strings of one length that draw on a few bytes at each offset: UUIDs, base32 digests, serial numbers, dates.
//!
//! An offset takes only the bits that its alphabet needs, and none if its byte never changes. The bits are gathered
//! into numbers, first offset highest, so that strings in order give numbers in order.
#![expect(clippy::cast_possible_truncation, reason = "an alphabet has at most 256 bytes")]

use std::ops::Range;

use tatami_runtime::Result;

use super::{DecodeStrings, StringBuffer, StringDecoder};
use crate::cascade::{Offer, Pick, SharedPieceReader, TrialInput, encode};
use crate::numbers::{NumberDecoder, bits};
use crate::wire::{PageInput, Put, ensure};

const MAX_LENGTH: usize = 64;
const NUMBER_BITS: u32 = 56;

/// For each offset, the bytes that occur there, ascending.
struct Template(Vec<Vec<u8>>);

impl Template {
    fn of(values: &[&[u8]], length: usize) -> Self {
        let mut seen = vec![[false; 256]; length];
        for value in values {
            seen.iter_mut().zip(*value).for_each(|(seen, &byte)| seen[usize::from(byte)] = true);
        }
        Self(seen.iter().map(|seen| (0..=u8::MAX).filter(|&byte| seen[usize::from(byte)]).collect()).collect())
    }

    fn width(&self, offset: usize) -> u32 {
        bits::width_of(self.0[offset].len() as u64 - 1)
    }

    fn bits(&self) -> u32 {
        (0..self.0.len()).map(|offset| self.width(offset)).sum()
    }

    /// The offsets that go into each number.
    fn groups(&self) -> Vec<Range<usize>> {
        let mut groups = Vec::new();
        let mut start = 0;
        let mut bits = 0;
        for offset in 0..self.0.len() {
            if bits + self.width(offset) > NUMBER_BITS {
                groups.push(start..offset);
                start = offset;
                bits = 0;
            }
            bits += self.width(offset);
        }
        groups.push(start..self.0.len());
        groups
    }
}

pub fn offer<'a>(trial: TrialInput<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    let values = &trial.stream.values;
    let length = values[0].len();
    if !(2..=MAX_LENGTH).contains(&length) || values.len() < 64 || values.iter().any(|value| value.len() != length) {
        return Ok(None);
    }
    // Values in order pack into less than their alphabets suggest.
    let bits = f64::from(Template::of(&trial.sample.values, length).bits());
    if bits * values.len() as f64 / 8.0 > trial.to_beat * if trial.sample.values.is_sorted() { 64.0 } else { 0.95 } {
        return Ok(None);
    }
    let template = Template::of(values, length);
    let mut indices = vec![[0_u8; 256]; length];
    for (indices, alphabet) in indices.iter_mut().zip(&template.0) {
        alphabet.iter().enumerate().for_each(|(index, &byte)| indices[usize::from(byte)] = index as u8);
    }
    trial.sampled(move |stream, sink| {
        sink.shared.put_size(length);
        template.0.iter().for_each(|alphabet| sink.shared.put_counted(alphabet));
        for group in template.groups() {
            let offsets: Vec<_> = group.map(|offset| (offset, template.width(offset), &indices[offset])).collect();
            let numbers = stream.map(|value| {
                let index = |offset: usize, indices: &[u8; 256]| i64::from(indices[usize::from(value[offset])]);
                offsets.iter().fold(0, |number, &(offset, width, indices)| number << width | index(offset, indices))
            });
            encode(&numbers, trial.context.for_new_tree(), sink)?;
        }
        Ok(())
    })
}

pub fn open(piece: &mut SharedPieceReader) -> Result<StringDecoder> {
    let length = piece.input.size(MAX_LENGTH)?;
    let alphabets = (0..length).map(|_| piece.input.counted().map(<[u8]>::to_vec));
    let template = Template(alphabets.collect::<Result<_>>()?);
    let sound = length > 0 && template.0.iter().all(|alphabet| (1..=256).contains(&alphabet.len()));
    ensure(sound, "an alphabet has the wrong size")?;
    let mut groups = Vec::new();
    for group in template.groups() {
        let mut shift = 0;
        let mut offsets = Vec::new();
        for offset in group.rev().filter(|&offset| template.width(offset) > 0) {
            let alphabet = &template.0[offset];
            let width = template.width(offset);
            // Repeating the alphabet spares a mask: any eight bits from the shift on find the right byte.
            let bytes = std::array::from_fn(|index| *alphabet.get(index % (1 << width)).unwrap_or(&alphabet[0]));
            offsets.push(ByteField { offset, shift, bytes });
            shift += width;
        }
        piece.memory += size_of_val(offsets.as_slice());
        groups.push((NumberDecoder::open(piece)?, offsets));
    }
    StringDecoder::new(TemplateDecoder { blank: template.0.iter().map(|alphabet| alphabet[0]).collect(), groups })
}

/// How the byte at one offset is taken out of its group's number.
struct ByteField {
    offset: usize,
    shift: u32,
    bytes: [u8; 256],
}

struct TemplateDecoder {
    blank: Vec<u8>,
    groups: Vec<(NumberDecoder, Vec<ByteField>)>,
}

impl DecodeStrings for TemplateDecoder {
    fn read(&self, input: &mut PageInput, pick: Pick, out: &mut StringBuffer) -> Result<()> {
        let start = out.data.len();
        let length = self.blank.len();
        input.allow(pick.count * length)?;
        (0..pick.len()).for_each(|_| out.push(&self.blank));
        for (numbers, offsets) in &self.groups {
            let numbers = numbers.to_vec(input, pick)?;
            for ByteField { offset, shift, bytes } in offsets {
                for (value, number) in out.data[start..].chunks_exact_mut(length).zip(&numbers) {
                    value[*offset] = bytes[usize::from((number >> shift) as u8)];
                }
            }
        }
        Ok(())
    }
}
