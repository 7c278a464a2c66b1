//! Which of a folder's files make its table.

use bytes::Bytes;
use tatami_expr::Clutter;
use tatami_runtime::{Error, ErrorKind, FILE_SUFFIX, Message, Resources, Result, message, option};
use tatami_storage::{Entry, Location};

use super::bundle::BundleKind;
use super::discover::is_rejects;
use super::hugging_face::Descriptions;
use super::{InputFile, InputFormat, ReadOptions};

/// JSON files that catalogues and pipelines put beside data. Among other `.json` files, one may be data itself.
const SIDECARS: [&str; 9] = [
    "config.json",
    "croissant.json",
    "datapackage.json",
    "dataset-metadata.json",
    "manifest.json",
    "metadata.json",
    "package.json",
    "schema.json",
    "stats.json",
];

/// Formats that hold parts of tables, and that tatami does not read.
const UNREAD_TABLES: [&str; 2] = ["avro", "orc"];

/// What a folder is read as. One table comes of it, so a data set's README is no row, nor a manual's `package.json`.
#[derive(Clone, Copy, PartialEq)]
enum FolderContent {
    Documents,
    Data(InputFormat),
    Own,
    /// Zips and tars.
    Bundles,
    Unknown,
}

impl FolderContent {
    fn of(format: Option<InputFormat>) -> Self {
        match format {
            Some(format) if format.is_document() => Self::Documents,
            Some(InputFormat::Tsv) => Self::Data(InputFormat::Csv),
            Some(format) => Self::Data(format),
            None => Self::Unknown,
        }
    }
}

/// A file of the folder.
struct FolderFile {
    entry: Entry,
    content: FolderContent,
    clutter: Option<Clutter>,
    is_sidecar: bool,
}

impl FolderFile {
    fn new(entry: Entry, folder: &Location) -> Self {
        let name = entry.location.name();
        let content = match InputFormat::from_name(name) {
            None if name.ends_with(FILE_SUFFIX) => FolderContent::Own,
            None if BundleKind::from_name(name).is_some() => FolderContent::Bundles,
            format => FolderContent::of(format),
        };
        let clutter = match Clutter::of(entry.location.names_beneath(folder)) {
            // Site generators keep documents in `_posts/` and `_index.md`.
            Some(Clutter::Unfinished) if content == FolderContent::Documents => None,
            Some(Clutter::Companion) if matches!(content, FolderContent::Data(_) | FolderContent::Own) => None,
            other => other,
        };
        Self { is_sidecar: SIDECARS.contains(&name), entry, content, clutter }
    }

    /// Whether it has a say in what the folder is read as.
    fn is_content(&self) -> bool {
        self.clutter.is_none() && !self.is_sidecar
    }

    /// Whether its name says nothing of its format, as `000000_0`, `1001` and `1712.M45P3.mail-01` do.
    fn lacks_extension(&self) -> bool {
        let is_extension = |end: &str| {
            end.len() <= 8 && end.starts_with(char::is_alphabetic) && end.chars().all(char::is_alphanumeric)
        };
        self.content == FolderContent::Unknown
            && !InputFormat::extension(self.entry.location.name()).is_some_and(|end| is_extension(&end))
    }

    /// Whether it looks like a part of a table, whatever its format: Hive's `000000_0`, or a rotated `app.jsonl.1`.
    fn may_hold_rows(&self) -> bool {
        let name = self.entry.location.name();
        let is_number = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit());
        match self.content {
            FolderContent::Data(_) | FolderContent::Bundles => true,
            FolderContent::Documents | FolderContent::Own => false,
            FolderContent::Unknown if self.entry.size == 0 => false,
            FolderContent::Unknown if self.lacks_extension() => name.split(['.', '-', '_']).any(is_number),
            FolderContent::Unknown => {
                InputFormat::extension(name).is_some_and(|end| UNREAD_TABLES.contains(&end.as_str()))
            }
        }
    }
}

/// The files of `folder`, in name order, with the values of the `key=value` folders beneath `root`.
pub(super) fn files(
    folder: &Location,
    root: &Location,
    options: &ReadOptions,
    resources: &Resources,
) -> Result<Vec<InputFile>> {
    let entries = folder.list()?;
    if entries.is_empty() && !folder.as_path().is_some_and(|path| path.is_dir()) {
        return Err(Error::new(ErrorKind::NotFound, "there is no such file or folder").at(folder));
    }
    choose_files(entries, (folder, root), |entry| entry.location.read(), options, resources)
}

/// Which of a folder's `entries` are read. It also serves for a zip or tar, so only `read` can open one.
pub(super) fn choose_files(
    mut entries: Vec<Entry>,
    (folder, root): (&Location, &Location),
    read: impl Fn(&Entry) -> Result<Bytes>,
    options: &ReadOptions,
    resources: &Resources,
) -> Result<Vec<InputFile>> {
    if let Some(kind) = entries.iter().find_map(|entry| versioned_table(entry, folder)) {
        return Err(Error::input(format_args!("this holds {kind} table, whose files may include deleted rows"))
            .at(folder)
            .with_hint("export the table to Parquet, or name the files with a glob"));
    }
    let clutter = |entry: &Entry| Clutter::of(entry.location.names_beneath(folder));
    entries.retain(|entry| {
        !matches!(clutter(entry), Some(Clutter::Marker | Clutter::Hidden)) && !is_rejects(entry, options)
    });
    let descriptions = Descriptions::read(&entries, read)?;
    entries.retain(|entry| descriptions.is_data(entry));

    let mut candidates: Vec<_> = entries.into_iter().map(|entry| FolderFile::new(entry, folder)).collect();
    let is_plain_json = |file: &FolderFile| file.entry.location.name().ends_with(".json");
    if candidates.iter().filter(|file| file.is_content()).any(is_plain_json) {
        candidates.iter_mut().for_each(|file| file.is_sidecar = false);
    }
    let (unfinished, candidates): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|file| file.clutter == Some(Clutter::Unfinished));
    note_skipped(folder, &unfinished, "a name that starts with _ marks unfinished work", resources);

    let content = choose(&candidates, options.format);
    if let (None, FolderContent::Data(format)) = (options.format, content) {
        refuse_two_formats(&candidates, format, folder)?;
    }
    let is_of_content = |file: &FolderFile| {
        file.content == content
            || (options.format.is_some() && file.lacks_extension())
            || (content == FolderContent::Unknown && file.content == FolderContent::Bundles)
    };
    // A README is a row among documents, and a sidecar is the table if there is no other.
    let keeps_all =
        content == FolderContent::Documents || !candidates.iter().any(|file| is_of_content(file) && file.is_content());
    let (kept, skipped): (Vec<_>, Vec<_>) =
        candidates.into_iter().partition(|file| is_of_content(file) && (keeps_all || file.is_content()));
    if kept.is_empty() {
        return Err(Error::input("the folder holds no files to read").at(folder));
    }
    note_skipped(
        folder,
        &skipped,
        message!["a folder is read as one format (see ", option("input_format"), ")"],
        resources,
    );
    let file = |FolderFile { entry, .. }| {
        let format = InputFormat::from_name(entry.location.name());
        descriptions.with_split(InputFile { format, ..InputFile::beneath(entry, root) })
    };
    Ok(kept.into_iter().map(file).collect())
}

/// The kind of table that `entry` is the log of. Only the log says which of such a table's files count.
fn versioned_table(entry: &Entry, root: &Location) -> Option<&'static str> {
    entry.location.names_beneath(root).find_map(|name| match name {
        "_delta_log" => Some("a Delta"),
        ".hoodie" => Some("a Hudi"),
        "metadata" if entry.location.name().ends_with(".metadata.json") => Some("an Iceberg"),
        _ => None,
    })
}

/// The `wanted` format, or else the one with the most bytes. Files with other extensions are the last resort.
fn choose(candidates: &[FolderFile], wanted: Option<InputFormat>) -> FolderContent {
    // For each content, its bytes, and whether it has a file that is neither a companion nor a sidecar.
    let mut found: Vec<(FolderContent, u64, bool)> = Vec::new();
    for file in candidates.iter().filter(|file| wanted.is_none() || file.content == FolderContent::of(wanted)) {
        let counts = file.is_content() && (file.content != FolderContent::Unknown || file.lacks_extension());
        match found.iter_mut().find(|(known, ..)| *known == file.content) {
            Some((_, size, has_content)) => (*size, *has_content) = (*size + file.entry.size, *has_content || counts),
            None => found.push((file.content, file.entry.size, counts)),
        }
    }
    // An index kept in the folder that it was made from is not that folder's content.
    let rank = |&(content, size, has_content): &_| {
        (
            has_content,
            !matches!(content, FolderContent::Unknown | FolderContent::Bundles),
            content != FolderContent::Own,
            size,
        )
    };
    found.into_iter().max_by_key(rank).map_or(FolderContent::Unknown, |(content, ..)| content)
}

/// Two formats may be parts of one table, or copies of it. To take one would lose rows, and to take both repeat them.
fn refuse_two_formats(candidates: &[FolderFile], format: InputFormat, folder: &Location) -> Result<()> {
    let tables = || candidates.iter().filter(|file| file.is_content() && file.may_hold_rows());
    let Some(first) = tables().find(|file| file.content == FolderContent::Data(format)) else { return Ok(()) };
    let Some(other) = tables().find(|file| file.content != first.content) else { return Ok(()) };
    let first_file = &first.entry.location;
    let other_file = &other.entry.location;
    let as_format = option("input_format").choose(format);
    let error = match other.content {
        FolderContent::Data(second) => {
            Error::input(format_args!("it holds tables in two formats, such as {first_file} and {other_file}"))
                .with_hint(message![
                    as_format,
                    " or ",
                    option("input_format").choose(second),
                    " reads the files of one, and a glob all that it matches"
                ])
        }
        _ => {
            let fate =
                if other.lacks_extension() { "that file as one more part" } else { "the table without that file" };
            Error::input(format_args!("{other_file} may hold more rows of the table that {first_file} is part of"))
                .with_hint(message![as_format, format!(" reads {fate}, and a glob all that it matches")])
        }
    };
    Err(error.at(folder))
}

fn note_skipped(folder: &Location, skipped: &[FolderFile], reason: impl Into<Message>, resources: &Resources) {
    if let Some(example) = skipped.iter().max_by_key(|file| file.entry.size) {
        let count = skipped.len();
        let example = &example.entry.location;
        let which = if count == 1 { example.to_string() } else { format!("{count} files, such as {example}") };
        resources.note(message![format!("{folder}: skipped {which}: "), reason]);
    }
}
