//! How far apart two words are: in *edits*, each of which adds, drops or changes a character, or swaps two neighbours.
//!
//! Only one or two edits are ever allowed. So trying each at the first difference takes a few comparisons, where the
//! usual table has a cell for every two characters.

use smallvec::SmallVec;

/// The characters of a word.
pub(crate) type Letters = SmallVec<[char; 24]>;

/// Whether at most `edits` edits turn `term` into `word`.
pub(crate) fn is_within<T: PartialEq>(term: &[T], word: &[T], edits: usize) -> bool {
    compare::<T, false>(term, word, edits)
}

/// Whether that may hold of a term that starts with `start`.
pub(crate) fn may_be_within<T: PartialEq>(start: &[T], word: &[T], edits: usize) -> bool {
    compare::<T, true>(start, word, edits)
}

/// The edits between two words, if they are at most `most`.
pub(crate) fn distance(term: &str, word: &str, most: usize) -> Option<usize> {
    if term.is_ascii() && word.is_ascii() {
        return least_edits(term.as_bytes(), word.as_bytes(), most);
    }
    let [term, word] = [term, word].map(|text| text.chars().collect::<Letters>());
    least_edits(&term, &word, most)
}

fn least_edits<T: PartialEq>(term: &[T], word: &[T], most: usize) -> Option<usize> {
    // Most terms are further away, which one comparison shows.
    is_within(term, word, most).then(|| (0..most).find(|&edits| is_within(term, word, edits)).unwrap_or(most))
}

fn compare<T: PartialEq, const GOES_ON: bool>(term: &[T], word: &[T], edits: usize) -> bool {
    if term.len() > word.len() + edits || !GOES_ON && word.len() > term.len() + edits {
        return false;
    }
    let same = term.iter().zip(word).take_while(|(a, b)| a == b).count();
    let (term, word) = (&term[same..], &word[same..]);
    if term.is_empty() || word.is_empty() {
        return true;
    }
    let Some(left) = edits.checked_sub(1) else { return false };
    let is_swap = term.len() > 1 && word.len() > 1 && term[0] == word[1] && term[1] == word[0];
    compare::<T, GOES_ON>(&term[1..], &word[1..], left)
        || compare::<T, GOES_ON>(&term[1..], word, left)
        || compare::<T, GOES_ON>(term, &word[1..], left)
        || is_swap && compare::<T, GOES_ON>(&term[2..], &word[2..], left)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_are_those_of_the_full_table() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word =
            || -> String { (0..random.usize(..7)).map(|_| ['a', 'b', 'c', 'é'][random.usize(..4)]).collect() };
        for _ in 0..20_000 {
            let (term, word) = (word(), word());
            let expected = strsim::osa_distance(&term, &word);
            assert_eq!(distance(&term, &word, 2), Some(expected).filter(|&edits| edits <= 2), "{term} {word}");
            let [term, word] = [term, word].map(|text| text.chars().collect::<Letters>());
            assert!(expected > 2 || (0..term.len()).all(|end| may_be_within(&term[..end], &word, expected)));
        }
    }
}
