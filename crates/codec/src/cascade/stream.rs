//! What an encoding reads and what it writes, both divided into the same pages.

/// The values of one leaf in a chunk. A page may have none, and then takes no bytes.
pub struct ValueStream<T> {
    pub values: Vec<T>,
    ends: Vec<usize>,
}

impl<T> Default for ValueStream<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> ValueStream<T> {
    pub fn with_capacity(values: usize) -> Self {
        Self { values: Vec::with_capacity(values), ends: Vec::new() }
    }

    pub fn end_page(&mut self) {
        self.ends.push(self.values.len());
    }

    pub fn page_count(&self) -> usize {
        self.ends.len()
    }

    pub fn page(&self, index: usize) -> &[T] {
        let start = if index == 0 { 0 } else { self.ends[index - 1] };
        &self.values[start..self.ends[index]]
    }

    pub fn pages(&self) -> impl Iterator<Item = &[T]> {
        (0..self.ends.len()).map(|index| self.page(index))
    }

    /// Each page that has values, with the buffer that its bytes go to.
    pub fn zip<'a>(&'a self, sink: &'a mut StreamSink) -> impl Iterator<Item = (&'a [T], &'a mut Vec<u8>)> {
        self.pages().zip(&mut sink.pages).filter(|(page, _)| !page.is_empty())
    }

    /// Other values, as many as these, in the same pages.
    pub fn with_values<U>(&self, values: Vec<U>) -> ValueStream<U> {
        debug_assert_eq!(values.len(), self.values.len());
        ValueStream { values, ends: self.ends.clone() }
    }

    pub fn map<'a, U>(&'a self, change: impl FnMut(&'a T) -> U) -> ValueStream<U> {
        self.with_values(self.values.iter().map(change).collect())
    }
}

/// Encoded bytes.
pub struct StreamSink {
    pub shared: Vec<u8>,
    pub annex: Vec<u8>,
    pub pages: Vec<Vec<u8>>,
    /// How slow they are to read, in bytes: see [`ReadCost`](super::ReadCost).
    pub read_cost: f64,
    /// The tree of each stream written, as text such as `runs(bitpack, delta(bitpack))`.
    pub trees: Vec<String>,
}

impl StreamSink {
    pub fn new(pages: usize) -> Self {
        Self {
            shared: Vec::new(),
            annex: Vec::new(),
            pages: vec![Vec::new(); pages],
            read_cost: 0.0,
            trees: Vec::new(),
        }
    }

    /// The bytes that are stored once for all pages.
    pub fn common_bytes(&self) -> usize {
        self.shared.len() + self.annex.len()
    }

    pub fn page_bytes(&self) -> usize {
        self.pages.iter().map(Vec::len).sum()
    }

    /// Adds the bytes of a later stream to each page.
    pub fn append(&mut self, mut other: StreamSink) {
        self.shared.append(&mut other.shared);
        self.annex.append(&mut other.annex);
        for (page, mut more) in self.pages.iter_mut().zip(other.pages) {
            if page.is_empty() {
                *page = more;
            } else {
                page.append(&mut more);
            }
        }
        self.read_cost += other.read_cost;
        self.trees.append(&mut other.trees);
    }
}
