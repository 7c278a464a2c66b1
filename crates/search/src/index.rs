//! An open index.

use std::sync::atomic::AtomicUsize;

use serde::{Deserialize, Serialize};
use tatami_runtime::Result;
use tatami_storage::cache::Owner;
use tatami_storage::{Paged, View};

use crate::execute::{SPELLING_CACHE, TEXT_CACHE};
use crate::layout::{BodyRegion, IndexHead, NormCodes, Norms, TermDictionary, TermStream};
use crate::{IndexSpec, PositionChoice};

/// The index of one file. Opening it reads nothing but its head.
pub struct Index {
    paged: Paged,
    head_bytes: Vec<u8>,
    pub(crate) layout: IndexHead,
    /// Of what searches work out from its text.
    pub(crate) owner: Owner,
    /// How many times the whole dictionary has been gone through for a fuzzy word.
    pub(crate) dictionary_passes: AtomicUsize,
}

/// What an index holds, and how large its regions are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IndexDescription {
    /// The indexed fields.
    pub fields: Vec<FieldDescription>,
    /// The stemmer's language.
    pub stem: Option<String>,
    /// The version of the analyser.
    pub analyser: u32,
    /// How many rows there are.
    pub rows: u32,
    /// How many distinct terms there are.
    pub terms: u64,
    /// The sum over the terms of the rows that have each.
    pub postings: u64,
    /// How many pairs of common terms have lists of their own.
    pub pairs: u64,
    /// The bytes of the terms and of the table that finds them.
    pub dictionary_bytes: u64,
    /// The bytes of the terms' rows, counts and impacts.
    pub posting_bytes: u64,
    /// The bytes of the terms' positions.
    pub position_bytes: u64,
    /// The bytes of the pairs' lists.
    pub pair_bytes: u64,
    /// The bytes of the norms: the lengths of the rows' fields.
    pub length_bytes: u64,
}

/// One indexed field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FieldDescription {
    /// The column's name.
    pub name: String,
    /// How many times a word in it counts.
    pub weight: f32,
    /// How many tokens it has in all.
    pub tokens: u64,
    /// How many rows have a token in it.
    pub rows: u32,
    /// Whether the index has its positions, and why.
    pub positions: PositionChoice,
}

impl Drop for Index {
    fn drop(&mut self) {
        self.owner.remove(TEXT_CACHE);
        self.owner.remove(SPELLING_CACHE);
    }
}

impl Index {
    /// Opens the index with this body and head.
    pub fn open(paged: Paged, head: &[u8]) -> Result<Self> {
        let mut index = Self::with_head(IndexHead::read(head, paged.len())?, paged);
        index.head_bytes = head.into();
        Ok(index)
    }

    /// An index that is in no file.
    pub(crate) fn with_head(layout: IndexHead, paged: Paged) -> Self {
        Self { layout, head_bytes: Vec::new(), paged, owner: Owner::unique(), dictionary_passes: 0.into() }
    }

    /// Its fields and its stemmer.
    pub fn spec(&self) -> &IndexSpec {
        &self.layout.spec
    }

    /// Gives each of the `renamed` fields its second name in place of its first. Nothing stored changes.
    pub fn rename_fields(&mut self, renamed: &[(String, String)]) {
        for field in &mut self.layout.spec.fields {
            if let Some((_, name)) = renamed.iter().find(|(written, _)| *written == field.name) {
                field.name.clone_from(name);
            }
        }
        if !renamed.is_empty() {
            // A check of the index builds it again, under the new names.
            self.head_bytes = self.layout.to_bytes();
        }
    }

    /// How many rows it covers.
    pub fn rows(&self) -> u32 {
        self.layout.shape.rows
    }

    /// Whether phrases in some field are checked against the [stored text](crate::Segment::text).
    pub fn needs_text(&self) -> bool {
        self.layout.position_choices.contains(&PositionChoice::Dropped)
    }

    /// The size of its body.
    pub fn bytes(&self) -> u64 {
        self.paged.len()
    }

    /// About how many tokens one of its rows has, in all fields.
    pub fn tokens_in(&self, row: u32) -> Result<u64> {
        let view = self.paged.view();
        (0..self.layout.shape.fields).map(|field| Ok(u64::from(self.norm_codes(&view, field)?.get(row)))).sum()
    }

    /// What it holds.
    pub fn describe(&self) -> IndexDescription {
        let IndexHead { spec, fields, totals, sizes, position_choices, .. } = &self.layout;
        let fields =
            spec.fields.iter().zip(fields).zip(position_choices).map(|((field, head), &positions)| FieldDescription {
                name: field.name.clone(),
                weight: field.weight,
                tokens: head.tokens,
                rows: head.rows,
                positions,
            });
        IndexDescription {
            fields: fields.collect(),
            stem: spec.stem.map(String::from),
            analyser: spec.analyser.version(),
            rows: self.rows(),
            terms: totals.terms,
            postings: totals.postings,
            pairs: totals.pairs,
            dictionary_bytes: sizes[BodyRegion::Blocks as usize] + sizes[BodyRegion::Table as usize],
            posting_bytes: sizes[BodyRegion::Lists as usize].saturating_sub(totals.position_bytes),
            position_bytes: totals.position_bytes,
            pair_bytes: sizes[BodyRegion::Pairs as usize],
            length_bytes: sizes[BodyRegion::Norms as usize],
        }
    }

    pub(crate) fn paged(&self) -> &Paged {
        &self.paged
    }

    pub(crate) fn head(&self) -> &[u8] {
        &self.head_bytes
    }

    #[inline]
    pub(crate) fn norm_codes<'a>(&'a self, view: &'a View, field: usize) -> Result<NormCodes<'a>> {
        Ok(NormCodes {
            codes: view.get(self.layout.norms_range(field))?,
            overflows: &self.layout.fields[field].overflows,
        })
    }

    /// A copy of all the norms.
    pub(crate) fn norms(&self) -> Result<Norms> {
        let view = self.paged.view();
        let fields = (0..self.layout.shape.fields).map(|field| self.norm_codes(&view, field));
        Ok(Norms::from_codes(fields.collect::<Result<Vec<_>>>()?.into_iter()))
    }

    /// The terms from `from` on, for a reader that stops at `to`.
    pub(crate) fn terms(&self, from: &[u8], to: &[u8]) -> Result<TermStream<'_>> {
        TermStream::new(&self.layout, &self.paged, from, to)
    }

    /// Ascending terms that are about `bytes` of lists apart.
    pub(crate) fn term_ranges(&self, bytes: u64) -> Result<Vec<Vec<u8>>> {
        TermDictionary::new(&self.layout, &self.paged.view()).splits(bytes)
    }
}
