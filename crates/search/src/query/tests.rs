//! Queries, and how they are read.

use tatami_runtime::ErrorKind;

use super::*;
use crate::Analyser;

/// With the analyser that reads a word in one way only.
fn spec() -> IndexSpec {
    IndexSpec { analyser: Analyser::V1, ..IndexSpec::parse("title^3,body,my notes").unwrap() }
}

fn parse(text: &str) -> Result<Query> {
    Query::parse(text, &spec(), MatchMode::Syntax)
}

#[track_caller]
fn assert_read(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(parse(text).unwrap().to_string(), *expected, "{text}");
    }
}

#[test]
fn operators_build_groups() {
    assert_read(&[
        ("Rust parser", "rust parser"),
        ("+rust parser -game", "+rust parser -game"),
        ("rust AND parser", "+rust +parser"),
        ("rust NOT game", "rust -game"),
        ("rust AND NOT game", "+rust -game"),
        ("rust AND (NOT game)", "+rust -game"),
        ("a OR b AND c d", "a (+b +c) d"),
        ("(rust OR go) AND parser", "+(rust go) +parser"),
        ("(a)AND(b AND c)", "+a +b +c"),
        ("a -(b c) (d e)", "a -b -c d e"),
        ("a -(b AND c)", "a -(+b +c)"),
        ("a (+b c)", "a (+b c)"),
        ("a a", "a a"),
    ]);
}

#[test]
fn exclusions_alone_match_nothing() {
    assert_read(&[("-a", "()"), ("NOT a", "()"), ("-a AND -b", "()"), ("+(-a)", "()"), ("b (-a)", "b")]);
}

#[test]
fn fields_phrases_and_prefixes() {
    assert_read(&[
        ("a -title:\"Block  max\"", "a -title:\"block max\""),
        ("title:(a body:b) my notes:c", "title:a body:b my notes:c"),
        ("e-mail std::vec 图书馆", "\"e mail\" \"std vec\" \"图 书 馆\""),
        ("(Pars*) title:é**", "pars* title:e*"),
        ("“a b” -„c d“", "\"a b\" -\"c d\""),
        ("std::ve*", "+std +ve*"),
        ("图书* *a a*b \"c*\"", "\"图 书\" a \"a b\" c*"),
    ]);
}

#[test]
fn suffixes_make_words_fuzzy_phrases_near_and_clauses_weightier() {
    assert_read(&[
        ("einstien~ einstien~2 einstien~0 a~2 ab~2", "einstien~ einstien~2 einstien a ab~"),
        ("\"block max\"~3 \"a b\"~0 \"a\"~2", "\"block max\"~3 \"a b\" a"),
        ("\"write ahead log\"* \"ahead log*\"~2", "\"write ahead log*\" \"ahead log*\"~2"),
        ("title:paris^5 \"a b\"^0.5 (one^2 two*)^3", "title:paris^5 \"a b\"^0.5 one^6 two*^3"),
        ("(+\"a b\"~1^2) -typo~", "\"a b\"~1^2 -typo~"),
    ]);
}

#[test]
fn what_only_looks_like_a_suffix_is_text() {
    assert_read(&[
        ("10^6 e^x a^0 a^1e9 ^2", "\"10 6\" \"e x\" \"a 0\" \"a 1e9\" 2"),
        ("HEAD~3 ~5 ~/bin a~b e-mail~ ~", "\"head 3\" 5 bin \"a b\" \"e mail\""),
        ("\"a b\"~x \"a b\"^2x", "\"a b\" x \"a b\" 2x"),
    ]);
}

#[test]
fn the_second_analyser_reads_other_spellings_too() {
    let spec = IndexSpec::parse("body").unwrap();
    for (text, expected) in [
        ("C++ c# \"modern C++\" 🚀", "c++ c# \"modern c++\" 🚀"),
        ("+Wi-Fi -O'Farrell", "+(\"wi fi\" wifi) -\"o farrell\" -ofarrell"),
        ("v3.11 3.11rc1 .net -.net", "\"3 .11\" \"3 11rc1\" net -.net"),
        ("12000 1984 1,000", "12000 \"12 000\" 1984 \"1 000\" 1000"),
        ("机器学习", "\"机 器\" \"器 学\" \"学 习\""),
        ("+机器学习 -图书馆 学习", "+\"机 器 学 习\" -\"图 书 馆\" \"学 习\""),
        ("升级Zephyr固件，好", "\"升 级\" zephyr \"固 件\" 好"),
    ] {
        assert_eq!(Query::parse(text, &spec, MatchMode::Syntax).unwrap().to_string(), expected);
    }
}

#[test]
fn what_does_not_parse_is_text() {
    assert_read(&[
        ("\"crimson gate", "crimson gate"),
        ("18\" \"a b\"", "18 \"a b\""),
        ("(area(radius) grows) x)", "\"area radius\" grows x"),
        ("a AND (b c", "+a +(b c)"),
        ("AND a OR", "and a or"),
        ("(a NOT)", "a not"),
        ("a and b", "a and b"),
        ("title: a - b --force c++", "title a b force c"),
        ("a AND ??? +\"\" ()", "a"),
        (":::", "()"),
    ]);
    assert_eq!(parse("url:a title:b url:c x:").unwrap().unknown_fields(), ["url"]);
}

#[test]
fn match_modes_turn_operators_off() {
    let read = |mode| Query::parse("-E-mail AND title:x*", &spec(), mode).unwrap().to_string();
    assert_eq!(read(MatchMode::Any), "e mail and title x");
    assert_eq!(read(MatchMode::All), "+e +mail +and +title +x");
    assert_eq!(read(MatchMode::Phrase), "\"e mail and title x\"");
}

#[test]
fn a_prefix_keeps_its_spelling_and_gains_its_stem() {
    let spec = IndexSpec { stem: Some("english".parse().unwrap()), ..spec() };
    let query = Query::parse("running*", &spec, MatchMode::Syntax).unwrap();
    let pattern = TermPattern { word: "running".into(), rule: TermRule::Prefix, stems: vec!["run".into()] };
    assert_eq!(query.root(), &QueryNode::leaf(LeafPattern::Terms(pattern), None));
}

#[test]
fn queries_past_a_limit_are_refused() {
    assert!(parse(&"a ".repeat(MAX_QUERY_TOKENS)).is_ok());
    assert!(parse(&"(".repeat(MAX_QUERY_DEPTH)).is_ok());
    assert!(parse(&"NOT ".repeat(MAX_QUERY_BYTES / 4)).is_ok());
    assert_eq!(parse(&"word~ ".repeat(MAX_FUZZY_WORDS + 1)).unwrap_err().kind(), ErrorKind::Limit);
    let long_prefix = "a".repeat(300) + "*";
    for text in ["a ".repeat(MAX_QUERY_TOKENS + 1), "(".repeat(9999), " ".repeat(MAX_QUERY_BYTES + 1), long_prefix] {
        assert_eq!(parse(&text).unwrap_err().kind(), ErrorKind::Limit);
    }
}

#[test]
fn any_text_parses_and_displays_as_itself() {
    fn assert_well_formed(node: &QueryNode) {
        if let QueryNode::Group(clauses) = node {
            assert!(clauses.len() >= 2 && clauses.iter().any(|(occur, _)| *occur != Occur::Excluded), "{node:?}");
            clauses.iter().for_each(|(_, node)| assert_well_formed(node));
        }
    }
    let pieces = [
        "a", "b ", " ", "(", ")", "\"", "+", "-", "*", "~", "^2", ":", "title:", " AND ", " OR ", "NOT ", "猫",
        "\u{3000}",
    ];
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let query = parse(&text).unwrap();
        if *query.root() != QueryNode::NOTHING {
            assert_well_formed(query.root());
        }
        let again = parse(&query.to_string()).unwrap().without_preferences();
        assert_eq!(again.root(), query.without_preferences().root(), "{text}");
    }
}
