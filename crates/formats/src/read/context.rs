//! What every reader is told, and what it does with a record that it cannot read.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow::datatypes::{DataType, FieldRef, Schema};
use encoding_rs::Encoding;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use tatami_runtime::{Error, Message, Place, Resources, Result, message, option};
use tatami_storage::Location;

use super::tally::NoteCounts;
use super::{json, misfit};
use crate::cell::ColumnBuilder;
use crate::{ReadOptions, json_text};

/// Further notes on one input are left out, so that they do not flood the terminal.
const MAX_NOTES: usize = 10;

/// What a reader needs for one pass over one file: the options, the resources, the wanted columns, and where to report.
#[derive(Clone)]
pub(crate) struct ReadContext {
    pub options: Arc<ReadOptions>,
    pub resources: Resources,
    pub encoding: Option<&'static Encoding>,
    /// Set when a value does not fit the guessed schema.
    pub widened: Arc<AtomicBool>,
    pub file: Arc<str>,
    /// The columns of the table that the rows will join, but for those whose type the user chose.
    expected: Arc<HashMap<String, FieldRef>>,
    wanted: Arc<HashSet<String>>,
    is_settled: bool,
    noted: Arc<Mutex<Vec<Message>>>,
    tally: Arc<NoteCounts>,
}

/// Where in its file a record starts, counted from 1.
#[derive(Clone, Copy)]
pub(crate) enum RecordStart {
    Line(u64),
    Record(u64),
}

impl RecordStart {
    pub fn unit(self) -> &'static str {
        if matches!(self, Self::Line(_)) { "line" } else { "number" }
    }

    pub fn number(self) -> u64 {
        let (Self::Line(number) | Self::Record(number)) = self;
        number
    }
}

/// A record that was set aside.
pub(crate) struct BadRecord {
    pub place: RecordStart,
    /// Grows from each record of a file to the next, even on one line.
    pub offset: u64,
    pub cause: String,
    pub bytes: Vec<u8>,
}

/// Why a record cannot be read.
pub(crate) struct RecordError {
    cause: String,
    hint: Option<Message>,
    /// The value does not fit its column's inferred type, but a wider one would hold it.
    pub is_misfit: bool,
    /// The column's type would take the value if the user had declared it, since more spellings are then allowed.
    fits_if_declared: bool,
    /// The path to the field that it is about, innermost first.
    columns: Vec<String>,
}

impl RecordError {
    #[cold]
    pub fn new(cause: impl Display, hint: Option<&'static str>) -> Box<Self> {
        let hint = hint.map(Message::from);
        Box::new(Self {
            cause: cause.to_string(),
            hint,
            is_misfit: false,
            fits_if_declared: false,
            columns: Vec::new(),
        })
    }

    #[cold]
    pub fn with_hint(cause: impl Display, hint: Message) -> Box<Self> {
        Box::new(Self { hint: Some(hint), ..*Self::new(cause, None) })
    }

    #[cold]
    pub fn not_utf8() -> Box<Self> {
        Self::with_hint(
            "the text is not UTF-8",
            message![option("encoding"), " names another encoding, such as windows-1252"],
        )
    }

    #[cold]
    pub fn misfit(cause: impl Display, is_declared: bool) -> Box<Self> {
        Box::new(Self { is_misfit: !is_declared, ..*Self::new(cause, None) })
    }

    /// For a value that `column` did not take.
    #[cold]
    pub fn refused(text: &[u8], column: &ColumnBuilder) -> Box<Self> {
        let fits_if_declared = column.spelling().expected && misfit::fits_if_declared(column, text);
        Box::new(Self {
            fits_if_declared,
            ..*Self::misfit(does_not_fit(text, column.data_type()), column.is_declared())
        })
    }

    /// For what cannot be set aside.
    pub fn into_error(self) -> Error {
        let mut error = Error::input(self.cause);
        for name in self.columns {
            error = error.at_all([Place::Column(name)]);
        }
        match self.hint {
            Some(hint) => error.with_hint(hint),
            None => error,
        }
    }

    #[cold]
    pub fn in_column(mut self: Box<Self>, name: &str) -> Box<Self> {
        self.columns.push(name.to_owned());
        self
    }
}

/// The start of a value, quoted and safe to show.
pub(crate) fn excerpt(text: &[u8]) -> String {
    const SHOWN_BYTES: usize = 60;
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    if text.len() > SHOWN_BYTES { format!("{:?}...", shown.trim_end_matches('\u{fffd}')) } else { format!("{shown:?}") }
}

pub(crate) fn does_not_fit(text: &[u8], data_type: &DataType) -> String {
    format!("{} cannot be read as {data_type}", excerpt(text))
}

impl ReadContext {
    pub fn new(options: &ReadOptions, resources: &Resources) -> Result<Self> {
        options.check()?;
        let mut options = options.clone();
        let fields = options.expected.iter().flat_map(|schema| schema.fields()).filter(|field| json::gives_type(field));
        let mut expected: HashMap<_, _> = fields.map(|field| (field.name().clone(), field.clone())).collect();
        // JSON text is text too, but strings would lose their quotes if they were read as that.
        options.types.retain(|(name, chosen)| {
            !(chosen.is_string() && expected.get(name).is_some_and(|field| json_text::is_json(field)))
        });
        expected.retain(|name, _| options.types.iter().all(|(declared, _)| declared != name));
        let encoding = options.encoding.as_ref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::usage(format_args!("there is no encoding {label:?}"))
                    .with_hint("names are those of the web: utf-8, utf-16le, windows-1252, shift_jis, gbk, ...")
            })
        });
        Ok(Self {
            encoding: encoding.transpose()?.filter(|&encoding| encoding != encoding_rs::UTF_8),
            options: Arc::new(options),
            resources: resources.clone(),
            expected: Arc::new(expected),
            widened: Arc::default(),
            file: "".into(),
            wanted: Arc::default(),
            is_settled: false,
            noted: Arc::default(),
            tally: Arc::default(),
        })
    }

    pub fn for_reading(&self, wanted: &Schema, is_settled: bool) -> Self {
        let wanted = Arc::new(wanted.fields().iter().map(|field| field.name().clone()).collect());
        Self { wanted, is_settled, tally: Arc::default(), ..self.clone() }
    }

    pub fn for_file(&self, file: &Location) -> Self {
        Self { file: file.as_str().into(), ..self.clone() }
    }

    pub fn wants(&self, column: &str) -> bool {
        self.wanted.contains(column)
    }

    /// The places of the wanted columns.
    pub fn wanted_in(&self, schema: &Schema) -> Vec<usize> {
        (0..schema.fields().len()).filter(|&place| self.wants(schema.field(place).name())).collect()
    }

    pub fn declared(&self, column: &str) -> Option<&DataType> {
        self.options.types.iter().rfind(|(name, _)| name == column).map(|(_, data_type)| data_type)
    }

    /// The column of that name in the table that the rows will join, if it decides their type.
    pub fn expected(&self, column: &str) -> Option<&FieldRef> {
        self.expected.get(column)
    }

    /// Whether the column is a key, in which `7` and `007` must stay different. A type that the user chose overrides that.
    pub fn is_key(&self, column: &str) -> bool {
        self.options.keys.iter().any(|key| key == column) && self.declared(column).is_none()
    }

    pub fn keeps_rejects(&self) -> bool {
        self.options.rejects.is_some()
    }

    /// Names the file and the place in it.
    pub fn locate(&self, error: Error, place: RecordStart) -> Error {
        let start = match place {
            RecordStart::Line(line) => Place::Line(line),
            RecordStart::Record(record) => Place::Record(record),
        };
        error.at_all([Place::file(&self.file), start])
    }

    /// Sets a record aside if the user allows that, and fails otherwise.
    #[cold]
    pub fn reject(&self, mut fault: RecordError, place: RecordStart, offset: u64, record: &[u8]) -> Result<BadRecord> {
        if fault.is_misfit && !self.is_settled {
            return Err(self.locate(self.widen(fault.into_error()), place));
        } else if self.keeps_rejects() {
            return Ok(BadRecord { place, offset, cause: fault.into_error().message(), bytes: record.to_vec() });
        }
        if fault.is_misfit
            && let Some(field) = fault.columns.last().and_then(|column| self.expected(column))
        {
            fault.cause.push_str(", which is the type of the earlier rows");
            fault.hint = Some(misfit::hint(field, self, fault.fits_if_declared));
        }
        let set_aside = message![option("rejects").choose("bad.jsonl"), " sets such records aside"];
        Err(self.locate(fault.into_error(), place).and_hint(set_aside))
    }

    /// Marks the guessed schema as too narrow, so that [`Input::attempt`](crate::Input::attempt) settles it and runs
    /// the job again.
    pub fn widen(&self, error: Error) -> Error {
        self.widened.store(true, Ordering::Relaxed);
        error.with_hint("the schema was a guess; read within Input::attempt, or call Input::settle first")
    }

    /// For an error that a guessed schema may be to blame for, such as a null in a column that had none. Unless the
    /// schema is settled, it has the job run again, as [`Self::widen`] does.
    pub fn doubt(&self, error: Error) -> Error {
        if !self.is_settled {
            self.widened.store(true, Ordering::Relaxed);
        }
        error
    }

    /// Adds to a count over all files, which the user is told as `what: count` when the read ends.
    pub fn count(&self, what: &'static str, count: u64) {
        self.tally.add(what, count);
    }

    pub fn note_counts(&self) {
        for line in self.tally.take_lines() {
            self.resources.note(line);
        }
    }

    /// Tells the user something, once, however often the input is read.
    pub fn note(&self, message: impl Into<Message>) {
        let message = message.into();
        let mut noted = self.noted.lock();
        // The pass that guesses types has no listener, and must not use the note up.
        if self.resources.progress.is_some() && noted.len() < MAX_NOTES && !noted.contains(&message) {
            self.resources.note(message.clone());
            noted.push(message);
            if noted.len() == MAX_NOTES {
                self.resources.note("further notes on the input are left out");
            }
        }
    }
}
