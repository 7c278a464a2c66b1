//! Compares the tree with the one that `html5ever` builds alone, with its own tokenizer and none of the shortcuts.

use html5ever::tendril::TendrilSink;
use html5ever::{ParseOpts, parse_document};

use super::*;
use crate::outline::{Display, Outline, Step};

const NAMES: &str = "a b i em code span font nobr p div DIV ul li dl dt h1 h2 pre blockquote table caption tbody tr td th \
    br img hr button form textarea title script style noscript iframe xmp template svg foreignObject desc math mtext \
    annotation-xml ruby rt object body html head a-long-made-up-name another-made-up-name";

const ATTRIBUTES: [&str; 10] =
    ["", "", "", "", " a=b", " x='>'", " y=\"<p>'\"z", " = w =\n'</p>' ", " u=v/", " color=red q"];

const TEXTS: &str = "one|two |Été|&amp;|&ampx|&notit;|&#233;|&#x80|&#0;|&#xd800;|&#99999999999;|&nbsp;|&;|&#;|<|< p|>| |\n|\
    <!-- <p> -->|<!-->|<!--->|<!--|-->|--!>|<!x>|<?x?>|</>|</ x>|<![CDATA[<b>]]>|<!DOCTYPE html>";

fn markup(random: &mut fastrand::Rng) -> String {
    let names: Vec<&str> = NAMES.split_whitespace().collect();
    let texts: Vec<&str> = TEXTS.split('|').collect();
    let mut html = String::new();
    for _ in 0..random.usize(1..24) {
        let name = names[random.usize(..names.len())];
        let attribute = ATTRIBUTES[random.usize(..ATTRIBUTES.len())];
        let text = texts[random.usize(..texts.len())];
        html.push_str(&match random.u8(..8) {
            0..3 => format!("<{name}{attribute}>"),
            3 => format!("</{name}{attribute}>"),
            4 => format!("<{name}>{text}</{name}>"),
            _ => text.to_owned(),
        });
    }
    html
}

/// The blocks that are shown, and the letters in each.
fn blocks(tree: &Tree) -> String {
    let outline = Outline::of(tree);
    let is_block = |place: usize| !outline.items[place].display.is_inline() && place > 0;
    let mut shown = String::new();
    outline.walk(
        0,
        |_| true,
        |step| match step {
            Step::Text(place) => shown.extend(outline.items[place].text.split_ascii_whitespace()),
            Step::Open(place) if is_block(place) => {
                shown += &format!("[{}:", outline.items[place].element.unwrap().name)
            }
            Step::Open(place) if outline.items[place].display == Display::LineBreak => shown.push('\n'),
            Step::Close(place) if is_block(place) => shown.push(']'),
            _ => {}
        },
    );
    shown
}

#[test]
fn random_markup_gives_the_blocks_and_the_text_that_html5ever_gives() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut differing = Vec::new();
    for _ in 0..20_000 {
        let html = markup(&mut random);
        let mut options = ParseOpts::default();
        options.tree_builder.scripting_enabled = false;
        let expected = blocks(&parse_document(Sink::new(StrTendril::new()), options).one(html.as_str()));
        let found = blocks(&Parser::new(&html, false).finish());
        if found != expected {
            differing.push((html, found, expected));
        }
    }
    differing.sort_by_key(|(html, ..)| html.len());
    assert!(differing.is_empty(), "{} differ: {:#?}", differing.len(), &differing[..differing.len().min(8)]);
}

fn depth(tree: &Tree) -> usize {
    let outline = Outline::of(tree);
    let mut depths = vec![0; outline.items.len()];
    for (place, item) in outline.items.iter().enumerate().skip(1) {
        depths[place] = depths[item.parent()] + 1;
    }
    depths.into_iter().max().unwrap()
}

#[test]
fn no_markup_nests_far_past_the_limit() {
    for part in ["<div>", "<span>", "<table><td>", "<svg>", "<b><i><u><div></b></div>", "<a><b><div>", "<p><b></p>x"] {
        let tree = Parser::new(&part.repeat(2000), false).finish();
        assert!(depth(&tree) < usize::from(MAX_DEPTH) + 64, "{part}");
    }
}

#[test]
fn formatting_that_is_left_open_does_not_multiply_the_nodes() {
    let open: String = FORMATTING_ELEMENTS.repeat(3).iter().map(|name| format!("<{name}>")).collect();
    let html = format!("<p>{open}{}", "<p>x".repeat(5000));
    assert!(Parser::new(&html, false).finish().len() < 2 * html.len());
}

#[test]
fn a_repeated_attribute_is_kept_once() {
    let tree = Parser::new(&format!("<p{}>", " hidden class=a".repeat(1000)), false).finish();
    assert_eq!(tree.attributes.len(), 2);
}
