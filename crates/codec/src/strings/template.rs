//! Strings of one length whose places each draw on a few bytes: UUIDs, base32 digests, serial numbers, dates.
//!
//! A place takes only the bits that its alphabet needs, and none if it never changes. The bits are gathered into
//! numbers, first place highest, so that strings in order give numbers in order.
#![expect(clippy::cast_possible_truncation, reason = "an alphabet has at most 256 bytes")]

use std::ops::Range;

use tatami_runtime::Result;

use super::{Decode, Strings, Text};
use crate::cascade::{Job, Offer, Opening, Pick, encode};
use crate::numbers::{Numbers, bits};
use crate::wire::{Input, Put, ensure};

const MAX_LENGTH: usize = 64;
const NUMBER_BITS: u32 = 56;

/// For each place, the bytes that occur there, ascending.
struct Template(Vec<Vec<u8>>);

impl Template {
    fn of(values: &[&[u8]], length: usize) -> Self {
        let mut seen = vec![[false; 256]; length];
        for value in values {
            seen.iter_mut().zip(*value).for_each(|(seen, &byte)| seen[usize::from(byte)] = true);
        }
        Self(seen.iter().map(|seen| (0..=u8::MAX).filter(|&byte| seen[usize::from(byte)]).collect()).collect())
    }

    fn width(&self, place: usize) -> u32 {
        bits::width_of(self.0[place].len() as u64 - 1)
    }

    fn bits(&self) -> u32 {
        (0..self.0.len()).map(|place| self.width(place)).sum()
    }

    /// The places that go into each number.
    fn groups(&self) -> Vec<Range<usize>> {
        let mut groups = Vec::new();
        let (mut start, mut bits) = (0, 0);
        for place in 0..self.0.len() {
            if bits + self.width(place) > NUMBER_BITS {
                groups.push(start..place);
                (start, bits) = (place, 0);
            }
            bits += self.width(place);
        }
        groups.push(start..self.0.len());
        groups
    }
}

pub fn offer<'a>(job: Job<'a, &[u8]>) -> Result<Option<Offer<'a>>> {
    let values = &job.stream.values;
    let length = values[0].len();
    if !(2..=MAX_LENGTH).contains(&length) || values.len() < 64 || values.iter().any(|value| value.len() != length) {
        return Ok(None);
    }
    // Values in order pack into less than their alphabets suggest.
    let bits = f64::from(Template::of(&job.sample.values, length).bits());
    if bits * values.len() as f64 / 8.0 > job.to_beat * if job.sample.values.is_sorted() { 64.0 } else { 0.95 } {
        return Ok(None);
    }
    let template = Template::of(values, length);
    let mut indices = vec![[0_u8; 256]; length];
    for (indices, alphabet) in indices.iter_mut().zip(&template.0) {
        alphabet.iter().enumerate().for_each(|(index, &byte)| indices[usize::from(byte)] = index as u8);
    }
    job.sampled(move |stream, sink| {
        sink.shared.put_size(length);
        template.0.iter().for_each(|alphabet| sink.shared.put_counted(alphabet));
        for group in template.groups() {
            let places: Vec<_> = group.map(|place| (place, template.width(place), &indices[place])).collect();
            let numbers = stream.map(|value| {
                let index = |place: usize, indices: &[u8; 256]| i64::from(indices[usize::from(value[place])]);
                places.iter().fold(0, |number, &(place, width, indices)| number << width | index(place, indices))
            });
            encode(&numbers, job.context.afresh(), sink)?;
        }
        Ok(())
    })
}

pub fn open(opening: &mut Opening) -> Result<Strings> {
    let length = opening.input.size(MAX_LENGTH)?;
    let alphabets = (0..length).map(|_| opening.input.counted().map(<[u8]>::to_vec));
    let template = Template(alphabets.collect::<Result<_>>()?);
    let sound = length > 0 && template.0.iter().all(|alphabet| (1..=256).contains(&alphabet.len()));
    ensure(sound, "an alphabet has the wrong size")?;
    let mut groups = Vec::new();
    for group in template.groups() {
        let (mut shift, mut places) = (0, Vec::new());
        for place in group.rev().filter(|&place| template.width(place) > 0) {
            let (alphabet, width) = (&template.0[place], template.width(place));
            // Repeating the alphabet spares a mask: any eight bits from the shift on find the right byte.
            let bytes = std::array::from_fn(|index| *alphabet.get(index % (1 << width)).unwrap_or(&alphabet[0]));
            places.push(Place { place, shift, bytes });
            shift += width;
        }
        opening.memory += size_of_val(places.as_slice());
        groups.push((Numbers::open(opening)?, places));
    }
    Strings::new(Filler { blank: template.0.iter().map(|alphabet| alphabet[0]).collect(), groups })
}

struct Place {
    place: usize,
    shift: u32,
    bytes: [u8; 256],
}

struct Filler {
    blank: Vec<u8>,
    groups: Vec<(Numbers, Vec<Place>)>,
}

impl Decode for Filler {
    fn read(&self, input: &mut Input, pick: Pick, out: &mut Text) -> Result<()> {
        let (start, length) = (out.data.len(), self.blank.len());
        input.allow(pick.count * length)?;
        (0..pick.len()).for_each(|_| out.push(&self.blank));
        for (numbers, places) in &self.groups {
            let numbers = numbers.to_vec(input, pick)?;
            for Place { place, shift, bytes } in places {
                for (value, number) in out.data[start..].chunks_exact_mut(length).zip(&numbers) {
                    value[*place] = bytes[usize::from((number >> shift) as u8)];
                }
            }
        }
        Ok(())
    }
}
