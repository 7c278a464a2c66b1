//! What may follow a word, a phrase or a group: `*`, `~2` and `^5`, in that order.

use crate::spec::WEIGHTS;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Suffix {
    pub star: bool,
    pub tilde: Option<Tilde>,
    pub boost: Option<f32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tilde {
    Alone,
    With(u32),
}

impl Suffix {
    /// The text before its suffix, and the suffix. What only looks like one, such as `^x` or `^0`, stays text.
    pub fn split(mut text: &str) -> (&str, Self) {
        let mut suffix = Self::default();
        let is_number = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
        if let Some((before, number)) = text.rsplit_once('^')
            && is_number(number)
            && let Some(boost) = number.parse().ok().filter(|boost| WEIGHTS.contains(boost))
        {
            suffix.boost = Some(boost);
            text = before;
        }
        if let Some((before, number)) = text.rsplit_once('~').filter(|(_, number)| is_number(number)) {
            suffix.tilde = if number.is_empty() { Some(Tilde::Alone) } else { number.parse().ok().map(Tilde::With) };
            if suffix.tilde.is_some() {
                text = before;
            }
        }
        let before = text.trim_end_matches('*');
        suffix.star = before.len() < text.len();
        (before, suffix)
    }
}
