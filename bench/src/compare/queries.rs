//! Queries drawn from the text itself, so that their words do occur together.

use std::collections::BTreeSet;

const ATTEMPTS_PER_QUERY: usize = 200;

/// Each class's name, its number of words, and how they are joined.
type Class = (&'static str, usize, fn(&[String]) -> String);

const CLASSES: [Class; 9] = [
    ("term", 1, any),
    ("or2", 2, any),
    ("or3", 3, any),
    ("or8", 8, any),
    ("and2", 2, all),
    ("and3", 3, all),
    ("not", 2, |words| format!("+{} -{}", words[0], words[1])),
    ("phrase2", 2, phrase),
    ("phrase3", 3, phrase),
];

fn any(words: &[String]) -> String {
    words.join(" ")
}

fn all(words: &[String]) -> String {
    format!("+{}", words.join(" +"))
}

fn phrase(words: &[String]) -> String {
    format!("\"{}\"", words.join(" "))
}

/// Up to `count` distinct queries of each class. Only ASCII words are used, which both engines split alike.
pub fn draw(texts: &[&str], count: usize, random: &mut fastrand::Rng) -> Vec<(&'static str, Vec<String>)> {
    let mut class = |&(name, length, join): &Class| {
        let mut queries = BTreeSet::new();
        for _ in 0..count * ATTEMPTS_PER_QUERY {
            if queries.len() < count {
                queries.extend(run_of_words(texts, length, random).map(|words| join(&words)));
            }
        }
        let mut queries = Vec::from_iter(queries);
        random.shuffle(&mut queries);
        (name, queries)
    };
    CLASSES.iter().map(&mut class).filter(|(_, queries)| !queries.is_empty()).collect()
}

fn run_of_words(texts: &[&str], length: usize, random: &mut fastrand::Rng) -> Option<Vec<String>> {
    let text = random.choice(texts)?;
    let start = text.floor_char_boundary(random.usize(..=text.len()));
    let words = text[start..].split(' ').skip(usize::from(start > 0)).take(length);
    let words: Vec<String> = words.map(str::to_ascii_lowercase).collect();
    let is_plain = |word: &String| (1..=20).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_lowercase());
    (words.iter().all(is_plain) && BTreeSet::from_iter(&words).len() == length).then_some(words)
}
