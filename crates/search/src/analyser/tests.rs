//! Text in many scripts, and the terms that it gives.

use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};
use xxhash_rust::xxh3::Xxh3;

use super::*;

fn words(text: &str) -> String {
    terms(text, None).join(" ")
}

#[test]
fn words_are_runs_of_letters_and_digits() {
    assert_eq!(words("The e-mail, std::Vec<u8> & snake_case—o’clock!"), "the e mail std vec u8 snake case o clock");
    assert_eq!(words("a\u{a0}b😀c\u{200b}d"), "a b c d");
}

#[test]
fn case_and_accents_are_folded() {
    assert_eq!(words("Café CAFE\u{301} Straße İstanbul ılık Łódź Øl"), "cafe cafe strasse istanbul ilik lodz ol");
    assert_eq!(words("ΟΔΌΣ οδός Việt"), "οδοσ οδοσ viet");
    assert_eq!(words("ЙОД и\u{306}од иод"), "йод йод иод");
}

#[test]
fn compatibility_forms_are_folded() {
    assert_eq!(words("ﬁne Ｒｕｓｔ x² 𝐁𝐨𝐥𝐝 ½ ｶﾞ ⼀"), "fine rust x2 bold 1 2 ガ 一");
    assert_eq!(words("Rust™ 5㎏"), "rust tm 5 kg");
}

#[test]
fn invisible_characters_do_not_split_a_word() {
    assert_eq!(words("data\u{ad}base 1\u{fe0f}\u{20e3} می\u{200c}روم"), "database 1 م\u{64a}روم");
}

#[test]
fn spellings_that_readers_take_for_one_give_the_same_words() {
    for (written, typed) in [
        ("اَلْعَرَبِيَّةُ الـــعربية", "العربية العربيه"),
        ("أحمد إسلام آية ٱلله مستشفى", "احمد اسلام ايه الله مستشفي"),
        ("\u{6a9}تاب ا\u{6cc}ران \u{fefb}", "\u{643}تاب ا\u{64a}ران لا"),
        ("בְּרֵאשִׁ֖ית \u{fb2a}לום צה״ל \u{5f0}אס", "בראשית שלום צה\"ל וואס"),
        ("ܫܠܳܡܳܐ", "ܫܠܡܐ"),
        ("Ещё за\u{301}мок ёлка е\u{308}ж мʼяч", "еще замок елка еж м'яч"),
        ("cœur Æble Oʻzbek", "coeur aeble o'zbek"),
        ("٢٠٢٤ ۱۲ १०९ ๒๕ 𝟗", "2024 12 109 25 9"),
        ("അവ\u{d7b} হঠা\u{9ce} क्\u{200d}ष \u{958}", "അവന്\u{200d} হঠাত্\u{200d} क्ष क\u{93c}"),
        ("Ինչո՞ւ ᲗᲑᲘᲚᲘᲡᲘ", "ինչու თბილისი"),
        ("ｶﾒﾗ ﾊﾟﾝ 葛\u{e0100}", "カメラ パン 葛"),
    ] {
        assert_eq!(words(written), words(typed));
        assert!(!words(written).is_empty());
    }
}

#[test]
fn marks_that_make_another_letter_are_kept() {
    for (one, other) in [("їх", "іх"), ("ѓ", "г"), ("दिल", "दल"), ("パン", "ハン"), ("ข้าว", "ขาว"), ("ကြီး", "ကြ")]
    {
        assert_ne!(words(one), words(other));
    }
}

#[test]
fn indic_vowel_signs_stay_in_their_word() {
    assert_eq!(words("नमस्ते, தமிழ்"), "नमस्ते தமிழ்");
}

#[test]
fn unspaced_scripts_give_a_word_for_each_character() {
    assert_eq!(words("升级Zephyr固件 サーバ 도서ㅠ ข้าว"), "升 级 zephyr 固 件 サ ー バ 도 서 \u{1172} ข \u{e49} า ว");
}

#[test]
fn equivalent_spellings_give_the_same_words() {
    let nfc = ComposingNormalizer::new_nfc();
    let nfd = DecomposingNormalizer::new_nfd();
    for c in '\0'..'\u{2ffff}' {
        let text = format!("{c}z");
        let decomposed = nfd.normalize(&text);
        if decomposed != text {
            assert_eq!(words(&text), words(&decomposed), "{:x}", u32::from(c));
            assert_eq!(words(&text), words(&nfc.normalize(&text)), "{:x}", u32::from(c));
        }
    }
}

#[test]
fn long_words_stay_distinct_and_short() {
    for length in [254, 255, 300, 70_000] {
        let stem = "é".repeat(length);
        let found = terms(&format!("{stem}a {stem}b {}A", "E".repeat(length)), None);
        assert!(found.iter().all(|term| term.len() <= MAX_TERM_BYTES));
        assert!(found[0] != found[1] && found[0] == found[2], "{length}");
    }
}

/// Stored indexes hold these terms. If a newer Unicode fails this test, give its new characters the role of separators
/// again, and its changed ones their old roles.
#[test]
fn every_character_gives_the_terms_of_version_1() {
    let mut hash = Xxh3::new();
    // The other planes are unassigned or private.
    for c in ('\0'..='\u{3ffff}').chain('\u{e0000}'..='\u{e0fff}') {
        hash.update(words(&format!("{c} a{c}\u{301}z и{c} ")).as_bytes());
    }
    assert_eq!(hash.digest(), 5_964_680_711_680_145_579);
}

#[test]
fn every_stemmer_gives_the_terms_of_version_1() {
    let roots = ["nation", "generos", "kitap", "красн", "ανθρωπ", "مدرس", "किताब", "தமிழ", "գրք", "קינד"];
    let endings = "s ing ally ed en es ement ité ación ções lar ssa ului ami ait heid ая ами ους ات ها ों கள் երը ער";
    let text: String =
        roots.iter().flat_map(|root| endings.split(' ').map(move |end| format!("{root}{end} "))).collect();
    let mut hash = Xxh3::new();
    for &algorithm in frostem::Algorithm::all() {
        hash.update(format!("{} {}", algorithm.name(), terms(&text, Some(Language(algorithm))).join(" ")).as_bytes());
    }
    assert_eq!(hash.digest(), 18_410_194_631_854_437_992);
}

#[test]
fn another_analyser_is_refused_with_the_fix() {
    assert!(Analyser::V1.check().is_ok() && Analyser::V2.check().is_ok());
    assert!(Analyser(3).check().unwrap_err().hint().unwrap().contains("tatami::index"));
}

/// The terms of analyser 2, with `/` between those of one position.
fn with_variants(text: &str) -> String {
    let terms = Analyser::V2.terms(text, None);
    let at_one_position = |same: &[(String, u32)]| same.iter().map(|(term, _)| &**term).collect::<Vec<_>>().join("/");
    terms.chunk_by(|a, b| a.1 == b.1).map(at_one_position).collect::<Vec<_>>().join(" ")
}

#[test]
fn variants_share_the_position_of_their_word() {
    for (text, expected) in [
        ("C++, c++11, C# F♯ page#top a+b", "c/c++ c/c++ 11 c/c# f/f# page top a b"),
        ("the .NET (.bashrc) a.b f().g ...so", "the net/.net bashrc/.bashrc a b f g so"),
        ("Wi-Fi-enabled e‑mail 1990-95 well-documented", "wi fi/wifi enabled e mail/email 1990 95 well documented"),
        ("O'Farrell’s l'Été 5'11 'so'", "o farrell/ofarrell s/ofarrells l ete/lete 5 11 so"),
        ("v3.11.4 1.5kg 3, 11 1.1.2020 ٣.١١", "v3/3 11/.11 4/.4 1 5kg/.5 3 11 1 1/.1 2020 3 11/.11"),
        ("lighthouses¹² km² ¹Note H₂O", "lighthouses12/lighthouses km2/km 1note/note h2o"),
        ("go🚀🚀 now 👍🏽 ❤️ 🇩🇪🇸🇪 © →", "go 🚀 🚀 now 👍 ❤ 🇩🇪 🇸🇪"),
    ] {
        assert_eq!(with_variants(text), expected);
    }
}

#[test]
fn a_title_is_its_letters_and_symbols() {
    assert_eq!(title_term("Wi-Fi (standard)"), title_term("wifi standard"));
    let distinct = ["C", "C++", "C#", "New York", "York New"].map(|title| title_term(title).unwrap());
    assert!(distinct.iter().enumerate().all(|(at, term)| !distinct[..at].contains(term)));
    assert_eq!(title_term(" - "), None);
}

/// Like the test of version 1.
#[test]
fn every_character_gives_the_terms_of_version_2() {
    let mut hash = Xxh3::new();
    for c in '\0'..='\u{1ffff}' {
        hash.update(with_variants(&format!("a{c}z {c}-b 1.{c} {c}")).as_bytes());
    }
    hash.update(title_term("World War II").unwrap().as_bytes());
    assert_eq!(hash.digest(), 807_240_698_290_249_355);
}
