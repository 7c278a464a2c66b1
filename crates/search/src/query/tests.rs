//! Queries, and how they are read.

use tatami_runtime::ErrorKind;

use super::*;

fn spec() -> IndexSpec {
    IndexSpec::parse("title^3,body,my notes").unwrap()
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
        ("图书* *a a*b \"c*\"", "\"图 书\" a \"a b\" c"),
    ]);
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
    let pattern = LeafPattern::Prefix { prefix: "running".into(), stem: Some("run".into()) };
    assert_eq!(query.root(), &QueryNode::Leaf(Leaf { field: None, pattern }));
}

#[test]
fn queries_past_a_limit_are_refused() {
    assert!(parse(&"a ".repeat(MAX_QUERY_TOKENS)).is_ok());
    assert!(parse(&"(".repeat(MAX_QUERY_DEPTH)).is_ok());
    assert!(parse(&"NOT ".repeat(MAX_QUERY_BYTES / 4)).is_ok());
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
    let pieces =
        ["a", "b ", " ", "(", ")", "\"", "+", "-", "*", ":", "title:", " AND ", " OR ", "NOT ", "猫", "\u{3000}"];
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let text: String = (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let query = parse(&text).unwrap();
        if *query.root() != QueryNode::NOTHING {
            assert_well_formed(query.root());
        }
        assert_eq!(parse(&query.to_string()).unwrap().root(), query.root(), "{text}");
    }
}
