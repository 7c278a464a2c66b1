//! The words by which authors name the parts of a page, in classes and ids.

use std::sync::LazyLock;

use foldhash::HashMap;

use super::hints::Hint;

const VOCABULARY: [(Hint, &str); 5] = [
    (Hint::Panel, "accordion answer collapse faq faqs panel tab tabs toggle"),
    (
        Hint::Detail,
        "actions author avatar badge btn button byline credit credits cta currency date meta published signature \
         skip tags toolbar tooltip updated vote votes",
    ),
    (
        Hint::Furniture,
        "ad ads advert advertisement announcement aside bio breadcrumb breadcrumbs cart copyright disclaimer dropdown \
         facet facets filters footer login masthead megamenu menu minicart modal nav navbar navigation \
         newsletter offcanvas outbrain pager pagination popular popup promo recommendations recommended related share \
         sharedaddy sharing sidebar signup social sponsored subscribe swatch taboola toc topbar trending upsell \
         variants widget",
    ),
    (Hint::Comments, "comment comments disqus respond reviews"),
    (Hint::Frame, "cky cmplz consent cookie cookiebot cookies gdpr onetrust"),
];

/// How many words a [`WordSet`] can tell apart.
pub(super) const MAX_WORDS: usize = 128;

/// Each word's number, and each number's hint.
static WORDS: LazyLock<(HashMap<Word, usize>, Vec<Hint>)> = LazyLock::new(|| {
    let entries = VOCABULARY.iter().flat_map(|(hint, list)| words(list).map(|word| (word, *hint)));
    entries.enumerate().map(|(number, (word, hint))| ((word, number), hint)).unzip()
});

/// Some words of the vocabulary, a bit each.
#[derive(Clone, Copy, Default)]
pub(super) struct WordSet(u128);

impl WordSet {
    pub fn numbers(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || {
            let number = (self.0 != 0).then(|| self.0.trailing_zeros() as usize)?;
            self.0 &= self.0 - 1;
            Some(number)
        })
    }

    /// Adds the words of a class or an id. Says whether it names an article's text, as `entry-content` does.
    pub fn add_name(&mut self, name: &str) -> bool {
        // Utility classes, such as `md:top-[var(--nav)]`, say how an element looks.
        if name.len() > 64 || name.bytes().any(|byte| byte == b':' || byte == b'[') {
            return false;
        }
        let mut is_body = false;
        let mut previous = Word::default();
        for word in words(name) {
            match (previous.as_bytes(), word.as_bytes()) {
                // What follows says what the element has or is about, as in `has-sidebar` and `tag-social-media`.
                (_, b"has" | b"with" | b"without" | b"no" | b"is" | b"cat") | (b"", b"tag" | b"category") => break,
                (
                    b"entry" | b"post" | b"article" | b"story" | b"blog" | b"markdown" | b"message" | b"msg",
                    b"content" | b"body" | b"text",
                )
                | (_, b"postbody" | b"postcontent") => is_body = true,
                // Generated names hold these two letters by chance.
                ([_, ..], b"ad") => {}
                _ => self.0 |= WORDS.0.get(&word).map_or(0, |number| 1 << number),
            }
            previous = word;
        }
        is_body
    }
}

pub(super) fn hint_of(number: usize) -> Hint {
    WORDS.1[number]
}

/// A word of a name, in lower case. A longer one than any that is known is cut.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Word {
    bytes: [u8; 15],
    length: u8,
}

impl Word {
    fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

/// The runs of letters, split too where a capital follows a small letter.
fn words(name: &str) -> impl Iterator<Item = Word> {
    let mut rest = name.as_bytes();
    std::iter::from_fn(move || {
        rest = &rest[rest.iter().position(u8::is_ascii_alphabetic)?..];
        let capitals = rest.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
        let length = capitals + rest[capitals..].iter().take_while(|byte| byte.is_ascii_lowercase()).count();
        let mut word = Word::default();
        for (lower, byte) in word.bytes.iter_mut().zip(&rest[..length]) {
            *lower = byte.to_ascii_lowercase();
            word.length += 1;
        }
        rest = &rest[length..];
        Some(word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_word_has_a_bit_of_its_own() {
        assert!(WORDS.1.len() <= MAX_WORDS);
        assert_eq!(WORDS.0.len(), WORDS.1.len());
    }
}
