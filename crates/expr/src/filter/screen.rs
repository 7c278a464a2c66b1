//! A test that a caller supplies, so that a scan can drop rows before it decodes their other columns.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;

use super::{Filter, FilterNode, col};

type ScreenTest = dyn Fn(&[ArrayRef]) -> Option<BooleanBuffer> + Send + Sync;

/// It equals only its own clones.
#[derive(Clone)]
pub(crate) struct Screen(pub Arc<ScreenTest>);

impl Filter {
    /// Drops the rows that `test` clears, given their `columns` in any encoding. Where it gives `None` it drops none,
    /// so the caller has to test what is left again. It prints as `TRUE`.
    pub fn screen(
        columns: impl IntoIterator<Item = impl Into<String>>,
        test: impl Fn(&[ArrayRef]) -> Option<BooleanBuffer> + Send + Sync + 'static,
    ) -> Self {
        FilterNode::Screen(columns.into_iter().map(col).collect(), Screen(Arc::new(test))).into()
    }
}

impl PartialEq for Screen {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Screen {}

impl Hash for Screen {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).addr().hash(state);
    }
}

impl fmt::Debug for Screen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Screen")
    }
}
