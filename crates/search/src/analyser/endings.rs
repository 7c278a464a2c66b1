//! The stems that a prefix or a misspelt word can stand for. The index holds stems alone, so `configura*` must know that
//! it may go on to `configuration`, and so find `configur`. None of this is stored, so it may change.

use frostem::Algorithm;

use super::Stemmer;

/// In a language with no list of endings, a prefix finds the stems that are up to this many letters shorter...
const MAX_GUESSED_ENDING: usize = 5;
/// ...and have at least this many.
const MIN_GUESSED_STEM: usize = 4;
/// A slip further from the end of a word than this is taken to change only the stem.
const ENDING_LETTERS: usize = 8;

impl Stemmer {
    /// The stems of the words that start with `prefix`, as far as they do not start with it themselves.
    pub fn stems_of_longer_words(self, prefix: &str) -> Vec<String> {
        let Some(algorithm) = self.0 else { return Vec::new() };
        let mut stems = vec![self.term(prefix).into_owned()];
        match endings(algorithm) {
            Some(endings) => {
                for ending in endings.split(' ') {
                    for (typed, rest) in ending.char_indices().skip(1).map(|(at, _)| ending.split_at(at)) {
                        if prefix.ends_with(typed) {
                            stems.push(self.term(&format!("{prefix}{rest}")).into_owned());
                        }
                    }
                }
            }
            None => {
                let cuts: Vec<usize> = prefix.char_indices().skip(MIN_GUESSED_STEM).map(|(at, _)| at).collect();
                stems.extend(cuts.iter().rev().take(MAX_GUESSED_ENDING).map(|&at| prefix[..at].to_owned()));
            }
        }
        stems.retain(|stem| !stem.starts_with(prefix));
        sorted(stems)
    }

    /// The stems of the words that are one edit from `word`, near its end. A slip there keeps the stemmer from seeing the
    /// ending, so such a stem can be many edits away.
    pub fn stems_of_near_words(self, word: &str) -> Vec<String> {
        if !self.stems() {
            return Vec::new();
        }
        let letters: Vec<char> = word.chars().collect();
        let alphabet: Vec<char> = if word.is_ascii() { ('a'..='z').collect() } else { letters.clone() };
        let mut stems = Vec::new();
        let mut try_edit = |at: usize, removed: usize, added: &[char]| {
            if let Some(rest) = letters.get(at + removed..) {
                let edited: String = letters[..at].iter().chain(added).chain(rest).collect();
                stems.push(self.term(&edited).into_owned());
            }
        };
        for at in letters.len().saturating_sub(ENDING_LETTERS).max(1)..=letters.len() {
            try_edit(at, 1, &[]);
            if let Some(&[first, second]) = letters.get(at..at + 2) {
                try_edit(at, 2, &[second, first]);
            }
            for &letter in &alphabet {
                try_edit(at, 0, &[letter]);
                try_edit(at, 1, &[letter]);
            }
        }
        sorted(stems)
    }
}

fn sorted(mut stems: Vec<String>) -> Vec<String> {
    stems.sort_unstable();
    stems.dedup();
    stems
}

/// Endings as they are folded. They need only suggest how a word may go on: the stemmer decides what it comes to.
fn endings(algorithm: Algorithm) -> Option<&'static str> {
    Some(match algorithm {
        Algorithm::English | Algorithm::Porter => {
            "ed edly eed ing ingly ings ies ied ier iest ily es er ers ly al ally als ality alities alism alize alized \
             alizing alization ance ances ancy ence ences ency encies ant ants antly ent ents ently ement ements ment ments \
             able ably ability abilities ible ibly ibility ate ates ated ately ating ation ations ational ative atively \
             ator ators ion ions ional ionally ic ics ical ically icate icated ication icative icity ism isms ity ities ive \
             ives ively iveness ivity ize izes ized izer izing ization izations ous ously ousness ful fully fulness ness \
             nesses iness iful ogy ogist ogies bed ded ged med ned ped red ted led bing ding ging ming ning ping ring \
             ting ling ying"
        }
        Algorithm::German => {
            "em en ern er es est ens ung ungen ig ige igen iger igkeit igkeiten ik isch ische ischen ischer lich liche \
             lichen licher lichkeit heit heiten keit keiten end ende enden in innen erin erinnen nisse nissen"
        }
        Algorithm::Dutch => {
            "en ene heid heden ing ingen ig ige lijk lijke baar bare end ende er ers isch ische tje tjes"
        }
        Algorithm::French => {
            "es ee ees er ez ons ions iez ais ait aient ant ante ants era erai erais erait eraient erons eront erent ir ira \
             iront issait issant issement issent issons ance ence ique iques isme iste istes able ables ateur atrice ation \
             ations logie ution usion ement ements amment emment ite ites if ive ives eux euse euses aux"
        }
        Algorithm::Spanish => {
            "as os es ar er ir ado ada ados adas ido ida idos idas ando iendo aba aban abamos ia ian iamos aron ieron amos \
             emos imos ara aran aria arian anza ico ica ismo ista able ible oso osa amiento imiento ador adora adores acion \
             aciones ucion ancia encia ante antes logia amente mente idad idades ivo iva"
        }
        Algorithm::Portuguese => {
            "as os es ar er ir ado ada ados adas ido ida idos idas ando endo indo ava avam ia iam aram eram amos emos imos \
             aria eza ico ica ismo ista avel ivel oso osa amento imento ador adora adores acao acoes ucao ancia encia ante \
             logia amente mente idade idades ivo iva"
        }
        Algorithm::Italian => {
            "are ere ire ato ata ati ate ito ita uto ando endo ava avano eva iamo ano ono arono erebbe anza enza ico ica \
             iche ismo ista abile ibile oso osa amento imento atore atrice azione azioni uzione logia amente mente ivo iva"
        }
        Algorithm::Russian => {
            "ами ями иями ах ях иях ам ям ов ев ей ой ом ем ий ый ая яя ое ее ие ые ую юю ого его ому ему ыми ими ых их ым \
             им ия ию ость ости остью ить ать ять еть ует уют ают яют ает яет ила или ило ала али ало ился ться ется ются \
             ающий ующий енный анный ивший ейший"
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn finds(language: &str, prefix: &str, word: &str) -> bool {
        let stemmer = Stemmer::new(language.parse().ok());
        let stem = stemmer.term(word);
        stem.starts_with(prefix) || stemmer.stems_of_longer_words(prefix).contains(&stem.into_owned())
    }

    #[test]
    fn every_prefix_of_a_word_finds_its_stem() {
        for (language, words) in [
            ("english", "configuration running happiness studies generously internationalization probabilities dying"),
            ("german", "regierungen moglichkeiten hausern"),
            ("french", "configurations etablissement rapidement"),
            ("spanish", "informaciones rapidamente"),
            ("russian", "красными возможности"),
            ("finnish", "kirjastossa"),
        ] {
            for word in words.split(' ') {
                for (at, _) in word.char_indices().skip(1) {
                    assert!(finds(language, &word[..at], word), "{}* for {word}", &word[..at]);
                }
            }
        }
    }

    #[test]
    fn a_prefix_does_not_find_a_shorter_word_that_it_starts_with() {
        assert!(!finds("english", "carpet", "carp") && !finds("english", "cartoo", "cart"));
    }

    #[test]
    fn a_slip_in_an_ending_finds_the_stem() {
        let stemmer = Stemmer::new("english".parse().ok());
        assert!(stemmer.stems_of_near_words("configuraton").contains(&"configur".to_owned()));
    }
}
