//! How large the units are, and how hard the writer tries, under each preset.
//!
//! The figures were chosen on English Wikipedia and on software manuals: see `docs/benchmarks.md`.

use tatami_codec::Compression;

/// How a chunk's rows are grouped and compressed. Sizes count text, whether or not it is stored as word codes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameSettings {
    pub frame_bytes: usize,
    pub run_bytes: usize,
    pub dictionary_bytes: usize,
    pub level: i32,
    /// Whether the text itself is searched for likenesses, and not only the addresses.
    pub sketches: bool,
}

/// How word codes are learnt and stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WordSettings {
    /// A large chunk's vocabulary is learnt from one part of it in so many.
    pub learnt_one_in: usize,
    /// How many of the commonest tokens may form pairs.
    pub paired: usize,
    /// Words must save this percentage in the trial. That leaves out dictionaries and large frames, which gain more on
    /// plain text: source code and Korean save 14% there and 6% in the end, and would be a third slower to scan.
    pub min_saving_percent: usize,
    /// For text that repeats little but its words, and so needs no dictionary and no large frames.
    pub prose: FrameSettings,
    /// For text that repeats whole passages.
    pub repetitive: FrameSettings,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlobSettings {
    pub text: FrameSettings,
    /// `None` if word codes are not tried.
    pub words: Option<WordSettings>,
}

impl BlobSettings {
    pub fn new(compression: Compression, given_run_bytes: Option<usize>) -> Self {
        let frames = |frame_bytes: usize, run_bytes, dictionary_bytes, level| {
            let run_bytes = given_run_bytes.unwrap_or(run_bytes);
            let sketches = compression != Compression::Fast;
            FrameSettings { frame_bytes: frame_bytes.min(run_bytes), run_bytes, dictionary_bytes, level, sketches }
        };
        match compression {
            Compression::Fast => Self { text: frames(512 << 10, 4 << 20, 0, 1), words: None },
            Compression::Default => Self {
                text: frames(64 << 10, 4 << 20, 256 << 10, 5),
                words: Some(WordSettings {
                    learnt_one_in: 8,
                    paired: 256,
                    min_saving_percent: 16,
                    prose: frames(24 << 10, 4 << 20, 0, 3),
                    repetitive: frames(64 << 10, 8 << 20, 256 << 10, 3),
                }),
            },
            Compression::Small => Self {
                text: frames(8 << 20, 8 << 20, 0, 9),
                words: Some(WordSettings {
                    learnt_one_in: 2,
                    paired: 2048,
                    min_saving_percent: 12,
                    prose: frames(256 << 10, 8 << 20, 0, 9),
                    repetitive: frames(512 << 10, 16 << 20, 1 << 20, 9),
                }),
            },
        }
    }
}
