use super::*;
use crate::message;

/// Knows one option, no action, and no file.
struct Narrow;

impl Wording for Narrow {
    fn option(&self, option: &OptionMention) -> Option<String> {
        (option.name == "columns").then(|| "COLUMNS".to_owned())
    }

    fn action(&self, _: &ActionMention) -> Option<String> {
        None
    }

    fn shows_files(&self) -> bool {
        false
    }
}

#[test]
fn an_error_is_one_pointer() {
    assert_eq!(size_of::<Result<()>>(), size_of::<usize>());
}

#[test]
fn an_error_survives_io_and_arrow() {
    let sent = Error::limit("too deep").at("a.json").at("a.json").with_hint("flatten it");
    let back = Error::from(ArrowError::from(io::Error::from(sent)));
    assert_eq!((back.kind(), back.to_string().as_str()), (ErrorKind::Limit, "a.json: too deep\nhint: flatten it"));
}

#[test]
fn a_misspelt_column_names_the_nearest() {
    let error = Error::unknown_column("Titel", ["url", "title", "time"]);
    assert_eq!(error.hint().unwrap(), "the nearest name is \"title\"");
    let error = Error::unknown_column("body", ["url", "title"]);
    assert_eq!(error.hint().unwrap(), "the columns are \"url\", \"title\"");
}

#[test]
fn places_are_data_and_a_file_is_named_once() {
    let error = Error::input("bad").at(Place::column("a")).at("x.csv");
    let error = error.at_all([Place::file("x.csv"), Place::Line(3)]).at("x.csv");
    assert_eq!(error.message(), "x.csv, line 3: column \"a\": bad");
    assert_eq!((error.file(), error.line(), error.record(), error.column()), (Some("x.csv"), Some(3), None, Some("a")));
}

#[test]
fn files_are_hidden_whatever_their_names_hold() {
    let cause = message![Message::file("/srv/b"), " differs: a: b"];
    let error = Error::input(cause).at_all([Place::file("/srv/a: b"), Place::RowGroup(2)]).at(Place::Query(1));
    let error = error.at(Place::two_files("/srv/c", "/srv/d"));
    assert_eq!(error.spell(&Narrow).message, "query 1: row group 2: a file differs: a: b");
}

#[test]
fn advice_that_cannot_be_followed_is_left_out() {
    let error = Error::usage(message![option("stem"), " is unknown"].and(message!["see ", option("index")]))
        .with_hint(message![action(Action::Index).on("/srv/a"), " adds one"]);
    assert_eq!(error.spell(&Narrow), ErrorText { message: "`stem` is unknown".into(), hint: None });
    let error = error.and_hint(message![option("columns"), " leaves it out"]).and_hint("or wait");
    assert_eq!(error.spell(&Narrow).hint.unwrap(), "COLUMNS leaves it out; or wait");
}

#[test]
fn text_that_looks_like_a_mention_stays_text() {
    let text = "--columns; `tatami index` {columns} `columns`";
    let error = Error::input(text).with_hint(text);
    assert_eq!(error.spell(&Narrow), ErrorText { message: text.into(), hint: Some(text.into()) });
    assert!(!error.cause().mentions_option() && !error.cause().mentions_action());
}

#[test]
fn no_part_keeps_a_secret() {
    let url = "https://me:hush@host/a?token=hush";
    let setting = option("types").set(Argument::escaped(url)).for_column(url);
    let error = Error::input(message![url, Message::file(url)])
        .at(url)
        .at_all([Place::two_files(url, url), Place::column(url), Place::ColumnPath(url.into()), Place::other(url)])
        .with_hint(action(Action::Convert).on(url).on_quoted(url).with(setting));
    assert!(!format!("{error:?}").contains("hush"), "{error:?}");
}
