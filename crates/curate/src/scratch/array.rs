//! An array of numbers that may be larger than memory.

use tatami_runtime::{Resources, Result};

use super::file::ScratchFile;

const PAGE_WORDS: usize = 512;

/// It has no length: every number is 0 until it is set. Each page has one slot in memory, which it shares with others.
pub(crate) struct PagedArray {
    slots: Vec<Slot>,
    /// The most slots there may be, less one. That number is a power of two.
    slot_mask: u64,
    file: ScratchFile,
    /// The pages that the file has, holes included.
    stored_pages: u64,
}

#[derive(Default)]
struct Slot {
    page: u64,
    /// Empty until the slot is first used.
    words: Vec<u64>,
    is_dirty: bool,
}

impl PagedArray {
    pub fn new(resources: &Resources) -> Self {
        let slots = (resources.memory / (8 * PAGE_WORDS)).max(1);
        Self {
            slots: Vec::new(),
            slot_mask: (1 << slots.ilog2()) - 1,
            file: ScratchFile::new(resources),
            stored_pages: 0,
        }
    }

    #[inline]
    pub fn get(&mut self, index: u64) -> Result<u64> {
        Ok(self.slot(index)?.words[index as usize % PAGE_WORDS])
    }

    #[inline]
    pub fn set(&mut self, index: u64, value: u64) -> Result<()> {
        let slot = self.slot(index)?;
        slot.words[index as usize % PAGE_WORDS] = value;
        slot.is_dirty = true;
        Ok(())
    }

    pub fn add(&mut self, index: u64, amount: u64) -> Result<()> {
        let sum = self.get(index)? + amount;
        self.set(index, sum)
    }

    #[inline]
    fn slot(&mut self, index: u64) -> Result<&mut Slot> {
        let page = index / PAGE_WORDS as u64;
        let place = (page & self.slot_mask) as usize;
        if self.slots.get(place).is_none_or(|slot| slot.page != page || slot.words.is_empty()) {
            self.load(place, page)?;
        }
        Ok(&mut self.slots[place])
    }

    #[cold]
    fn load(&mut self, place: usize, page: u64) -> Result<()> {
        if self.slots.len() <= place {
            self.slots.resize_with(place + 1, Slot::default);
        }
        let slot = &mut self.slots[place];
        if std::mem::take(&mut slot.is_dirty) {
            self.file.write(slot.page * PAGE_WORDS as u64, &slot.words)?;
            self.stored_pages = self.stored_pages.max(slot.page + 1);
        }
        slot.page = page;
        slot.words.clear();
        slot.words.resize(PAGE_WORDS, 0);
        if page < self.stored_pages {
            self.file.read(page * PAGE_WORDS as u64, &mut slot.words)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_vector_under_any_memory() {
        let mut random = fastrand::Rng::with_seed(1);
        for memory in [0, 20_000, 1 << 20] {
            let mut array = PagedArray::new(&Resources { memory, ..Resources::default() });
            let mut model = vec![0; 9000];
            for _ in 0..20_000 {
                let index = random.usize(..model.len());
                assert_eq!(array.get(index as u64).unwrap(), model[index]);
                if random.bool() {
                    model[index] = random.u64(..);
                    array.set(index as u64, model[index]).unwrap();
                }
            }
        }
    }
}
