//! The spellings that the rules would split wrongly: contractions, abbreviations and emoticons.

/// Words, and the endings that each of them takes. A `|` separates two tokens.
const CONTRACTIONS: [(&str, &str); 13] = [
    ("ai are dare has have is was were", "n't nt"),
    ("ca could did do does had may might must need ought sha should wo would", "n't nt n't|'ve nt|ve"),
    ("could might must not should would", "'ve ve"),
    ("he i it she that this we", "'d 'd|'ve d|ve 'll 'll|'ve ll|ve"),
    ("how there these they those what when where who why you", "'d d 'd|'ve d|ve 'll ll 'll|'ve ll|ve 're 've ve"),
    ("he how it let she that there this what when where who why", "'s"),
    // Without their apostrophes, some would be other words: shed, hell, its, were.
    ("he how she that there this what when where who why", "s"),
    ("he i it that this we", "d"),
    ("it that this", "ll"),
    ("how there these they those what when where why you", "re"),
    ("i", "'m m 'm|a m|a 've ve"),
    ("we", "'re 've ve"),
    ("how", "'d|'y"),
];

/// These may also start with a capital.
const COLLOQUIAL: &str = "can|not gon|na got|ta c'm|on ma'am o'clock doin' goin' havin' lovin' nothin' nuthin' ol' \
    somethin'";

const SHORTENED: &str = "y'|all y|all 'bout 'cause 'Cause 'cos 'Cos 'coz 'Coz 'cuz 'Cuz 'd 'em 'll 'nuff 're 's 'S ‘s \
    ‘S '' and/or w/o C++ °|C|. °|F|. °|K|. °|c|. °|f|. °|k|.";

const ABBREVIATIONS: &str = "Adm. Bros. Co. Corp. Dr. Gen. Gov. Inc. Jr. Ltd. Messrs. Mr. Mrs. Ms. Mt. Ph.D. Prof. Rep. \
    Rev. Sen. St. Jan. Feb. Mar. Apr. Jun. Jul. Aug. Sep. Sept. Oct. Nov. Dec. Ak. Ala. Ariz. Ark. Calif. Colo. Conn. \
    D.C. Del. Fla. Ga. Ia. Id. Ill. Ind. Kan. Kans. Ky. La. Mass. Md. Mich. Minn. Miss. Mo. Mont. N.C. N.D. N.H. N.J. \
    N.M. N.Y. Neb. Nebr. Nev. Okla. Ore. Pa. S.C. Tenn. Va. Wash. Wis. a.m. p.m. co. e.g. E.g. E.G. i.e. I.e. I.E. \
    vs. v.s. ä. ö. ü.";

const EMOTICONS: &str = r#":) :)) :))) :-) :-)) :-))) :( :(( :((( :-( :-(( :-((( :') :'-) :'( :'-( :() :* :-* :/ :-/ :0
    :-0 :1 :3 :-3 :> :-> :D :-D :O :-O :P :-P :X :-X :] :-] :o :-o :o) :p :-p :x :-x :| :-| :} :-} ;) ;-) ;D ;-D ;_; =(
    =) =/ =3 =D =[ =] =| (: (-: (; (-; (= (o: (-8 ): )-: [: [-: [= ]= 8) 8-) 8-D >:( >:o <3 <33 <333 </3 <.< >.< >.>
    -_- -__- ._. @_@ ^_^ ^__^ ^___^ o.O (*_*) (-_-) (._.) (>_<) (^_^) (¬_¬) (ಠ_ಠ) ¯\(ツ)/¯ (╯°□°）╯︵┻━┻ ><(((*> \")
    <space>"#;

/// The tokens of each exception.
pub fn all() -> Vec<Vec<String>> {
    let split = |spelling: &str| spelling.split('|').map(String::from).collect::<Vec<_>>();
    let mut spellings: Vec<String> = COLLOQUIAL.split(' ').map(String::from).collect();
    for (words, endings) in CONTRACTIONS {
        for word in words.split(' ') {
            spellings.extend(endings.split(' ').map(|ending| format!("{word}|{ending}")));
        }
    }
    let capitalised: Vec<String> = spellings.iter().map(|lower| lower[..1].to_uppercase() + &lower[1..]).collect();
    spellings.extend(capitalised);
    spellings.extend(SHORTENED.split(' ').chain(ABBREVIATIONS.split(' ')).map(String::from));
    spellings.extend(('a'..='z').map(|letter| format!("{letter}.")));
    for hour in 1..=12 {
        spellings.extend(["am", "a.m.", "pm", "p.m."].map(|half| format!("{hour}|{half}")));
    }
    let mut exceptions: Vec<Vec<String>> = spellings.iter().map(|spelling| split(spelling)).collect();
    exceptions.extend(EMOTICONS.split_whitespace().map(|emoticon| vec![emoticon.to_owned()]));

    let straight = exceptions.iter().filter(|tokens| tokens.iter().any(|token| token.contains('\'')));
    let curly: Vec<Vec<String>> =
        straight.map(|tokens| tokens.iter().map(|token| token.replace('\'', "’")).collect()).collect();
    exceptions.extend(curly);
    exceptions
}
