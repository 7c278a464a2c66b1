//! Finds each row's group without hashing, for keys that take few values.
//!
//! A key's dictionary code, or its offset in a known range of integers, is one digit of a row's *slot*. A table
//! remembers the group of each slot, so only the first row with a slot is looked up by its values.

use std::mem::replace;
use std::ops::RangeInclusive;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray, UInt64Array, downcast_integer_array};
use arrow::compute::take_arrays;
use arrow::datatypes::{ArrowNativeType, ArrowPrimitiveType};
use arrow_select::dictionary::garbage_collect_any_dictionary;
use fearless_simd::{Level, dispatch};
use tatami_runtime::Result;

/// A larger table would take too long to clear for each new dictionary. A rule of thumb.
pub const MAX_GROUP_SLOTS: usize = 1 << 18;

/// What a slot holds before it has a group, and while its group is being found.
const UNKNOWN: usize = usize::MAX;
const ASKED: usize = usize::MAX - 1;

/// Puts the group of each row of some keys in the vector, making new groups as needed.
pub type FindGroups<'a> = &'a mut dyn FnMut(&[ArrayRef], &mut Vec<usize>) -> Result<()>;

/// Remembers the groups that a hash table has given.
pub struct GroupCache {
    keys: Vec<KeyDomain>,
    groups_by_slot: Vec<usize>,
    slots: Vec<u32>,
    digits: Vec<u32>,
}

/// What the digits of one key stand for. Digit 0 is null, and digit 1 is `least`.
struct KeyDomain {
    least: i64,
    count: usize,
    /// The values that codes refer to.
    dictionary: Option<ArrayRef>,
}

impl GroupCache {
    /// `ranges` has the values to expect of each key that is an integer. A batch with others is slower, and still right.
    pub fn new(ranges: &[Option<RangeInclusive<i64>>]) -> Self {
        let domain = |range: &Option<RangeInclusive<i64>>| {
            // Booleans have no range of their own, and dictionaries replace theirs.
            let range = range.clone().unwrap_or(0..=1);
            KeyDomain { least: *range.start(), count: range.size_hint().0, dictionary: None }
        };
        Self {
            keys: ranges.iter().map(domain).collect(),
            groups_by_slot: Vec::new(),
            slots: Vec::new(),
            digits: Vec::new(),
        }
    }

    /// Forgets every group, as is needed when the hash table is emptied.
    pub fn clear(&mut self) {
        self.groups_by_slot.clear();
    }

    /// Puts each row's group in `groups`, just as `find` would.
    pub fn groups(&mut self, keys: &[ArrayRef], groups: &mut Vec<usize>, find: FindGroups) -> Result<()> {
        if !dispatch!(Level::new(), _ => self.find_slots(keys)) {
            return find(keys, groups);
        }
        groups.resize(self.slots.len(), 0);
        let table = &mut self.groups_by_slot[..];
        let mut unknown_rows = Vec::new();
        for (row, (group, &slot)) in groups.iter_mut().zip(&self.slots).enumerate() {
            *group = table[slot as usize];
            if *group == UNKNOWN {
                unknown_rows.push(row);
            }
        }
        if !unknown_rows.is_empty() {
            self.learn(keys, &unknown_rows, find)?;
            unknown_rows.into_iter().for_each(|row| groups[row] = self.groups_by_slot[self.slots[row] as usize]);
        }
        Ok(())
    }

    /// Fills in the table for the slots of `rows`, by asking for the group of the first row with each.
    fn learn(&mut self, keys: &[ArrayRef], rows: &[usize], find: FindGroups) -> Result<()> {
        let is_first = |&row: &usize| replace(&mut self.groups_by_slot[self.slots[row] as usize], ASKED) == UNKNOWN;
        let firsts: Vec<usize> = rows.iter().copied().filter(is_first).collect();
        let indices = UInt64Array::from_iter_values(firsts.iter().map(|&row| row as u64));
        // A hash table would otherwise hash the whole of each dictionary.
        let without_unused = |key: ArrayRef| match key.as_any_dictionary_opt() {
            Some(dictionary) => garbage_collect_any_dictionary(dictionary),
            None => Ok(key),
        };
        let keys = take_arrays(keys, &indices, None)?.into_iter().map(without_unused).collect::<Result<Vec<_>, _>>()?;
        let mut groups = Vec::new();
        find(&keys, &mut groups)?;
        firsts.into_iter().zip(groups).for_each(|(row, group)| self.groups_by_slot[self.slots[row] as usize] = group);
        Ok(())
    }

    /// Works out each row's slot, and tells whether the table has one for all of them.
    #[inline(always)]
    fn find_slots(&mut self, keys: &[ArrayRef]) -> bool {
        let mut table_size = 1_usize;
        for (key, domain) in keys.iter().zip(&mut self.keys) {
            if let Some(values) = key.as_any_dictionary_opt().map(|dictionary| dictionary.values())
                && !domain.dictionary.as_ref().is_some_and(|known| known.to_data().ptr_eq(&values.to_data()))
            {
                *domain = KeyDomain { least: 0, count: values.len(), dictionary: Some(values.clone()) };
                self.groups_by_slot.clear();
            }
            table_size = table_size.saturating_mul(domain.count.saturating_add(1));
        }
        if table_size > MAX_GROUP_SLOTS {
            return false;
        }
        self.groups_by_slot.resize(table_size, UNKNOWN);
        for (number, (key, domain)) in keys.iter().zip(&self.keys).enumerate() {
            if !domain.digits(key, if number == 0 { &mut self.slots } else { &mut self.digits }) {
                return false;
            }
            if number > 0 {
                let radix = domain.radix();
                self.slots.iter_mut().zip(&self.digits).for_each(|(slot, digit)| *slot = *slot * radix + digit);
            }
        }
        true
    }
}

#[expect(clippy::cast_possible_truncation, reason = "a domain that is used has fewer values than the table has slots")]
impl KeyDomain {
    fn radix(&self) -> u32 {
        self.count as u32 + 1
    }

    /// Puts each row's digit in `digits`, and tells whether all are within the domain.
    #[inline(always)]
    fn digits(&self, key: &ArrayRef, digits: &mut Vec<u32>) -> bool {
        digits.resize(key.len(), 0);
        let numbers = key.as_any_dictionary_opt().map_or(key.as_ref(), |dictionary| dictionary.keys());
        downcast_integer_array!(
            numbers => self.offsets(numbers, digits),
            _ => match numbers.as_boolean_opt() {
                Some(flags) => digits.iter_mut().zip(flags.values()).for_each(|(digit, flag)| *digit = u32::from(flag) + 1),
                None => return false,
            }
        );
        if let Some(nulls) = numbers.nulls() {
            (!nulls.inner()).set_indices().for_each(|row| digits[row] = 0);
        }
        digits.iter().fold(0, |outside, &digit| outside | u32::from(digit >= self.radix())) == 0
    }

    /// A number outside the domain gets the digit after the last.
    #[inline(always)]
    fn offsets<T: ArrowPrimitiveType>(&self, numbers: &PrimitiveArray<T>, digits: &mut [u32]) {
        let (least, count) = (self.least as usize, self.count);
        for (digit, number) in digits.iter_mut().zip(numbers.values()) {
            *digit = number.as_usize().wrapping_sub(least).min(count) as u32 + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::sync::Arc;

    use arrow::array::{BooleanArray, DictionaryArray, Int8Array, Int64Array, StringArray};
    use arrow::util::display::array_value_to_string;

    use super::*;

    /// Numbers the rows' printed values in the order that they first come.
    fn number(known: &mut HashMap<Vec<String>, usize>, keys: &[ArrayRef]) -> Vec<usize> {
        let group = |row| {
            let next = known.len();
            *known.entry(keys.iter().map(|key| array_value_to_string(key, row).unwrap()).collect()).or_insert(next)
        };
        (0..keys[0].len()).map(group).collect()
    }

    #[test]
    fn groups_are_those_of_a_hash_table_which_sees_few_of_the_rows() {
        let mut rng = fastrand::Rng::with_seed(1);
        let dictionaries: [ArrayRef; 2] = [
            Arc::new(StringArray::from(vec![Some("a"), None, Some("b"), Some("a")])),
            Arc::new(StringArray::from(vec!["c", "b", "d", "a"])),
        ];
        let mut cache = GroupCache::new(&[None, Some(-2..=1), None]);
        let (mut behind_cache, mut alone) = (HashMap::new(), HashMap::new());
        let mut rows_hashed = 0;
        for batch in 0..40 {
            let codes: Int8Array = (0..500).map(|_| (rng.u8(..9) > 0).then(|| rng.i8(0..4))).collect();
            let stray = [2, -3, i64::MIN].get(batch % 20).copied().unwrap_or(0);
            let numbers: Int64Array =
                (0..500).map(|_| rng.choice([None, Some(-2), Some(1), Some(stray)]).unwrap()).collect();
            let flags: BooleanArray = (0..500).map(|_| rng.choice([None, Some(false), Some(true)]).unwrap()).collect();
            let words = DictionaryArray::new(codes, dictionaries[batch / 7 % 2].clone());
            let keys =
                [Arc::new(words) as ArrayRef, Arc::new(numbers), Arc::new(flags)].map(|key| key.slice(batch, 400));
            if batch == 25 {
                cache.clear();
                behind_cache.clear();
                alone.clear();
            }
            let mut groups = Vec::new();
            let mut find = |keys: &[ArrayRef], groups: &mut Vec<usize>| {
                rows_hashed += keys[0].len();
                *groups = number(&mut behind_cache, keys);
                Ok(())
            };
            cache.groups(&keys, &mut groups, &mut find).unwrap();
            assert_eq!(groups, number(&mut alone, &keys), "batch {batch}");
        }
        assert!(rows_hashed < 8 * 400, "{rows_hashed}");
    }
}
