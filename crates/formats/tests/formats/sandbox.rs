//! A folder of inputs, read as JSON Lines.

use std::fs;
use std::io::Write;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use tatami_formats::{Codec, Input, OutputFormat, PrintOptions, ReadOptions, Rejects, parse_types, writer};
use tatami_runtime::{Progress, Resources, Result, Unit};
use tatami_storage::Location;
use tempfile::TempDir;

pub struct Sandbox {
    folder: TempDir,
    notes: Arc<Notes>,
    pub options: ReadOptions,
    pub resources: Resources,
}

#[derive(Default)]
struct Notes(Mutex<String>);

impl Progress for Notes {
    fn begin(&self, _: &str, _: Option<u64>, _: Unit) {}
    fn advance(&self, _: u64) {}
    fn note(&self, message: &str) {
        self.0.lock().unwrap().extend([message, "\n"]);
    }
}

impl Sandbox {
    pub fn new() -> Self {
        let notes = Arc::new(Notes::default());
        let resources = Resources { threads: 3, progress: Some(notes.clone()), ..Resources::default() };
        Self { folder: TempDir::new().unwrap(), notes, options: ReadOptions::default(), resources }
    }

    pub fn with_types(mut self, types: &str) -> Self {
        self.options.types = parse_types(types).unwrap();
        self
    }

    pub fn with_rejects(mut self) -> Self {
        self.options.rejects = Some(Rejects::create(&Location::parse(&self.path("bad")).unwrap(), false).unwrap());
        self
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn put(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    pub fn open(&self, name: &str) -> Result<Input> {
        Input::open(&[self.path(name)], &self.options, &self.resources)
    }

    pub fn batches(&self, name: &str) -> Result<Vec<RecordBatch>> {
        self.open(name)?.attempt(|input| input.read(None)?.merged().collect())
    }

    pub fn rows(&self, name: &str) -> String {
        let text = written(OutputFormat::Jsonl, Codec::None, &self.batches(name).unwrap()).unwrap();
        self.relative(str::from_utf8(&text).unwrap())
    }

    /// `name:type` for each column.
    pub fn types(&self, name: &str) -> String {
        let mut input = self.open(name).unwrap();
        input.settle().unwrap();
        let schema = input.schema();
        schema
            .fields()
            .iter()
            .map(|field| format!("{}:{}", field.name(), field.data_type()))
            .collect::<Vec<_>>()
            .join(" ")
    }

    pub fn error(&self, name: &str) -> String {
        self.relative(&self.batches(name).unwrap_err().to_string())
    }

    pub fn notes(&self) -> String {
        self.relative(&self.notes.0.lock().unwrap())
    }

    pub fn rejects(&self) -> Vec<serde_json::Value> {
        let count = self.options.rejects.as_ref().unwrap().commit().unwrap();
        let text = fs::read_to_string(self.path("bad")).unwrap();
        assert_eq!(text.lines().count() as u64, count);
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn relative(&self, text: &str) -> String {
        text.replace(&self.path(""), "")
    }
}

pub fn written(format: OutputFormat, codec: Codec, batches: &[RecordBatch]) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(first) = batches.first() {
        let (options, resources) = (PrintOptions::default(), Resources { threads: 3, ..Resources::default() });
        let mut out = writer(format, codec, Box::new(&mut bytes), first.schema(), &options, &resources)?;
        batches.iter().try_for_each(|batch| out.write(batch))?;
        out.finish()?;
    }
    Ok(bytes)
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// Text that takes up room, so that a few rows outgrow the part of a file that types are guessed from.
pub fn filler() -> String {
    "x".repeat(10_000)
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in {text:?}");
    }
}

/// `bytes` cut at, and changed at, some hundreds of places.
pub fn damaged(bytes: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(9);
    (0..bytes.len()).step_by(bytes.len() / 300 + 1).flat_map(move |place| {
        let mut changed = bytes.to_vec();
        changed[place] ^= random.u8(1..);
        [bytes[..place].to_vec(), changed]
    })
}
