//! Lists of strings: the symbol file, and text columns that are stored whole.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use arrow::array::{Array, ArrayRef, StringArray, StringBuilder, UInt64Array};
use arrow::compute::take;
use tatami_runtime::{Action, Error, Result, action, message};

pub(super) const FILE_NAME: &str = "sym";

/// Followed by a 64-bit count.
pub(super) const LIST_MAGIC: &[u8] = b"STRL";
/// Followed by a 32-bit count.
const OLD_MAGIC: &[u8] = b"TSYM";

/// The strings that columns and their names refer to by number.
pub(super) struct Symbols {
    path: PathBuf,
    /// An entry that is not UTF-8 is null: it may belong to a table that is never read.
    entries: StringArray,
}

impl Symbols {
    pub fn read(path: &Path) -> Result<Self> {
        let entries = fs::read(path).map_err(Error::from).and_then(|bytes| parse_list(&bytes));
        Ok(Self { path: path.into(), entries: entries.map_err(|error| error.at(path.display()))? })
    }

    pub fn near(table: &Path) -> Result<Self> {
        let mut places = ["..", ".", "../.."].into_iter().map(|folder| table.join(folder).join(FILE_NAME));
        let found = places.find(|place| is_symbol_file(place)).ok_or_else(|| {
            Error::input("no symbol file was found beside this table, in it or two levels up")
                .at(table.display())
                .with_hint(message!["in ", action(Action::Sql), ", read_splayed('TABLE', 'SYMBOL FILE') names it"])
        });
        Self::read(&found?)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn mean_length(&self) -> usize {
        self.entries.value_data().len() / self.len().max(1)
    }

    pub fn look_up(&self, ids: &UInt64Array) -> Result<ArrayRef> {
        let fault =
            |cause: String| Error::input(cause).with_hint(format_args!("the symbol file is {}", self.path.display()));
        if let Some(id) = ids.values().iter().max().filter(|&&id| id >= self.len() as u64) {
            return Err(fault(format!("it refers to symbol {id}, but there are only {}", self.len())));
        }
        let texts = take(&self.entries, ids, None)?;
        if texts.null_count() > ids.null_count() {
            return Err(fault("it refers to a symbol that is not UTF-8".into()));
        }
        Ok(texts)
    }
}

/// A table may also have a column named `sym`.
pub(super) fn is_symbol_file(path: &Path) -> bool {
    let mut magic = [0; 4];
    fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && [LIST_MAGIC, OLD_MAGIC].contains(&&magic[..])
}

/// The number of entries, and the bytes that follow it.
pub(super) fn split_count(bytes: &[u8]) -> Option<(u64, &[u8])> {
    match bytes.strip_prefix(LIST_MAGIC) {
        Some(rest) => rest.split_first_chunk().map(|(count, rest)| (u64::from_le_bytes(*count), rest)),
        None => bytes
            .strip_prefix(OLD_MAGIC)?
            .split_first_chunk()
            .map(|(count, rest)| (u32::from_le_bytes(*count).into(), rest)),
    }
}

fn parse_list(bytes: &[u8]) -> Result<StringArray> {
    let (count, entries) = split_count(bytes).ok_or_else(|| Error::input("this is no symbol file"))?;
    parse_entries(entries, count)
}

/// Entries that are not UTF-8 come out null.
pub(super) fn parse_entries(mut rest: &[u8], count: u64) -> Result<StringArray> {
    if i32::try_from(rest.len()).is_err() {
        return Err(Error::limit("a list of strings holds more than 2 GiB"));
    }
    let mut entries = StringBuilder::with_capacity(0, rest.len());
    for entry in 0..count {
        let (text, after) = split_entry(rest).ok_or_else(|| cut_short(entry, count))?;
        entries.append_option(str::from_utf8(text).ok());
        rest = after;
    }
    if rest.is_empty() { Ok(entries.finish()) } else { Err(has_more(count)) }
}

/// The text of the first entry, and the bytes that follow it.
pub(super) fn split_entry(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*length) as usize)
}

pub(super) fn cut_short(entry: u64, count: u64) -> Error {
    Error::input(format_args!("it is cut short in entry {entry} of {count}"))
}

pub(super) fn has_more(count: u64) -> Error {
    let entries = if count == 1 { "entry" } else { "entries" };
    Error::input(format_args!("there is more in it than its {count} {entries}"))
}
