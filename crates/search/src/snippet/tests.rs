//! Snippets, shown with their marks in brackets.

use super::*;
use crate::MatchMode;

fn make(query: &str, stem: Option<&str>, texts: &[(usize, &str)], max_chars: usize) -> Snippet {
    let spec = IndexSpec { stem: stem.map(|name| name.parse().unwrap()), ..IndexSpec::parse("title,body").unwrap() };
    Highlighter::new(&Query::parse(query, &spec, MatchMode::Syntax).unwrap(), &spec).snippet(texts, max_chars)
}

fn bracketed(Snippet { mut text, marks }: Snippet) -> String {
    for mark in marks.iter().rev() {
        text.insert(mark.end, ']');
        text.insert(mark.start, '[');
    }
    text
}

fn show(query: &str, body: &str, max_chars: usize) -> String {
    bracketed(make(query, None, &[(1, body)], max_chars))
}

#[test]
fn words_phrases_and_prefixes_are_marked() {
    assert_eq!(show("cafe -au", "Un  CAFÉ\n au lait, cafés", 80), "Un [CAFÉ] au lait, cafés");
    assert_eq!(show("\"block max\"", "max block, a Block-\n Max max", 80), "max block, a [Block- Max] max");
    assert_eq!(show("pars* p", "sparse parser, Pars p", 80), "sparse [parser], [Pars] [p]");
    assert_eq!(show("书馆 去", "我们去图书馆看书", 80), "我们[去]图[书馆]看书");
}

#[test]
fn variants_fuzzy_words_and_near_phrases_are_marked() {
    assert_eq!(show("c++ wifi 🚀", "C or C++ on Wi-Fi 🚀", 80), "C or [C++] on [Wi-Fi] [🚀]");
    assert_eq!(show("3.11 note", "3, 11 and v3.11 note¹", 80), "3, 11 and v[3.11] [note¹]");
    assert_eq!(show("einstien~ \"big cat\"~2", "Einstein had a big old cat", 80), "[Einstein] had a [big] old [cat]");
    assert_eq!(show("\"write ahead lo\"*", "we write ahead logs", 80), "we [write ahead] [logs]");
}

#[test]
fn stop_words_are_marked_only_in_phrases_or_alone() {
    assert_eq!(show("the lord of rings", "The Lord of the Rings", 80), "The [Lord] of the [Rings]");
    assert_eq!(show("\"of the\" rings", "The Lord of the Rings", 80), "The Lord [of the] [Rings]");
    assert_eq!(show("the who", "The Who live", 80), "[The] [Who] live");
}

#[test]
fn stems_are_marked() {
    let snippet = make("running* \"dying trees\"", Some("english"), &[(1, "He runs to a died tree, runner")], 80);
    assert_eq!(bracketed(snippet), "He [runs] to a [died tree], runner");
}

#[test]
fn the_passage_with_most_of_the_query_wins() {
    let filler = "Lorem ipsum dolor sit amet. ".repeat(40_000);
    let body = format!("log log log. {filler}Then a write ahead log is kept. {filler} write");
    assert_eq!(show("write ahead log", &body, 50), "…Then a [write] [ahead] [log] is kept. Lorem ipsum…");
    assert_eq!(show("absent", &body, 20), "log log log. Lorem…");
}

#[test]
fn fields_are_respected_and_the_longer_text_wins_a_tie() {
    let texts = [(0, "Blue whale"), (1, "a whale that is big")];
    let shown = |query| bracketed(make(query, None, &texts, 80));
    assert_eq!(shown("whale"), "a [whale] that is big");
    assert_eq!(shown("title:whale"), "Blue [whale]");
    assert_eq!(shown("blue whale"), "[Blue] [whale]");
    assert_eq!(shown("\"big blue\""), "a whale that is big");
}

#[test]
fn a_hit_longer_than_the_snippet_is_cut() {
    assert_eq!(show("\"one two three four\"", "zero one two three four five", 9), "…[one two]…");
}

#[test]
fn a_snippet_begins_and_ends_with_whole_words() {
    let words = ["regression", "linear", "models", "a", "régressions"];
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..2000 {
        let gaps = [[" ", ", "], ["/", "-"]][random.usize(..2)];
        let body: String = (0..40).flat_map(|_| [words[random.usize(..5)], gaps[random.usize(..2)]]).collect();
        let query = ["regression linear", "\"linear models regression\"", "reg*"][random.usize(..3)];
        let Snippet { text, .. } = make(query, None, &[(1, &body)], random.usize(14..70));
        let mut shown = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
        assert!(shown.all(|word| words.contains(&word)), "{text:?} of {body:?}");
    }
}

#[test]
fn snippets_keep_their_length_and_mark_only_hits() {
    let pieces = ["ab ", "ab", "c", " ", "\n", ". ", "é", "猫", "e\u{301}", "ß", "😀"];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..3000 {
        let body: String = (0..random.usize(..80)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let max_chars = random.usize(..50);
        let Snippet { text, marks } = make("ab 猫", None, &[(1, &body)], max_chars);
        assert!(text.chars().count() <= max_chars, "{body:?} {max_chars}");
        assert!(marks.is_sorted_by(|a, b| a.end < b.start));
        if max_chars >= 4 {
            let has_hit = crate::analyser::terms(&body, None).iter().any(|term| term == "ab" || term == "猫");
            assert_eq!(!marks.is_empty(), has_hit, "{body:?}");
            assert!(marks.into_iter().all(|mark| text[mark].chars().all(|c| "ab猫".contains(c))), "{body:?}");
        }
    }
}
