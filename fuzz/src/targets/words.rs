//! Word codes. An input is a text, and then the parts of a vocabulary, some codes and their spelling.

use tatami_codec::words::{CodedText, DecodeBuffers, WordDecoder, WordEncoder};
use tatami_codec::zstandard::{compress, decompress, first_frame};
use tatami_runtime::Result;

use super::Target;
use crate::parts::{join, split};

pub const TARGET: Target = Target { name: "words", seeds, run, files: None };

/// The stored vocabulary that the first half of `text` teaches, and all of it coded.
fn encode(text: &[u8]) -> (Vec<u8>, CodedText) {
    let encoder = WordEncoder::learn(&[&text[..text.len() / 2]], 1, 64);
    let mut coded = CodedText::default();
    encoder.encode(text.chunks(97), &mut coded);
    (encoder.vocabulary(1).unwrap(), coded)
}

fn seeds() -> Vec<Vec<u8>> {
    let numbered: String = (0..2400).map(|number| format!("w{} ", number % 280)).collect();
    let texts = ["of the sea, of the land. ".repeat(40) + "Étrangement incompréhensiblement long", numbered];
    let seed = |text: &String| {
        let (vocabulary, coded) = encode(text.as_bytes());
        let (lengths, tokens) = vocabulary[1..].split_at(first_frame(&vocabulary[1..]).unwrap().len());
        let [lengths, tokens] = [lengths, tokens].map(|frame| decompress(frame, &[]).unwrap());
        join(&[text.as_bytes(), &vocabulary[..1], &lengths, &tokens, &coded.codes, &coded.spelled])
    };
    texts.iter().map(seed).collect()
}

fn run(input: &[u8]) -> Result<()> {
    let [text, last_short_code, lengths, tokens, codes, spelled] = split(input);
    let buffers = &mut DecodeBuffers::default();
    let (vocabulary, coded) = encode(text);
    buffers.load_spelled(&coded.spelled).unwrap();
    let decoder = WordDecoder::new(&vocabulary).unwrap();
    assert_eq!(decoder.decode(&coded.codes, text.len(), text.len(), buffers).unwrap(), text);

    let decoder = WordDecoder::new(&[last_short_code, &compress(lengths, 1)?, &compress(tokens, 1)?].concat())?;
    buffers.load_spelled(spelled)?;
    for wanted in [text.len() / 2, text.len()] {
        assert_eq!(decoder.decode(codes, text.len(), wanted, buffers)?.len(), wanted);
    }
    Ok(())
}
