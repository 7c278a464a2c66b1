use fastrand::Rng;
use tatami_runtime::cpu::levels;

use super::token::{Token, split_at_level};
use super::{CodedText, DecodeBuffers, WordDecoder, WordEncoder};

/// Words of every frequency and of the lengths at which tokens are cut, with every kind of separator, and junk.
fn text(random: &mut Rng, pieces: usize) -> Vec<u8> {
    let mut text = Vec::new();
    for _ in 0..pieces {
        match random.u8(..20) {
            0 => text.extend((0..random.usize(..40)).map(|_| random.u8(..))),
            1 => text.extend(b"x".repeat(random.choice([14, 15, 16, 30, 45, 62, 63, 64, 255, 270]).unwrap())),
            2 => text.extend(random.choice([&b" "[..], b"-", b"\0"]).unwrap().repeat(random.usize(..70))),
            3 => text.extend("é猫".repeat(random.usize(..9)).bytes()),
            4..8 => text.extend(b"of the"),
            _ => text.extend(format!("w{}", 3000f64.powf(random.f64()).floor()).bytes()),
        }
        text.extend(random.choice([" ", " ", " ", " ", "", ", ", ".\n", "  "]).unwrap().bytes());
    }
    text
}

fn codec(sample: &[u8]) -> (WordEncoder, WordDecoder) {
    let encoder = WordEncoder::learn(&[sample], 1, 256);
    let decoder = WordDecoder::new(&encoder.vocabulary(1).unwrap()).unwrap();
    (encoder, decoder)
}

#[test]
fn any_bytes_come_back_whole_or_in_part_with_any_vocabulary() {
    let random = &mut Rng::with_seed(1);
    let buffers = &mut DecodeBuffers::default();
    for learnt in [0, 300, 30_000] {
        let (encoder, decoder) = codec(&text(random, learnt));
        for round in 0..150 {
            let rows: Vec<Vec<u8>> = (0..1 + round % 7).map(|row| text(random, (round * row + round) % 90)).collect();
            let mut coded = CodedText::default();
            encoder.encode(rows.iter().map(Vec::as_slice), &mut coded);
            let whole = rows.concat();
            buffers.load_spelled(&coded.spelled).unwrap();
            for level in levels() {
                for wanted in [whole.len(), random.usize(..=whole.len())] {
                    let decoded = decoder.decode_at_level(level, &coded.codes, [whole.len(), wanted], buffers);
                    assert_eq!(decoded.unwrap(), &whole[..wanted]);
                }
            }
        }
    }
}

#[test]
fn a_space_between_words_is_no_token_and_a_long_word_is_several() {
    let expected = ["One", "two", ", ", "abcdefghijklmno", "p", "fifteenletters0", " ", "é", ""];
    for level in levels() {
        let mut tokens = Vec::new();
        split_at_level(level, "One two, abcdefghijklmnop fifteenletters0 é".as_bytes(), &mut tokens);
        assert_eq!(tokens, expected.map(|text| Token::new(text.as_bytes())));
    }
}

#[test]
fn a_common_pair_takes_one_byte_and_an_unseen_word_is_spelled() {
    let sample: String =
        (0..2000).map(|number| format!("of the w{} w{} w{} ", number % 50, number % 7, number % 11)).collect();
    let (encoder, _) = codec(sample.as_bytes());
    let mut coded = CodedText::default();
    encoder.encode([&b"of the zebra"[..]], &mut coded);
    assert_eq!((&coded.codes[1..], &coded.spelled[..]), (&[0, 1][..], &b"\x05zebra"[..]));
}

#[test]
fn more_words_than_there_are_codes_come_back() {
    let whole: String = (0..4).flat_map(|_| 0..65_000).map(|number| format!("w{number} ")).collect();
    let (encoder, decoder) = codec(whole.as_bytes());
    let mut coded = CodedText::default();
    encoder.encode([whole.as_bytes()], &mut coded);
    assert!(!coded.spelled.is_empty() && coded.spelled.len() < whole.len() / 4);
    let buffers = &mut DecodeBuffers::default();
    buffers.load_spelled(&coded.spelled).unwrap();
    assert_eq!(decoder.decode(&coded.codes, whole.len(), whole.len(), buffers).unwrap(), whole.as_bytes());
}

#[test]
fn damage_gives_an_error_or_text_of_the_right_size() {
    let random = &mut Rng::with_seed(2);
    let whole = text(random, 3000);
    let (encoder, _) = codec(&whole);
    let mut coded = CodedText::default();
    encoder.encode([&whole[..]], &mut coded);
    let vocabulary = encoder.vocabulary(1).unwrap();
    let buffers = &mut DecodeBuffers::default();
    let mut noticed = 0;
    for round in 0..600 {
        let mut parts = [vocabulary.clone(), coded.codes.clone(), coded.spelled.clone()];
        let part = &mut parts[round % 3];
        let at = if round % 30 == 0 { 0 } else { random.usize(..part.len()) };
        if round % 5 == 1 {
            part.truncate(at);
        } else {
            part[at] = random.u8(..);
        }
        let decoded = WordDecoder::new(&parts[0]).and_then(|decoder| {
            buffers.load_spelled(&parts[2])?;
            decoder.decode(&parts[1], whole.len(), whole.len(), buffers).map(<[u8]>::len)
        });
        noticed += usize::from(decoded.is_err());
        assert_eq!(decoded.unwrap_or(whole.len()), whole.len());
    }
    assert!(noticed > 200, "{noticed}");
}
