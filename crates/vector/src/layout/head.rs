//! The few hundred bytes that are read when an index is opened.

use tatami_runtime::{Action, Error, Result, action, message, varint};

use super::{MAX_EXTRA_BITS, Shape, damaged};
use crate::calibration::{Calibration, DEPTHS, RECALLS};
use crate::{MAX_DIMENSIONS, Metric, VectorSpec};

/// Raised with any change that a reader must know of.
const LAYOUT: u64 = 1;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Head {
    pub spec: VectorSpec,
    pub shape: Shape,
    /// The root of the mean squared length of a sample of the vectors.
    pub typical_length: f32,
    pub calibration: Calibration,
}

impl Head {
    pub fn to_bytes(&self) -> Vec<u8> {
        let Self { spec, shape, typical_length, calibration } = self;
        let mut bytes = Vec::new();
        let Shape { dimensions, extra_bits, rows, vectors, lists } = *shape;
        let counts = [dimensions as u64, extra_bits.into(), rows.into(), vectors.into(), lists as u64];
        for number in [LAYOUT, spec.metric as u64].into_iter().chain(counts) {
            varint::write(&mut bytes, number);
        }
        for text in [&spec.column, spec.model.as_deref().unwrap_or_default()] {
            varint::write(&mut bytes, text.len() as u64);
            bytes.extend(text.as_bytes());
        }
        bytes.extend(typical_length.to_le_bytes());
        varint::write(&mut bytes, calibration.queries.into());
        for share in
            [calibration.code_recall, calibration.rescored_recall].iter().chain(calibration.shares.as_flattened())
        {
            bytes.extend(share.to_le_bytes());
        }
        bytes
    }

    /// Reads the head of a body of `length` bytes. Whatever follows the values that it knows is optional.
    pub fn read(bytes: &[u8], length: u64) -> Result<Self> {
        let mut reader = Reader(bytes);
        let layout: u64 = reader.number().ok_or_else(|| damaged("its head is empty"))?;
        if layout != LAYOUT {
            let cause = format!("the vector index has layout {layout}, and this tatami reads layout {LAYOUT}");
            let hint = message!["a newer tatami wrote it: upgrade, or build it again with ", action(Action::Index)];
            return Err(Error::input(cause).with_hint(hint));
        }
        let head = reader.head().ok_or_else(|| damaged("its head cannot be read"))?;
        if head.shape.regions().positions.end() != length {
            return Err(damaged("its size does not match its head"));
        }
        Ok(head)
    }
}

/// Takes values from the front of some bytes. Each is `None` if it is cut short or out of range.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn head(&mut self) -> Option<Head> {
        let metric = *Metric::ALL.get(self.number::<usize>()?)?;
        let shape = self.shape()?;
        let column = self.text()?;
        let model = Some(self.text()?).filter(|model| !model.is_empty());
        let typical_length = self.float().filter(|length| length.is_finite() && *length >= 0.0)?;
        Some(Head {
            spec: VectorSpec { column, metric, model },
            shape,
            typical_length,
            calibration: self.calibration()?,
        })
    }

    fn shape(&mut self) -> Option<Shape> {
        let dimensions = self.number().filter(|dimensions| *dimensions <= MAX_DIMENSIONS)?;
        let extra_bits = self.number().filter(|bits| (1..=MAX_EXTRA_BITS).contains(bits))?;
        let rows = self.number()?;
        let vectors: u32 = self.number().filter(|vectors| *vectors <= rows)?;
        let lists = self.number().filter(|lists| *lists <= vectors as usize)?;
        let is_usable = vectors == 0 || (lists > 0 && dimensions > 0);
        is_usable.then_some(Shape { dimensions, extra_bits, rows, vectors, lists })
    }

    fn calibration(&mut self) -> Option<Calibration> {
        let queries = self.number()?;
        let code_recall = self.share()?;
        let rescored_recall = self.share()?;
        let mut shares = [[0.0; RECALLS.len()]; DEPTHS.len()];
        for share in shares.as_flattened_mut() {
            *share = self.share()?;
        }
        Some(Calibration { queries, code_recall, rescored_recall, shares })
    }

    fn number<T: TryFrom<u64>>(&mut self) -> Option<T> {
        varint::read(&mut self.0)?.try_into().ok()
    }

    fn float(&mut self) -> Option<f32> {
        self.0.split_off(..4).map(bytemuck::pod_read_unaligned)
    }

    fn share(&mut self) -> Option<f32> {
        self.float().filter(|share| (0.0..=1.0).contains(share))
    }

    fn text(&mut self) -> Option<String> {
        let length: usize = self.number()?;
        String::from_utf8(self.0.split_off(..length)?.into()).ok()
    }
}
