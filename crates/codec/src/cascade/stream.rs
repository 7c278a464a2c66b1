//! What an encoding reads and what it writes, both divided into the same pages.

/// The values of one leaf in a chunk. A page may have none, and then takes no bytes.
pub struct Stream<T> {
    pub values: Vec<T>,
    ends: Vec<usize>,
}

impl<T> Default for Stream<T> {
    fn default() -> Self {
        Self::with_capacity(0)
    }
}

impl<T> Stream<T> {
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
        &self.values[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    pub fn pages(&self) -> impl Iterator<Item = &[T]> {
        (0..self.ends.len()).map(|index| self.page(index))
    }

    /// Each page that has values, with the buffer that its bytes go to.
    pub fn zip<'a>(&'a self, sink: &'a mut Sink) -> impl Iterator<Item = (&'a [T], &'a mut Vec<u8>)> {
        self.pages().zip(&mut sink.pages).filter(|(page, _)| !page.is_empty())
    }

    /// Other values, as many as these, in the same pages.
    pub fn with_values<U>(&self, values: Vec<U>) -> Stream<U> {
        debug_assert_eq!(values.len(), self.values.len());
        Stream { values, ends: self.ends.clone() }
    }

    pub fn map<'a, U>(&'a self, change: impl FnMut(&'a T) -> U) -> Stream<U> {
        self.with_values(self.values.iter().map(change).collect())
    }
}

/// Encoded bytes.
pub struct Sink {
    pub shared: Vec<u8>,
    pub annex: Vec<u8>,
    pub pages: Vec<Vec<u8>>,
    /// How slow they are to read, as the bytes that one would pay to avoid it.
    pub toll: f64,
    /// The tree of each stream written, in words.
    pub trees: Vec<String>,
}

impl Sink {
    pub fn new(pages: usize) -> Self {
        Self { shared: Vec::new(), annex: Vec::new(), pages: vec![Vec::new(); pages], toll: 0.0, trees: Vec::new() }
    }

    /// The bytes that are stored once for all pages.
    pub fn common_bytes(&self) -> usize {
        self.shared.len() + self.annex.len()
    }

    pub fn page_bytes(&self) -> usize {
        self.pages.iter().map(Vec::len).sum()
    }

    /// Adds the bytes of a later stream to each page.
    pub fn append(&mut self, mut other: Sink) {
        self.shared.append(&mut other.shared);
        self.annex.append(&mut other.annex);
        for (page, mut more) in self.pages.iter_mut().zip(other.pages) {
            if page.is_empty() {
                *page = more;
            } else {
                page.append(&mut more);
            }
        }
        self.toll += other.toll;
        self.trees.append(&mut other.trees);
    }
}
