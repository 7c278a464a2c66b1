//! Whatever can be stored is in some golden file. When one of these fails, add a set: never change a released one.

use std::collections::{BTreeSet, HashSet};
use std::mem::discriminant;

use serde::de::DeserializeOwned;
use tatami::arrow::datatypes::DataType;
use tatami::collection::{Operation, Settings, Snapshot};
use tatami::{Compression, Layout, Metric, PositionChoice};
use tatami_codec::ChunkDecoder;
use tatami_file::{Description, Reader, RegionKind, SectionId};

use super::newer::{TRAILER_BYTES, knows_file_feature, knows_index_with, knows_manifest_feature};
use super::{Case, cases, collection, collections, in_project, released};

fn files() -> impl Iterator<Item = (Reader, Description)> {
    cases().into_iter().filter(Case::is_file).map(|case| {
        let reader = Reader::open(case.location().open().unwrap()).unwrap();
        (reader.clone(), reader.describe(tatami_dataset::is_index).unwrap())
    })
}

/// The ids and names in a table of the encodings' page.
fn documented(heading: &str) -> Vec<(u8, String)> {
    let page = std::fs::read_to_string(in_project("docs/encodings.md")).unwrap();
    let section = page.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let row = |line: &str| {
        let mut cells = line.split('|').skip(1).map(|cell| cell.trim_matches([' ', '`']));
        Some((cells.next()?.parse().ok()?, cells.next()?.to_owned()))
    };
    section.lines().filter_map(row).collect()
}

/// Every variant of an enum without fields.
fn variants<T: DeserializeOwned>() -> impl Iterator<Item = T> {
    (0..128).map_while(|number| postcard::from_bytes(&[number]).ok())
}

#[test]
fn every_encoding_is_documented_and_held() {
    // The bytes of a shared piece that come before the id of the first encoding.
    for (heading, data_type, before) in [("Numbers", DataType::Int64, &[0, 1][..]), ("Strings", DataType::Utf8, &[0])] {
        let (ids, names): (Vec<u8>, Vec<String>) = documented(heading).into_iter().unzip();
        let is_known = |id: &u8| {
            let refusal = ChunkDecoder::new(&data_type, &[before, &[*id]].concat(), 1).err();
            refusal.is_none_or(|error| !error.message().contains(&format!("encoding {id}")))
        };
        assert_eq!((0..=u8::MAX).filter(is_known).collect::<Vec<_>>(), ids, "{heading}");

        let mut held = BTreeSet::new();
        for (reader, file) in files() {
            for (field, column) in reader.schema().fields().iter().zip(file.columns) {
                match (field.data_type(), heading) {
                    (DataType::Int64 | DataType::Float64, "Numbers") => held.extend(column.encodings),
                    (DataType::Utf8 | DataType::Binary, "Strings") => {
                        let values = column.trials.iter().filter(|trial| trial.stream == "values");
                        held.extend(values.map(|trial| trial.winner.split('(').next().unwrap().to_owned()));
                    }
                    _ => {}
                }
            }
        }
        assert_eq!(names.iter().find(|name| !held.contains(*name)), None, "{heading}");
    }
}

#[test]
fn every_region_is_held_under_every_preset() {
    use RegionKind::*;
    for preset in variants::<Compression>() {
        let of_preset = files().filter(|(_, file)| file.options.compression == preset);
        let held: Vec<_> = of_preset.flat_map(|(_, file)| file.regions).map(|region| region.kind).collect();
        // With no wildcard, so that a new kind must be placed in the chain.
        let next = |kind: &RegionKind| match kind {
            Header => Some(Pages),
            Pages => Some(Blobs),
            Blobs => Some(Tables),
            Tables => Some(Index),
            Index => Some(Directory),
            Directory => Some(Footer),
            Footer | Section => None,
        };
        assert_eq!(std::iter::successors(Some(Header), next).find(|kind| !held.contains(kind)), None, "{preset}");
    }
}

#[test]
fn every_type_but_the_union_is_held() {
    const ARROW_TYPES: usize = 41;
    let schema = released("files/types.tatami").twin().schema();
    let held: HashSet<_> = schema.fields().iter().map(|field| discriminant(field.data_type())).collect();
    assert_eq!(held.len(), ARROW_TYPES - 1);
}

#[test]
fn the_indexes_hold_pairs_positions_and_stems() {
    let datasets: Vec<_> = cases().iter().filter(|case| case.is_file()).map(Case::open).collect();
    let indexes = datasets.iter().filter_map(|dataset| dataset.fragments()[0].text_index().unwrap());
    let held: Vec<_> = indexes.map(|index| index.describe()).collect();
    assert!(held.iter().any(|index| index.pairs > 0 && index.position_bytes > 0 && index.fields.len() > 1));
    assert!(held.iter().any(|index| index.stem.is_some()));
    let choices: Vec<_> = held.iter().flat_map(|index| &index.fields).map(|field| field.positions).collect();
    assert_eq!(variants::<PositionChoice>().find(|choice| !choices.contains(choice)), None);
}

#[test]
fn every_feature_of_a_file_is_held() {
    let features = |case: Case| {
        let bytes = case.location().read().unwrap();
        // The six bytes of the features follow the two of the version.
        u64::from_le_bytes(*bytes[bytes.len() - TRAILER_BYTES + 12..].first_chunk().unwrap()) >> 16
    };
    let held = cases().into_iter().filter(Case::is_file).map(features).fold(0, |all, bits| all | bits);
    assert_eq!((0..48).find(|&bit| knows_file_feature(bit) != (held >> bit & 1 == 1)), None);
}

#[test]
fn word_codes_are_held_under_each_preset_that_has_them() {
    for preset in variants::<Compression>().filter(|&preset| preset != Compression::Fast) {
        let columns = files().filter(|(_, file)| file.options.compression == preset).flat_map(|(_, file)| file.columns);
        let coded = columns.filter(|column| column.encodings.iter().any(|name| name == "words"));
        let reasons: Vec<_> = coded.map(|column| column.trials[0].reason.clone()).collect();
        for dictionaries in ["dictionaries: 0", "dictionaries: 1"] {
            assert!(reasons.iter().any(|reason| reason.contains(dictionaries)), "{preset}: {reasons:?}");
        }
    }
}

#[test]
fn every_kind_of_index_is_held() {
    let known = (0..256).filter(|&kind| tatami_dataset::is_index(SectionId { kind, field: None }));
    let datasets: Vec<_> = cases().iter().filter(|case| case.is_file()).map(Case::open).collect();
    let indexes = datasets.iter().flat_map(|dataset| dataset.fragments()[0].indexes().unwrap());
    assert_eq!(BTreeSet::from_iter(indexes.map(|index| index.kind().section().kind)), known.collect());
}

#[test]
fn every_layout_and_analyser_of_the_search_index_is_held() {
    let head = |(reader, _): (Reader, _)| Some(reader.section(tatami_dataset::TEXT_SECTION).unwrap()?.1.to_vec());
    let heads: Vec<_> = files().filter_map(head).collect();
    for (byte, what) in ["layout", "analyser"].into_iter().enumerate() {
        let latest = heads.iter().map(|head| head[byte]).max().unwrap();
        assert!((1..latest).all(|number| heads.iter().any(|head| head[byte] == number)), "{what}");
        assert!(knows_index_with(byte, latest) && !knows_index_with(byte, latest + 1), "{what}");
    }
}

#[test]
fn every_metric_and_width_of_the_vector_index_is_held() {
    let dataset = released("files/vectors.tatami").open();
    let indexes = dataset.fragments()[0].indexes().unwrap();
    let held: Vec<_> = indexes.iter().map(|index| index.as_vector().unwrap().describe()).collect();
    assert_eq!(Metric::ALL.iter().find(|&&metric| held.iter().all(|index| index.metric != metric)), None);
    assert_eq!((4..=7).find(|&bits| held.iter().all(|index| index.bits != bits)), None);
    assert!(held.iter().any(|index| index.vectors == 0));
}

#[test]
fn every_feature_of_a_collection_is_held() {
    let features = |case: &Case| {
        let manifest = case.location().join("versions").list().unwrap()[0].location.read().unwrap();
        u64::from_le_bytes(*manifest[12..].first_chunk().unwrap())
    };
    let held = collections().iter().map(features).fold(0, |all, bits| all | bits);
    let case = released("chunked");
    assert_eq!((0..64).find(|&bit| knows_manifest_feature(&case, bit) != (held >> bit & 1 == 1)), None);
}

#[test]
fn every_setting_and_kind_of_part_is_held() {
    let snapshots: Vec<_> =
        collections().iter().map(|case| collection(&case.location()).snapshot(None).unwrap()).collect();
    let uses = |snapshot: &Snapshot| {
        // With every field named, so that a new one must be listed.
        let Settings { key, layout, missing, newest, chunked, embedded } = snapshot.settings().unwrap();
        let Layout { index, vectors, columns: _ } = layout;
        let parts: Vec<_> = snapshot.files().into_iter().flat_map(|file| file.parts).collect();
        [
            ("key", key.is_some()),
            ("missing", missing.is_some()),
            ("newest", newest.is_some()),
            ("chunked", *chunked),
            ("embedded", !embedded.is_empty()),
            ("index", index.is_some()),
            ("vectors", vectors.iter().any(|spec| spec.model.is_some())),
            ("column parts", parts.iter().any(|part| !part.is_index)),
            ("index parts", parts.iter().any(|part| part.is_index)),
        ]
    };
    let all: Vec<_> = snapshots.iter().flat_map(uses).collect();
    assert_eq!(all.iter().find(|&&(name, _)| !all.contains(&(name, true))), None);
}

#[test]
fn every_kind_of_commit_and_object_is_held() {
    let (mut operations, mut suffixes) = (Vec::new(), BTreeSet::new());
    for folder in cases().iter().filter(|case| !case.is_file()).map(Case::location) {
        operations.extend(collection(&folder).snapshot(None).unwrap().log().map(|commit| commit.unwrap().operation));
        let objects = folder.join("data").list().unwrap();
        suffixes.extend(objects.iter().map(|entry| entry.location.name().rsplit('.').next().unwrap().to_owned()));
    }
    let first_missing = variants::<Operation>().find(|operation| !operations.contains(operation));
    assert_eq!(first_missing.unwrap().to_string(), "other");
    assert_eq!(Vec::from_iter(suffixes), ["checkpoint", "deleted", "keys", "ledger", "origins", "rows", "tags"]);
}
