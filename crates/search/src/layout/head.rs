//! The few kilobytes that are read when an index is opened: its fields, its statistics, and where the regions of its
//! body are.

use std::ops::Range;

use tatami_runtime::{Error, Result, varint};

use super::bytes::{ByteReader, put_bytes};
use super::dictionary::TableEntry;
use super::pairs::CommonTerms;
use super::{B, IndexShape, Normaliser, damaged};
use crate::tradeoff::fields_with_positions;
use crate::{Analyser, Field, IndexSpec, MAX_FIELDS, PositionChoice, newer_index_hint};

/// Raised with any change that a reader must know of. Layout 1 is the quicker to search, and layout 2 the smaller.
const LATEST_LAYOUT: u32 = 2;
/// Raised with any other change to the bytes that a given text makes: to the choices that the layout leaves open.
pub(crate) const WRITER_REVISION: u32 = 2;

/// The regions of the body, in order.
#[derive(Clone, Copy)]
pub(crate) enum BodyRegion {
    /// The lists of the terms, each followed by its positions.
    Lists,
    /// The lists of the pairs, and the padding.
    Pairs,
    Norms,
    /// The dictionary's blocks.
    Blocks,
    /// The dictionary's table.
    Table,
}

pub(crate) struct IndexHead {
    pub spec: IndexSpec,
    pub writer: u32,
    pub shape: IndexShape,
    pub fields: Vec<FieldHead>,
    pub position_choices: Vec<PositionChoice>,
    pub totals: Totals,
    /// The bytes of each [`BodyRegion`].
    pub sizes: [u64; 5],
    pub common: CommonTerms,
    /// Every `stride`-th entry of the dictionary's table.
    pub(super) samples: Vec<TableEntry>,
    pub(super) stride: u64,
}

#[derive(Default)]
pub(crate) struct FieldHead {
    pub tokens: u64,
    /// How many rows have a token in the field.
    pub rows: u32,
    /// The average length that impacts were computed with.
    pub average: f32,
    /// The greatest rounded length.
    pub longest: u32,
    /// The row and the exact length of each row that is too long for a norm.
    pub overflows: Vec<(u32, u32)>,
}

/// The first of the fields whose rows times their reference length is the greatest.
pub(super) fn main_field(fields: &[FieldHead]) -> usize {
    let tokens = |field: usize| f64::from(fields[field].rows) * f64::from(fields[field].average);
    (0..fields.len()).rev().max_by(|&a, &b| tokens(a).total_cmp(&tokens(b))).unwrap_or(0)
}

/// Figures that only describe the index.
#[derive(Default)]
pub(crate) struct Totals {
    pub terms: u64,
    pub postings: u64,
    pub position_bytes: u64,
    pub pairs: u64,
}

impl IndexHead {
    #[inline]
    pub(crate) fn range(&self, region: BodyRegion) -> Range<u64> {
        let start = self.sizes[..region as usize].iter().sum();
        start..start + self.sizes[region as usize]
    }

    /// Where a field's norms are.
    #[inline]
    pub(crate) fn norms_range(&self, field: usize) -> Range<u64> {
        let start = self.range(BodyRegion::Norms).start;
        let rows = u64::from(self.shape.rows);
        start + field as u64 * rows..start + (field as u64 + 1) * rows
    }

    /// What a field's impacts were computed with.
    pub(crate) fn normaliser(&self, field: usize) -> Normaliser {
        Normaliser::new(self.spec.fields[field].weight, B, self.fields[field].average)
    }

    pub(crate) fn normalisers(&self) -> Vec<Normaliser> {
        (0..self.shape.fields).map(|field| self.normaliser(field)).collect()
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let put = |out: &mut Vec<u8>, numbers: &[u64]| numbers.iter().for_each(|&number| varint::write(out, number));
        let out = &mut bytes;
        let IndexShape { rows, fields, dense_from, is_compact, .. } = self.shape;
        let layout = if is_compact { 2 } else { 1 };
        put(
            out,
            &[layout, self.spec.analyser.0.into(), self.writer.into(), rows.into(), dense_from.into(), fields as u64],
        );
        for (Field { name, weight }, field) in self.spec.fields.iter().zip(&self.fields) {
            put_bytes(out, name.as_bytes());
            out.extend([weight, &field.average].map(|number| number.to_le_bytes()).as_flattened());
            put(out, &[field.tokens, field.rows.into(), field.longest.into(), field.overflows.len() as u64]);
            field.overflows.iter().for_each(|&(row, tokens)| put(out, &[row.into(), tokens.into()]));
        }
        put_bytes(out, self.spec.stem.map(String::from).unwrap_or_default().as_bytes());
        let Totals { terms, postings, position_bytes, pairs } = self.totals;
        put(out, &[terms, postings, position_bytes, pairs]);
        put(out, &self.sizes);
        put_bytes(out, self.common.as_bytes());
        put(out, &[self.stride]);
        put_bytes(out, self.samples.as_flattened().as_flattened());
        if is_compact {
            out.extend(self.position_choices.iter().map(|&choice| choice as u8));
        }
        bytes
    }

    /// Reads the head of a body of `length` bytes. Whatever follows the values that it knows is optional.
    pub(crate) fn read(bytes: &[u8], length: u64) -> Result<Self> {
        let reader = &mut ByteReader::new(bytes, "its head");
        let wrong = || damaged("its head");
        let text = |reader: &mut ByteReader| String::from_utf8(reader.bytes()?.into()).map_err(|_| wrong());
        let version: u32 = reader.varint()?;
        if !(1..=LATEST_LAYOUT).contains(&version) {
            return Err(Error::input(format_args!(
                "the search index has layout {version}, and this tatami reads up to layout {LATEST_LAYOUT}"
            ))
            .with_hint(newer_index_hint()));
        }
        let analyser = Analyser(reader.varint()?);
        let writer = reader.varint()?;
        let rows = reader.varint()?;
        let dense_from = reader.varint()?;
        let field_count: usize = reader.varint()?;
        let mut spec = IndexSpec { fields: Vec::new(), stem: None, analyser };
        let mut fields = Vec::new();
        for _ in 0..field_count.min(MAX_FIELDS + 1) {
            spec.fields.push(Field { name: text(reader)?, weight: f32::from_le_bytes(reader.fixed()?) });
            fields.push(FieldHead {
                average: f32::from_le_bytes(reader.fixed()?),
                tokens: reader.varint()?,
                rows: reader.varint()?,
                longest: reader.varint()?,
                overflows: (0..reader.varint::<u32>()?)
                    .map(|_| Ok((reader.varint()?, reader.varint()?)))
                    .collect::<Result<_>>()?,
            });
        }
        let stem = text(reader)?;
        spec.stem = (!stem.is_empty()).then(|| stem.parse()).transpose().map_err(|_| {
            Error::input(format_args!("the search index needs a stemmer for {stem:?}, which this tatami lacks"))
                .with_hint(newer_index_hint())
        })?;
        let mut numbers = [0; 9];
        for number in &mut numbers {
            *number = reader.varint()?;
        }
        let [terms, postings, position_bytes, pairs, sizes @ ..] = numbers;
        let common = CommonTerms::from_bytes(reader.bytes()?).ok_or_else(wrong)?;
        let stride = u64::from(reader.varint::<u32>()?);
        let samples: Vec<TableEntry> = reader.bytes()?.as_chunks().0.as_chunks().0.into();
        let is_compact = version == 2;
        let mut position_choices = vec![PositionChoice::KeptForSpeed; fields.len()];
        if is_compact {
            for choice in &mut position_choices {
                *choice = *PositionChoice::ALL.get(reader.varint::<usize>()?).ok_or_else(wrong)?;
            }
        }
        let positioned = fields_with_positions(&position_choices);
        let shape = IndexShape {
            rows,
            fields: fields.len(),
            dense_from,
            is_compact,
            positioned,
            main_field: main_field(&fields),
        };

        let is_sound = spec.validate().is_ok()
            && fields.iter().all(|field| (0.0..=u32::MAX as f32).contains(&field.average))
            && sizes.iter().try_fold(0u64, |sum, &size| sum.checked_add(size)) == Some(length)
            && sizes[BodyRegion::Norms as usize] == u64::from(shape.rows) * shape.fields as u64
            && stride > 0
            && samples.len() as u64
                == (sizes[BodyRegion::Table as usize] / size_of::<TableEntry>() as u64).div_ceil(stride);
        let totals = Totals { terms, postings, position_bytes, pairs };
        if !is_sound {
            return Err(wrong());
        }
        Ok(Self { spec, writer, shape, fields, position_choices, totals, sizes, common, samples, stride })
    }
}
