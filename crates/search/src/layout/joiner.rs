//! Encodes the lists that several indexes have for one term as one list, of an index that exists only in memory.

use std::sync::Arc;

use tatami_runtime::{Error, Result};

use super::encoder::ListEncoder;
use super::list_reader::ListReader;
use super::writer::{new_head, short_fields};
use super::{IndexHead, Norms, PADDING, PostingList, Postings, TermInfo, damaged};
use crate::PositionChoice;

pub(crate) struct ListJoiner {
    encoder: ListEncoder,
    /// The number that each index's first row gets.
    first_rows: Vec<u32>,
}

impl ListJoiner {
    /// For the indexes with these heads and norms, which are not none. It also gives the head of the joined index.
    pub(crate) fn new(heads: &[&IndexHead], parts: &[Norms]) -> Result<(IndexHead, Self)> {
        let spec = heads[0].spec.clone();
        let mut norms = Norms::new(spec.fields.len());
        let mut first_rows = Vec::new();
        for part in parts {
            first_rows.push(u32::try_from(norms.rows()).map_err(Error::internal)?);
            norms.append(part);
        }
        let position_choices = vec![PositionChoice::KeptForSpeed; spec.fields.len()];
        let (mut head, tokens) = new_head(spec, &norms, position_choices)?;
        // Scores come from the sums of the stored figures, so these must be exactly those.
        for (number, field) in head.fields.iter_mut().enumerate() {
            let parts = || heads.iter().map(|head| &head.fields[number]);
            field.tokens = parts().fold(0, |tokens, part| part.tokens.saturating_add(tokens));
            field.rows = parts().fold(0, |rows, part| part.rows.saturating_add(rows));
        }
        let encoder =
            ListEncoder::new(head.shape, Arc::new(norms), head.normalisers(), short_fields(&tokens, head.shape));
        Ok((head, Self { encoder, first_rows }))
    }

    pub(crate) fn norms(&self) -> &Norms {
        &self.encoder.norms
    }

    /// Writes the joined list and its padding to `out`, which is empty. Each of `parts` is the number of an index, its
    /// list, and for all or for none the bytes of the list's positions. They ascend, and are not none.
    pub(crate) fn join<'a>(
        &self,
        parts: impl Iterator<Item = Result<(usize, PostingList<'a>, Option<&'a [u8]>)>>,
        out: &mut Vec<u8>,
    ) -> Result<TermInfo> {
        let mut encoder = self.encoder.clone();
        let mut reader = ListReader::default();
        let mut rows = Vec::new();
        for part in parts {
            let (number, list, positions) = part?;
            reader.read(&list, positions, &mut |postings| {
                rows.clear();
                rows.extend(postings.rows.iter().map(|row| self.first_rows[number] + row));
                encoder.add(Postings { rows: &rows, ..postings });
            })?;
        }
        let info = encoder.finish(out)?.ok_or_else(|| damaged("a list's counts"))?;
        out.extend([0; PADDING]);
        Ok(info)
    }
}
