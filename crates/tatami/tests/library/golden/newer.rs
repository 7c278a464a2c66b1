//! Released files, changed as a later tatami might write them: what must be understood is refused, and the rest skipped.

use tatami::{Dataset, Error, ErrorKind, Location, Resources, Result};
use tatami_file::{Reader, RegionKind};
use tatami_storage::{Extent, checksum};

use super::reading::{check_searches, check_values};
use super::{Case, collection, released};

pub const TRAILER_BYTES: usize = 32;
const MANIFEST_HEADER_BYTES: usize = 24;
/// The signature and the checksum.
const MANIFEST_END_BYTES: usize = 36;

#[derive(Clone, serde::Serialize)]
struct Section {
    kind: u32,
    field: Option<u32>,
    body: Extent,
    head: Vec<u8>,
}

/// A file in the parts that `docs/format.md` names.
struct Parts {
    case: Case,
    start: Vec<u8>,
    before_sections: Vec<u8>,
    sections: Vec<Section>,
    after_sections: Vec<u8>,
    /// The format's version, and the required features.
    needs: [u8; 8],
}

impl Parts {
    fn new() -> Self {
        let case = released("files/pages-english.tatami");
        let (file, reader) = (case.location().read().unwrap(), Reader::open(case.location().open().unwrap()).unwrap());
        let (file, trailer) = file.split_last_chunk::<TRAILER_BYTES>().unwrap();
        let (start, footer) = file.split_at(usize::from_le_bytes(*trailer.first_chunk().unwrap()));
        let footer = zstd::decode_all(footer).unwrap();

        let (body, head) = reader.section(tatami_dataset::TEXT_SECTION).unwrap().unwrap();
        let regions = reader.describe(tatami_dataset::is_index).unwrap().regions;
        let offset = regions.iter().find(|region| region.kind == RegionKind::Index).unwrap().offset;
        let sections =
            vec![Section { kind: 1, field: None, body: Extent { offset, length: body.len() }, head: head.into() }];
        let stored = postcard::to_stdvec(&sections).unwrap();
        let place = footer.windows(stored.len()).position(|bytes| bytes == stored).unwrap();
        let (before_sections, after_sections) = (footer[..place].into(), footer[place + stored.len()..].into());
        Self {
            case,
            start: start.into(),
            before_sections,
            sections,
            after_sections,
            needs: *trailer[12..].first_chunk().unwrap(),
        }
    }

    fn open(&self) -> Result<Dataset> {
        let footer = [&self.before_sections[..], &postcard::to_stdvec(&self.sections).unwrap(), &self.after_sections];
        let footer = zstd::bulk::compress(&footer.concat(), 1).unwrap();
        let trailer =
            sealed(&[&self.start.len().to_le_bytes()[..], &checksum(&footer).to_le_bytes(), &self.needs].concat());
        let location = Location::in_memory("newer.tatami");
        location.write(&[&self.start[..], &footer, &trailer, &self.start[..8]].concat(), false)?;
        Dataset::open(&location, None, &Resources::default())
    }
}

fn sealed(bytes: &[u8]) -> Vec<u8> {
    [bytes, &checksum(bytes).to_le_bytes()].concat()
}

#[track_caller]
fn assert_too_new(error: Option<Error>, cause: &str) {
    let error = error.unwrap();
    assert!(error.kind() == ErrorKind::Input && error.message().contains(cause), "{error}");
    assert!(error.hint().unwrap().contains("upgrade"), "{error}");
}

/// Whether this tatami opens a file that has one of the 48 required-feature bits.
pub fn knows_file_feature(bit: usize) -> bool {
    let mut parts = Parts::new();
    parts.needs[2 + bit / 8] = 1 << (bit % 8);
    parts.open().is_ok()
}

/// Whether this tatami knows a search index with `value` in this byte of its head. It may find the rest damaged.
pub fn knows_index_with(byte: usize, value: u8) -> bool {
    let mut parts = Parts::new();
    parts.sections[0].head[byte] = value;
    !parts.open().unwrap().search("w1").count().is_err_and(|error| is_too_new(&error))
}

/// Whether this tatami changes a collection that has one of the 64 feature bits: a reader's, and then a writer's.
pub fn knows_manifest_feature(case: &Case, bit: usize) -> bool {
    let copy = with_manifest(case, |header, _, _| header[12 + bit / 8] |= 1 << (bit % 8));
    !collection(&copy).tag("probe", None).is_err_and(|error| is_too_new(&error))
}

fn is_too_new(error: &Error) -> bool {
    error.hint().is_some_and(|hint| hint.contains("upgrade"))
}

#[test]
fn a_newer_file_or_an_unknown_feature_is_refused() {
    for (byte, value, cause) in [(0, 2, "version 2"), (2, 2, "features 0x2"), (7, 0x80, "features 0x800000000000")] {
        let mut parts = Parts::new();
        parts.needs[byte] = value;
        assert_too_new(parts.open().err(), cause);
    }
}

#[test]
fn a_newer_index_analyser_or_stemmer_is_refused_and_the_columns_are_not() {
    let stemmer = Parts::new().sections[0].head.windows(7).position(|bytes| bytes == b"english").unwrap();
    for (byte, value, cause) in [(0, 3, "layout 3"), (1, 3, "analyser version 3"), (stemmer, b'a', "\"anglish\"")] {
        let mut parts = Parts::new();
        parts.sections[0].head[byte] = value;
        let dataset = parts.open().unwrap();
        assert_too_new(dataset.search("w1").top(1).err(), cause);
        check_values(&parts.case, &dataset);
    }
}

#[test]
fn unknown_optional_parts_of_a_file_are_skipped() {
    let changes: [fn(&mut Parts); 5] = [
        |parts| {
            let body = Extent { offset: parts.start.len() as u64, length: 5 };
            parts.start.extend(sealed(b"later"));
            parts.sections.insert(0, Section { kind: 99, field: Some(0), body, head: b"head".into() });
        },
        |parts| parts.after_sections.extend(b"a second structure"),
        |parts| {
            let header = sealed(&[&parts.start[..11], &[0x80]].concat());
            parts.start[..header.len()].copy_from_slice(&header);
        },
        // Another revision of the index's writer, without and with more to say.
        |parts| parts.sections[0].head[2] = 100,
        |parts| {
            parts.sections[0].head[2] = 100;
            parts.sections[0].head.extend(b"more");
        },
    ];
    for change in changes {
        let mut parts = Parts::new();
        change(&mut parts);
        let dataset = parts.open().unwrap();
        check_values(&parts.case, &dataset);
        check_searches(&parts.case, &dataset);
        dataset.verify().unwrap();
    }
}

/// A copy of the collection, in whose latest manifest the header, the log entry and the body have changed.
fn with_manifest(case: &Case, change: impl Fn(&mut [u8], &mut Vec<u8>, &mut Vec<u8>)) -> Location {
    let copy = case.copy();
    let manifest = copy.join("versions").list().unwrap().remove(0).location;
    let bytes = manifest.read().unwrap();
    let (header, rest) = bytes[..bytes.len() - MANIFEST_END_BYTES].split_at(MANIFEST_HEADER_BYTES);
    let (header, length) = header.split_last_chunk().unwrap();
    let (entry, body) = rest.split_at(u32::from_le_bytes(*length) as usize);
    let (mut header, mut entry, mut body) = (header.to_vec(), entry.to_vec(), zstd::decode_all(body).unwrap());
    change(&mut header, &mut entry, &mut body);
    let body = zstd::bulk::compress(&body, 1).unwrap();
    let changed = [header, (entry.len() as u32).to_le_bytes().into(), entry, body, vec![0; 32]].concat();
    manifest.write(&sealed(&changed), true).unwrap();
    copy
}

#[test]
fn a_newer_manifest_or_an_unknown_feature_is_refused() {
    for (byte, cause) in [(8, "version 64 of the format"), (12, "reading it needs"), (16, "changing it needs")] {
        let copy = with_manifest(&released("collection"), |header, _, _| header[byte] = 64);
        assert_too_new(collection(&copy).compact().err(), cause);
    }
}

#[test]
fn unknown_optional_parts_of_a_collection_are_skipped_and_kept() {
    let case = released("collection");
    let copy = with_manifest(&case, |_, entry, body| [entry, body].into_iter().for_each(|part| part.extend(b"more")));
    let object = copy.join("data/1-0000000000000000.later");
    object.write(b"later", false).unwrap();
    check_values(&case, &case.open_at(&copy));
    case.open_at(&copy).verify().unwrap();
    collection(&copy).vacuum(std::time::Duration::ZERO).unwrap();
    assert!(object.stat().unwrap().is_some());
}
